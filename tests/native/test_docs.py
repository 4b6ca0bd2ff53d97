"""The manual names only what exists, and holds its commands where the lab's test finds them."""

import re

import pytest

from support.manual import STRICT_SHELL, assert_understood, pages
from support.process import run_command
from support.tool import run_ok

each_page = pytest.mark.parametrize("page", pages(), ids=lambda page: page.name)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


@each_page
def test_no_command_stands_outside_a_shell_block(page):
    assert re.findall(r"^    (?:rdmascope|lab/|scripts/|sudo).*", prose_of(page), re.M) == []


@each_page
def test_a_command_in_a_sentence_has_its_options(page):
    for command, rest in re.findall(r"`rdmascope ([a-z_]+)([^`]*)`", prose_of(page)):
        offered = run_ok(command, "--help", json=False).stdout
        assert [flag for flag in re.findall(r"--[a-z-]+", rest) if flag not in offered] == []


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                              for heading in headings]


@pytest.mark.parametrize("script", [
    "kill -SEGV $$", "sh -c 'kill -ABRT $$' | cat", "exit 1", "echo remedy: x >&2; exit 2",
    "sh -c 'kill -SEGV $$'; true"])
def test_a_documented_command_may_not_crash_or_be_refused(script):
    assert_understood(run_command(*STRICT_SHELL, "echo remedy: x >&2; exit 3"))
    with pytest.raises(AssertionError):
        assert_understood(run_command(*STRICT_SHELL, script, ulimits=["-c 0"]))
