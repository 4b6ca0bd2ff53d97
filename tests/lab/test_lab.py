"""The lab itself, and the helpers that the other tests trust."""

import dataclasses
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from machine import kernel

from support.failure import assert_fails_well, rdma_objects
from support.network import ADDRESS
from support.paths import CHECKOUT
from support.process import Process, run_command, session_members, shell, wait_until
from support.tool import wait_for_listener

LAB_RUN = CHECKOUT / "lab/run"


@pytest.mark.boots
@pytest.mark.time_limit(900)  # The first boot fetches a kernel.
def test_output_files_and_status_come_back(scratch):
    directory = scratch / "a b,c"
    directory.mkdir()
    script = 'echo "$1 $RDMASCOPE_WORD"; echo oops >&2; echo kept > file; sleep 999 & exit 7'
    outcome = run_command(LAB_RUN, "sh", "-c", script, "sh", "it's $x", cwd=directory,
                          env={"RDMASCOPE_WORD": "passed"}, deadline=880).expect(7)
    assert outcome.stdout == "it's $x passed\n"
    assert outcome.stderr.endswith("oops\n")
    assert (directory / "file").read_text() == "kept\n"


@pytest.mark.boots
@pytest.mark.full
@pytest.mark.time_limit(900)
def test_modules_load_though_the_host_has_the_same_kernel_s_headers(scratch):
    (scratch / "modules" / kernel.get("6.1").release / "build").mkdir(parents=True)
    with_headers = ["unshare", "--map-root-user", "--mount", "sh", "-ec",
                    f'mount -t overlay -o lowerdir={scratch}:/usr/lib none /usr/lib; exec "$@"',
                    "sh"]
    run_command(LAB_RUN, "modprobe", "sch_netem", prefix=with_headers, deadline=880).expect(0)


def guest_of(lab):
    return int(Path(f"/proc/{lab.pid}/task/{lab.pid}/children").read_text())


def plant_deaths(directory, boots, death):
    """The variables under which QEMU's first `boots` boots start with the shell code `death`."""
    qemu = directory / "qemu-system-x86_64"
    qemu.write_text(f"""#!/bin/sh
        case "$*" in *chardev:console*)  # Not the trial of KVM.
          echo >>{directory}/boots
          if [ "$(wc -l <{directory}/boots)" -le {boots} ]; then {death}; fi
        esac
        exec {shutil.which(qemu.name)} "$@"
        """)
    qemu.chmod(0o755)
    return {"PATH": f"{directory}:{os.environ['PATH']}"}


def boots_in(directory):
    return (directory / "boots").read_text().count("\n")


@pytest.mark.full
@pytest.mark.boots
@pytest.mark.time_limit(900)
def test_a_guest_that_dies_while_booting_is_booted_again(scratch):
    panic = 'set -- "$@" -append "console=ttyS0 quiet panic=-1 rdinit=/absent"'
    outcome = run_command(LAB_RUN, "sh", "-c", "echo ran; exit 7", deadline=880,
                          env=plant_deaths(scratch, 1, panic)).expect(7)
    assert (outcome.stdout, boots_in(scratch)) == ("ran\n", 2)
    assert "Kernel panic" in outcome.stderr and "booting again (2 of" in outcome.stderr


@pytest.mark.boots
@pytest.mark.parametrize("death, boots, words", [
    ("kill -KILL $$", 3, "died or hung while booting"),
    ('set -- "$@" -no-such-option', 1, "QEMU could not start"),
], ids=["crash", "refusal"])
def test_booting_again_comes_to_an_end(scratch, death, boots, words):
    outcome = run_command(LAB_RUN, "true", env=plant_deaths(scratch, 99, death)).expect(125)
    assert boots_in(scratch) == boots and words in outcome.stderr


@pytest.mark.boots
@pytest.mark.full
@pytest.mark.time_limit(900)
def test_a_guest_that_dies_under_its_command_is_not_booted_again(scratch):
    outcome = run_command(LAB_RUN, "sh", "-c", "echo c >/proc/sysrq-trigger", deadline=880,
                          env=plant_deaths(scratch, 0, "true")).expect(125)
    assert boots_in(scratch) == 1 and "ended before the command did" in outcome.stderr


@pytest.mark.boots
@pytest.mark.full
@pytest.mark.time_limit(900)
def test_a_steady_clock_stands_still_while_the_host_is_away():
    # Equal stretches of work, and a stop of 5 s after the first. The loop keeps the guest from
    # idling, when its clock would follow the host's.
    script = """nice sh -c 'while :; do :; done' &
        work() { i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; cut -d' ' -f1 /proc/uptime; }
        work; work; work; work"""
    lab = Process(LAB_RUN, "--steady-clock", "sh", "-c", script)
    wait_until(lambda: len(lab.stdout.split()) >= 2, "the first stretch", 600)
    os.kill(guest_of(lab), signal.SIGSTOP)
    time.sleep(5)
    os.kill(guest_of(lab), signal.SIGCONT)
    first, second, _, fourth = map(float, lab.wait(280).expect(0).stdout.split())
    assert (fourth - second) / 2 == pytest.approx(second - first, abs=0.5)


