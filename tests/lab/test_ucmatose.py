"""The ucmatose stand-in, against Debian's ucmatose and against itself."""

import signal

import pytest

from support.failure import assert_fails_well, assert_nothing_left
from support.network import ADDRESS, ADDRESS6
from support.old_tools import ours, wait_for_rdma_listener
from support.paths import ON_IWARP
from support.process import Process
from support.tool import free_port

FULL = pytest.mark.full


def start(is_ours, *arguments):
    return ours("ucmatose", *arguments) if is_ours else Process("ucmatose", *arguments)


def run_pair(we_serve, server_flags, client_flags, address=ADDRESS):
    """Gives our process, then the packaged one."""
    port = free_port()
    server = start(we_serve, "-p", port, *server_flags)
    wait_for_rdma_listener(server, port)
    client = start(not we_serve, "-p", port, "-s", address, *client_flags)
    server.mark_fault()  # A server's deadlines start with its client.
    return (server, client) if we_serve else (client, server)


@pytest.mark.parametrize("flags, connections, messages", [
    ((), 1, 10),
    (("-c", 5, "-C", 40, "-S", 5000, "-m"), 5, 40),
    pytest.param(("-c", 100, "-C", 0), 100, 0, marks=[
        FULL, pytest.mark.not_on_iwarp("the packaged tool makes only 36 connections there")]),
    pytest.param(("-S", 0, "-m"), 1, 0, marks=FULL),
    pytest.param(("-t", "0x20", "-a", 16, "-f", "ip", "-P", "ib", "-b", ADDRESS), 1, 10,
                 marks=FULL)])
def test_both_directions_print_what_the_original_does(flags, connections, messages):
    our_server, their_client = (end.wait().expect(0) for end in run_pair(True, flags, flags))
    our_client, their_server = (end.wait().expect(0) for end in run_pair(False, flags, flags))
    for mine, theirs in (our_server, their_server), (our_client, their_client):
        assert mine.stdout == theirs.stdout
        assert mine.measured == {"completed": connections, "failed": 0, "corrupt": 0,
                                 "messages": 2 * connections * messages}
    assert_nothing_left(our_client)


def test_cmatose_over_ipv6_with_the_client_first():
    port = free_port()
    client = ours("cmatose", "-p", port, "-c", 3, "-s", ADDRESS6)
    client.wait_for_output("connecting")
    server = ours("cmatose", "-p", port, "-c", 3, *(("-b", ADDRESS6) if ON_IWARP else ()))
    for end in client, server:
        assert end.wait().expect(0).metrics["completed"] == 3


@pytest.mark.parametrize("we_serve, flag, mine, theirs", [
    (True, "-c", 3, 2), (False, "-c", 3, 2),
    *(pytest.param(we_serve, *counts, marks=FULL) for we_serve in (True, False)
      for counts in [("-c", 2, 3), ("-C", 9, 5), ("-S", 200, 100), ("-S", 100, 200)])])
def test_a_different_count_ends_on_time_and_is_named(we_serve, flag, mine, theirs):
    flags = [(flag, mine, "--timeout", "2s"), (flag, theirs)]
    process, _ = run_pair(we_serve, *(flags if we_serve else reversed(flags)))
    outcome = process.wait()
    assert_fails_well(outcome, f"another count .*{flag}", returncode=1, rdma=False)
    assert outcome.stdout.endswith("return status 1\n") and outcome.metrics["failed"] > 0


@FULL
def test_a_waiting_server_stops_on_a_signal():
    server = ours("ucmatose", "-p", free_port())
    server.wait_for_output("starting server")
    server.signal(signal.SIGINT)
    assert_fails_well(server.wait(), returncode=130)
