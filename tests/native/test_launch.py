"""--launch, with a launcher that runs each host's command on this one."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support.failure import assert_fails_well
from support.mesh import culprits, host_file
from support.paths import EMULATED, RDMASCOPE
from support.process import session_members, wait_until
from support.tool import Server, free_port, run, run_ok, start

pytestmark = pytest.mark.skipif(EMULATED, reason="the kernel cannot start an emulated program")
TCP = ("--transport", "tcp", "--connections", 5)
HOSTS = "127.0.0.[1-3]"


class Launcher:
    """Like ssh, it greets, and what it starts does not die with it."""

    def __init__(self, directory, before=""):
        self.log = directory / "launched"
        path = directory / "launcher"
        path.write_text(f"""#!/bin/sh
            printf 'Welcome to %s' "$1"
            {before}
            exec 3<&0
            sh -c "$2" <&3 &
            echo "$! $1" >>{self.log}
            wait
            """)
        path.chmod(0o755)
        self.options = ("--launch", path, "--port", free_port(), "--start-timeout", "30s")

    def launched(self):
        """{process id: host}"""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return dict(line.split() for line in lines)

    def running(self):
        def lives(pid):
            try:
                return b"--launched" in Path(f"/proc/{pid}/cmdline").read_bytes()
            except OSError:
                return False

        return [pid for pid in self.launched() if lives(pid)]

    def assert_nothing_left(self):
        wait_until(lambda: not self.running(), "the servers' end", 10)


@pytest.fixture
def launcher(scratch):
    return Launcher(scratch)


def test_a_mesh_starts_and_ends_its_servers(launcher):
    outcome = run_ok("mesh", "--hosts", HOSTS, *launcher.options, *TCP)
    assert outcome.metrics["completed"] == 6 * 5
    assert len(launcher.launched()) == 3
    launcher.assert_nothing_left()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_servers_need_the_token_and_end_with_the_root(launcher, number):
    root = start("mesh", "--hosts", HOSTS, *launcher.options, "--transport", "tcp", "--rate", 20,
                 "--duration", "100s")
    wait_until(lambda: len(launcher.running()) == 3, "the servers")
    stranger = run("connect", f"127.0.0.1:{launcher.options[3]}", *TCP)
    assert_fails_well(stranger, "token")
    for pid in launcher.running():
        assert Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[1:] == [
            b"serve", b"--launched", b""]
    root.signal(number)
    root.wait()
    launcher.assert_nothing_left()


@pytest.mark.parametrize("name", ["-oProxyCommand=x,a,-F", "a;b", "a$(b)", "a`b`", "-a@b", "a'b"])
def test_a_name_is_never_more_than_a_name(launcher, name):
    outcome = run("mesh", "--hosts", host_file("127.0.0.1", name), *launcher.options, *TCP)
    assert "--launch cannot take" in outcome.expect(2).stderr
    assert launcher.launched() == {}


def test_hosts_that_do_not_start_are_one_error_and_the_rest_go_on(scratch):
    launcher = Launcher(scratch, 'case $1 in *.[345]) echo "$1: Permission denied"; exit 255; esac')
    outcome = run("mesh", "--hosts", "127.0.0.[1-5]", *launcher.options, *TCP)
    assert_fails_well(outcome, "exited with 255", "Permission denied", returncode=1)
    assert outcome.stderr.count("error:") == 1
    assert [len(culprit) for culprit in culprits(outcome.result, "lost")] == [2 + 3]
    assert outcome.metrics["completed"] == 2 * 5


def test_a_launcher_that_hangs_is_given_up(scratch):
    launcher = Launcher(scratch, "exec sleep 100")
    outcome = run("connect", "127.0.0.1", *launcher.options[:4], *TCP, "--timeout", "1s")
    assert_fails_well(outcome, "no server came up within 1s", "--start-timeout", returncode=1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_child_of_a_launcher_is_left(scratch, number):
    launcher = Launcher(scratch, f"sh -c 'echo $$ >{scratch}/pid; exec sleep 100'")
    root = start("connect", "127.0.0.1", *launcher.options, *TCP)
    pid = wait_until(lambda: (scratch / "pid").exists() and (scratch / "pid").read_text(), "it")
    session = os.getsid(int(pid))
    root.signal(number)
    wait_until(lambda: not session_members(session), "its end", 10)


@pytest.mark.parametrize("echo", ["head -n 1", "head -c 40", "head -n 1 | fold -w 30 | head -n 3"])
def test_a_launcher_that_echoes_its_input_shows_no_token(scratch, echo):
    outcome = run("connect", "127.0.0.1", *Launcher(scratch, echo + "; exit 9").options, *TCP)
    assert '"token":"***' in outcome.expect(1).stderr
    assert not re.search("[a-f][0-9a-f]{7}", outcome.result["errors"][0]["cause"])


def test_a_host_under_two_names_counts_once(launcher):
    hosts = "localhost,127.0.0.1,127.0.0.2"
    assert run_ok("mesh", "--hosts", hosts, *launcher.options, *TCP).metrics["endpoints"] == 2
    first, second = (Server("--allow-mesh", "any") for _ in range(2))
    hosts = f"localhost:{first.port},{first.peer},{second.peer}"
    assert run_ok("mesh", "--hosts", hosts, *TCP).metrics["endpoints"] == 2


def test_a_command_of_two_ends_starts_its_server(launcher):
    assert run_ok("connect", "me@127.0.0.1", *launcher.options, *TCP).metrics["completed"] == 5
    assert list(launcher.launched().values()) == ["me@127.0.0.1"]
    launcher.assert_nothing_left()


PLAN = """
[defaults]
transport = "tcp"
connections = 5