@pytest.mark.boots
@pytest.mark.full
@pytest.mark.time_limit(900)
def test_the_guests_clock_keeps_the_hosts_time():
    # A first sleep brings the program into the guest's cache, which takes a busy host long.
    script = "sleep 0; echo before; sleep 10; echo after"
    lab = Process(LAB_RUN, "--kernel", "7", "sh", "-c", script)
    lab.wait_for_output("before", 800)
    start = time.monotonic()
    lab.wait_for_output("after")
    assert 9 < time.monotonic() - start < 13


@pytest.mark.boots
def test_timeout_ends_the_guest():
    outcome = run_command(LAB_RUN, "--timeout", "1s", "sleep", "999").expect(124)
    assert "--timeout" in outcome.stderr


@pytest.mark.boots
@pytest.mark.full
@pytest.mark.time_limit(900)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_no_guest(number, scratch):
    script = "trap 'echo saved > file; exit' TERM; echo ready; sleep 999 & wait"
    lab = Process(LAB_RUN, "sh", "-c", script, cwd=scratch, env={"TMPDIR": scratch})
    lab.wait_for_output("ready", 800)
    guest = guest_of(lab)
    lab.signal(number)
    outcome = lab.wait()
    wait_until(lambda: not session_members(guest), "QEMU to end")
    if number == signal.SIGINT:
        assert outcome.returncode == 130
        assert (scratch / "file").read_text() == "saved\n"


@pytest.mark.boots
def test_hosts_need_the_newest_kernel():
    outcome = run_command(LAB_RUN, "--kernel", "6.1", "--hosts", "2", "true").expect(2)
    assert "--hosts needs --kernel 7" in outcome.stderr


def test_the_ordinary_user_has_limits_and_a_device():
    output = shell("id -un; ulimit -l; ibv_devices", user=True, ulimits=["-l 64"])
    assert output.startswith("nobody\n64\n")
    assert "rxe0" in output


def test_the_network_is_restored(network):
    before = shell("ibv_devinfo -v | grep GID")
    network.change("ip link add net1 type dummy; rdma link add extra type rxe netdev net1;"
                   "ip address flush dev net0")
    assert shell("ibv_devinfo -v | grep GID") != before
    network.restore()
    assert shell("ibv_devinfo -v | grep GID") == before


def test_the_witness_sees_rdma_objects():
    assert rdma_objects() == {}
    holder = Process("ibv_rc_pingpong", "-g", "1")
    wait_until(lambda: rdma_objects().get("qp") == 1, "a queue pair")
    holder.kill()
    wait_until(lambda: rdma_objects() == {}, "its end")


@pytest.mark.parametrize("flaw", [{"returncode": 0}, {"returncode": -signal.SIGSEGV},
                                  {"seconds": 99}, {"stdout": "cause: x"},
                                  {"command": ["x", "--json", "missing"]}], ids=str)
def test_failing_well_is_demanding(flaw):
    good = run_command("sh", "-c", "echo cause: x; echo remedy: y; exit 1")
    assert_fails_well(good, rdma=False)
    with pytest.raises(AssertionError):
        assert_fails_well(dataclasses.replace(good, **flaw), rdma=False)


@pytest.mark.newest
def test_rdma_passes_between_hosts_and_can_be_dropped(network):
    def ping_pong():
        Process("ibv_rc_pingpong", "-d", "rxe1", "-g", "1", "-n", "5", host=2)
        wait_until(lambda: "18515" in shell("ss -ltn", host=2), "the server")
        return Process("ibv_rc_pingpong", "-d", "rxe2", "-g", "1", "-n", "5", "host2", host=3)

    ping_pong().wait().expect(0)
    network.drop(host=2)
    client = ping_pong()
    wait_until(lambda: "retry" in client.output or not client.running or
               "completer_retry_err 0 " not in shell("rdma statistic show link rxe2/1"),
               "retransmissions")
    assert "5 iters" not in client.output


@pytest.mark.peers
@pytest.mark.full
def test_cmtime_53_runs(peer):
    cmtime = [peer("rdma-core-53") / "bin/cmtime", "-c", "10"]
    server = Process(*cmtime, "-b", ADDRESS, "-q", "1000")
    wait_until(lambda: "LISTEN" in shell("rdma resource show cm_id"), lambda: server.output)
    assert "full connect" in run_command(*cmtime, "-s", ADDRESS, "-q", "2000").expect(0).stdout


@pytest.mark.peers
@pytest.mark.full
def test_cmtime_65_runs(peer):
    cmtime = [peer("rdma-core-65") / "bin/cmtime", "-c", "10", "-b", ADDRESS, "-C", ADDRESS,
              "-P", "2", "-p", "7471"]
    listener = Process(*cmtime, "-L", "-q", "1000")
    wait_for_listener(listener, 7471)
    outcome = run_command(*cmtime, "-q", "2000", deadline=30).expect(0)
    assert "full connect" in (outcome.stdout + listener.wait().expect(0).stdout).lower()
