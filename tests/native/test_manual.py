"""The man page and the completions say what --help says."""

import re
import shutil

import pytest

from support.process import run_command
from support.tool import run_ok


def manual(scratch, name):
    path = scratch / name
    run_ok("manual", "--format", name, "--output", path)
    return path


@pytest.mark.parametrize("name", ["man", "bash", "zsh"])
def test_every_option_is_there(scratch, name):
    text = manual(scratch, name).read_text().replace("\\-", "-")
    options = re.findall(r"^  (--[a-z-]+)", run_ok("connect", "--help", json=False).stdout, re.M)
    assert len(options) > 20 and [option for option in options if option not in text] == []


@pytest.mark.parametrize("typed, offered", [
    ("conn", "connect"), ("connect --priv", "--private-data"), ("connect --qp m", "mimic"),
    ("connect --quiet --transport t", "tcp"), ("resource xr", "xrcd"), ("run ba", "bash")])
def test_bash_completes(scratch, typed, offered):
    script = (f"source {manual(scratch, 'bash')}; COMP_WORDS=(rdmascope {typed});"
              f"COMP_CWORD={len(typed.split())}; _rdmascope; echo \"${{COMPREPLY[*]}}\"")
    assert run_command("bash", "-c", script, cwd=scratch).expect(0).stdout.strip() == offered


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_gets_one_specification_for_each_option(scratch):
    script = ('_arguments() { print -rl -- "$@" }; words=(rdmascope connect ""); CURRENT=3;'
              f"f() {{ source {manual(scratch, 'zsh')} }}; f")
    lines = run_command("zsh", "-fc", script).expect(0).stdout.splitlines()
    assert [line for line in lines if not re.fullmatch(r"--[a-z-]+=?\[.+\](:.+)?|\*: :.+", line)
            ] == []
    assert any(line.startswith("--qp=") and line.endswith(":(real none mimic)") for line in lines)


@pytest.mark.skipif(not shutil.which("man"), reason="man is not installed")
def test_the_man_page_renders_without_a_warning(scratch):
    page = run_command("man", "--warnings", "-l", manual(scratch, "man")).expect(0)
    assert page.stderr == "" and "EXIT STATUS" in page.stdout