[[run]]
benchmark = "connect"
peer = "127.0.0.9"

[[run]]
name = "cluster"
benchmark = "connect"
hosts = ["127.0.0.1", "127.0.0.2"]
pattern = ["pairs", "ring"]
expect = "completed == {}"
"""


@pytest.mark.parametrize("bound, returncode", [(5, 0), (10, 1)])
def test_a_plan_holds_each_flow_of_a_mesh_to_its_bounds(launcher, scratch, bound, returncode):
    (scratch / "plan.toml").write_text(PLAN.format(bound))
    outcome = run("run", scratch / "plan.toml", *launcher.options, "--hosts", HOSTS)
    assert [(result["benchmark"], result["metrics"]["completed"])
            for result in outcome.expect(returncode).results] == [("connect", 5), ("mesh", 30),
                                                                  ("mesh", 15)]
    assert ("unmet in 6 of 6 flows" in json.dumps(outcome.document["tool"])) == bool(returncode)
    assert len(launcher.launched()) == 1 + 3
    launcher.assert_nothing_left()


@pytest.mark.parametrize("lines, named", [
    ('benchmark = "connect"\npattern = "ring"', "no hosts"),
    ('benchmark = "connect"\nhosts = "a,b"\npeer = "c"', "line 4: a mesh has no peer"),
    ('benchmark = "resource"\nkind = "pd"\nhosts = "a,b"', "resource"),
    ('benchmark = "connect"\nhosts = "a,b"\nlaunch = "touch x"', "no key 'launch'")])
def test_a_wrong_mesh_in_a_plan_is_named(scratch, lines, named):
    (scratch / "plan.toml").write_text("[[run]]\n" + lines)
    assert named in run("run", scratch / "plan.toml", "--check").expect(2).stderr


class TestCopyingTheProgram:
    @pytest.fixture
    def copies(self, scratch):
        (scratch / "copies").mkdir()
        return scratch / "copies"

    @staticmethod
    def mesh(launcher, *options):
        return run("mesh", "--hosts", HOSTS, *launcher.options, *TCP, "--copy-program", *options)

    def test_hosts_that_lack_it_get_a_copy_and_keep_none(self, scratch, copies):
        launcher = Launcher(scratch, f"export TMPDIR={copies}")
        assert self.mesh(launcher, "--remote-program", "/absent").expect(0).metrics["flows"] == 6
        wait_until(lambda: not list(copies.iterdir()), "the copies' removal", 10)
        assert copies.stat().st_mtime_ns > (scratch / "launcher").stat().st_mtime_ns

    def test_a_copy_has_no_name_while_it_runs(self, scratch, copies):
        launcher = Launcher(scratch, f"export TMPDIR={copies}")
        start("connect", "127.0.0.1", *launcher.options, "--transport", "tcp", "--rate", 20,
              "--duration", "100s", "--copy-program", "--remote-program", "/absent")
        wait_until(lambda: run("connect", f"127.0.0.1:{launcher.options[3]}", *TCP, "--timeout",
                               "100ms").stderr.count("token"), "the server")
        assert not list(copies.iterdir())

    @pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
    def test_another_user_s_file_is_never_run(self, scratch):
        os.chown(shutil.copy(RDMASCOPE, scratch / "theirs"), 54321, -1)
        launcher = Launcher(scratch, "export TMPDIR=/absent HOME=/absent")
        outcome = self.mesh(launcher, "--remote-program", scratch / "theirs")
        assert "no folder here" in outcome.stderr
        moved = f'"$(echo "$2" | sed s,{RDMASCOPE},{scratch}/theirs,)"'
        outcome = run("connect", "127.0.0.1", *Launcher(scratch, f'set -- "$1" {moved}').options,
                      *TCP)
        assert "another user" in outcome.expect(1).stderr

    def test_a_host_that_has_it_needs_no_folder(self, scratch):
        self.mesh(Launcher(scratch, "export TMPDIR=/absent HOME=/absent")).expect(0)

    def test_the_home_folder_is_the_second_choice(self, scratch, copies):
        launcher = Launcher(scratch, f"export TMPDIR=/absent HOME={copies}")
        self.mesh(launcher, "--remote-program", "/absent").expect(0)

    def test_a_host_without_room_is_named(self, scratch):
        launcher = Launcher(scratch, "export TMPDIR=/absent HOME=/absent")
        outcome = run("connect", "127.0.0.1", *launcher.options, *TCP, "--copy-program",
                      "--remote-program", "/absent")
        assert_fails_well(outcome, "no folder here may hold a program", returncode=1)

    @pytest.mark.parametrize("command", [("connect", "a"), ("mesh", "--hosts", "a,b"), ("run",)])
    def test_it_needs_a_launcher(self, command):
        assert "needs --launch" in run(*command, "--copy-program").expect(2).stderr


def test_a_login_that_a_busy_sshd_drops_is_tried_again(scratch):
    launcher = Launcher(scratch, before=f"""echo >>{scratch}/$1
        [ $(wc -l <{scratch}/$1) -gt 2 ] ||
            {{ echo kex_exchange_identification: read: Connection reset by peer; exit 255; }}""")
    assert run_ok("mesh", "--hosts", HOSTS, *launcher.options, *TCP).metrics["completed"] == 6 * 5


def test_an_sshd_that_always_drops_it_is_given_up_in_time(scratch):
    launcher = Launcher(scratch, before="echo kex_exchange_identification: closed; exit 255")
    assert_fails_well(run("connect", "127.0.0.1", *launcher.options[:-1], "1s", *TCP),
                      "kex_exchange_identification", rdma=False)


def test_a_launcher_has_no_display_to_prompt_on(scratch):
    launcher = Launcher(scratch, before='[ -z "$DISPLAY$WAYLAND_DISPLAY" ] || exit 1')
    run_ok("connect", "127.0.0.1", *launcher.options, *TCP,
           env={"DISPLAY": ":0", "WAYLAND_DISPLAY": "wayland-0"})


def test_a_pod_goes_under_its_node_s_name():
    outcome = run_ok("connect", *TCP, env={"RDMASCOPE_HOST_NAME": "gpu7"})
    assert {host["name"] for host in outcome.document["hosts"]} == {"gpu7"}
