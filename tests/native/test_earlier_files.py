"""A file that is there already is never lost, and never passes for the new run's."""

import json
import signal

import pytest

from support.process import wait_until
from support.tool import free_port, run, run_ok, start

TCP = ("--transport", "tcp", "--connections", 2)
FILES = {"--json": "r.json", "--csv": "r.csv", "--trace": "t.json", "--prometheus": "r.prom"}
WRITTEN = [word for pair in FILES.items() for word in pair]
PLAN = '[[run]]\nbenchmark = "connect"\ntransport = "tcp"\nconnections = 2\n'


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def run_in(folder, *arguments):
    return run(*arguments, cwd=folder, json=False)


@pytest.mark.parametrize("command", [
    ("report", "--html", "a.json", "b.json"), ("report", "--csv", "a.json", "b.json"),
    ("report", "a.json", "--markdown", "notes.md"), ("run", "--json", "plan.toml"),
    ("run", "plan.toml", "--junit", "notes.md"), ("run", "traced.toml"),
    ("compare", "a.json", "a.json", "--json", "b.json"), ("devices", "--json", "a.json"),
    ("manual", "--output", "notes.md"), ("cmtime", "--json", "notes.md"),
    ("latency", "--live", "a.json"), ("ib_write_bw", "--out_json", "--out_json_file", "a.json"),
    *(("connect", *TCP, option, "notes.md") for option in (*FILES, "--profile"))])
def test_only_its_own_kind_of_output_is_replaced(scratch, command):
    for name in "a.json", "b.json":
        run_ok("connect", *TCP, "--json", scratch / name)
    (scratch / "plan.toml").write_text(PLAN)
    (scratch / "traced.toml").write_text(PLAN + 'trace = "notes.md"\n')
    (scratch / "notes.md").write_text("rack; row 7 is next\n")
    before = contents(scratch)
    assert "would overwrite" in run_in(scratch, *command).expect(2).stderr
    assert contents(scratch) == before


def test_every_kind_replaces_itself(scratch):
    (scratch / "plan.toml").write_text(PLAN + 'repeat = 3\nprofile = "p.txt"\n')
    for command in [("connect", *TCP, *WRITTEN), ("run", "plan.toml", "--junit", "j.xml"),
                    ("report", "r.json", "--html", "r.html", "--markdown", "r.md"),
                    *(("manual", "--format", form, "--output", "m")
                      for form in ("man", "bash", "zsh"))]:
        for _ in range(3):
            run_in(scratch, *command).expect(0)
    for _ in range(2):
        run_in(scratch, "compare", "r.json", "r.json", "--json", "c.json",
               "--junit", "c.xml").expect(125)


@pytest.mark.parametrize("path", ["../t.json", "{outside}/t.json", "link/t.json"])
@pytest.mark.parametrize("key", ["trace", "profile"])
def test_a_plan_writes_only_under_the_working_folder(scratch, key, path):
    (work := scratch / "work").mkdir()
    (work / "link").symlink_to(scratch)
    (work / "plan.toml").write_text(PLAN + f'{key} = "{path.format(outside=scratch)}"\n')
    assert "line 5" in run_in(work, "run", "plan.toml").expect(2).stderr
    assert not (scratch / "t.json").exists()


def test_a_baseline_outlasts_any_number_of_failed_runs(scratch):
    run_in(scratch, "connect", *TCP, *WRITTEN).expect(0)
    (scratch / "r.json").chmod(0o600)
    good = contents(scratch)
    for _ in range(3):
        run_in(scratch, "connect", f"127.0.0.1:{free_port()}", "--timeout", "50ms", *TCP,
               *WRITTEN).expect(1)
        now = contents(scratch)
        for name in "r.json", "r.csv", "t.json":
            assert now[name] != good[name] == now[name + ".old"]
    assert (scratch / "r.json").stat().st_mode & 0o777 == 0o600
    run_in(scratch, "connect", *TCP, *WRITTEN).expect(0)
    better = contents(scratch)["r.json"]
    run_in(scratch, "connect", *TCP, *WRITTEN).expect(0)
    assert contents(scratch)["r.json.old"] == better


def test_a_mistyped_command_moves_nothing_and_another_s_old_file_stays(scratch):
    run_in(scratch, "connect", *TCP, *WRITTEN).expect(0)
    (scratch / "r.csv.old").write_text("mine")
    before = contents(scratch)
    for mistake in [("node7:x",), ("127.0.0.1", "--token-file", "absent"), ()]:
        run_in(scratch, "connect", *mistake, *TCP, *WRITTEN).expect(2)
        assert contents(scratch) == before


def test_a_killed_run_leaves_no_old_success(scratch):
    run_in(scratch, "connect", *TCP, *WRITTEN).expect(0)
    client = start("connect", f"127.0.0.1:{free_port()}", "--timeout", "1m", *TCP, *WRITTEN,
                   cwd=scratch, json=False)
    wait_until(lambda: "verdict" not in (scratch / "r.prom").read_text(), "the start")
    client.kill()
    now = contents(scratch)
    assert now["r.json"] == now["r.csv"] == now["t.json"] == ""
    assert now["r.prom"].endswith(f'rdmascope_finished{{file="{scratch}/r.prom"}} 0\n')


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1, signal.SIGXCPU])
def test_a_hang_up_or_a_batch_system_s_warning_writes_the_result(server, scratch, number):
    client = start("connect", server.peer, "--transport", "tcp", "--rate", 50, "--duration", "1m",
                   "--json", scratch / "r.json", prefix=["env", "--default-signal"])
    server.wait_for_session()
    client.signal(number)
    client.wait().expect(128 + number)
    assert json.loads((scratch / "r.json").read_text())["verdict"]["outcome"] == "interrupted"


def test_nohup_still_holds(server):
    client = start("connect", server.peer, "--transport", "tcp", "--duration", "1s",
                   prefix=["nohup"])
    server.wait_for_session()
    client.signal(signal.SIGHUP)
    client.wait().expect(0)
