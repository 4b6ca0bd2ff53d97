"""Each of serve's limits refuses with a reason, and the server goes on."""

import os
import signal

import pytest

from support.endurance import assert_stays_flat
from support.failure import assert_fails_well
from support.process import wait_until
from support.tool import Server, run, run_ok, start
from support.wire import Wire, frame

TCP = ("--transport", "tcp")
# Twenty seconds of work, which the server cannot know beforehand.
SLOW = (*TCP, "--connections", 2000, "--rate", 100)


def hold(server, **parameters):
    """A run that the server has accepted, and that goes no further."""
    wire = Wire(server).greet()
    wire.send("run", benchmark="connect", parameters={"transport": "tcp", **parameters})
    assert wire.receive()["type"] == "accepted"
    return wire


@pytest.mark.parametrize("limit, value, request_", [
    ("--max-connections", 10, ("--connections", 11)),
    ("--max-threads", 2, ("--threads", 3)),
    ("--max-memory", "16M", ("--connections", 10000)),
    ("--max-time", "1m", ("--duration", "2m"))])
def test_a_run_over_a_limit_is_refused_at_once(limit, value, request_):
    server = Server(limit, value)
    outcome = run("connect", server.peer, *TCP, *request_)
    assert_fails_well(outcome, "refused", limit, returncode=1, server=server)
    assert outcome.result["steps"] == []


def test_the_defaults_admit_a_hundred_thousand_connections(server):
    hold(server, connections=100_000, batch=100_000)


def test_sessions_share_a_limit_and_a_killed_one_gives_its_part_back():
    server = Server("--max-connections", 10)
    holder = hold(server, connections=6)
    session = server.wait_for_session()
    run_ok("connect", server.peer, *TCP, "--connections", 4)
    assert_fails_well(run("connect", server.peer, *TCP, "--connections", 5), "others? .* hold 6")
    os.kill(session, signal.SIGKILL)
    server.wait_for_output("it was killed")
    run_ok("connect", server.peer, *TCP, "--connections", 10)
    holder.close()


def test_a_session_too_many_is_refused_until_one_leaves():
    server = Server("--max-sessions", 1)
    holder = hold(server)
    assert_fails_well(run("connect", server.peer, *TCP), "busy", "--max-sessions", returncode=1)
    holder.close()
    for _ in range(5):
        server.assert_serves()


def test_a_run_that_outlasts_the_limit_is_stopped_with_its_results():
    server = Server("--max-time", "1s")
    outcome = run("connect", server.peer, *SLOW)
    assert_fails_well(outcome, "limit of 1s", "--max-time", returncode=1, server=server)
    assert 0 < outcome.metrics["completed"] < 2000


def test_a_stuck_session_is_killed():
    server = Server("--max-time", "1s", "--timeout", "1s", "--max-sessions", 1)
    holder = hold(server)
    os.kill(server.wait_for_session(), signal.SIGSTOP)
    server.wait_for_output("outlasted --max-time")
    server.assert_serves()
    holder.close()


@pytest.mark.parametrize("message, words", [
    (b'{"type":"run","x":"' + b"x" * 70_000 + b'"}', "--max-message"),
    (b'{"type":"run","x":' + b"[" * 8 + b"]" * 8 + b"}", "--max-nesting"),
    (b'{"type":"run"' + b"".join(b',"%d":0' % key for key in range(2000)) + b"}", "keys"),
    (b'{"type":', "not a JSON object")], ids=["size", "nesting", "keys", "cut"])
def test_a_bad_message_is_refused(message, words):
    server = Server("--max-message", "64K", "--max-nesting", 8)
    wire = Wire(server).greet()
    wire.socket.sendall(frame(message))
    assert words in wire.refusal()
    server.assert_serves()


def test_options_that_name_things_on_a_host_are_not_taken_from_a_client(server, scratch):
    local = {"trace": str(scratch / "missing" / "trace"), "cpus": "9999", "device": "none0"}
    wire = hold(server, **local)
    wire.send("abort")
    while (message := wire.receive())["type"] != "done":
        pass
    assert not local.keys() & message["result"]["parameters"].keys()
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("flags, operation, is_refused", [
    ((), "write", True), ((), "read", True), ((), "send", False),
    (("--allow-implicit-odp",), "write", False)])
def test_a_key_to_all_of_its_memory_needs_the_operators_leave(flags, operation, is_refused):
    wire = Wire(Server(*flags)).greet()
    wire.send("run", benchmark="bandwidth", parameters={"op": operation, "odp": "implicit"})
    assert wire.receive()["type"] == ("abort" if is_refused else "accepted")
    if is_refused:
        assert "--allow-implicit-odp" in wire.receive()["result"]["errors"][0]["remedy"]


def test_the_defaults_admit_messages_of_a_gibibyte(server):
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 6 * 2**30:
        pytest.skip("the default is a share of the host's memory, and this host has under 6 GiB")
    for benchmark in "latency", "bandwidth", "check":
        wire = Wire(server).greet()
        wire.send("run", benchmark=benchmark, parameters={"size": 2**30})
        assert wire.receive()["type"] == "accepted", wire.receive()
        wire.close()


def test_stopping_it_tells_its_clients(server):
    client = start("connect", server.peer, *SLOW)
    server.wait_for_session()
    client.mark_fault()
    server.stop().expect(143)
    assert_fails_well(client.wait(), "server", returncode=1)


def test_no_session_outlives_a_killed_server(server):
    holder = hold(server)
    server.signal(signal.SIGKILL)
    wait_until(lambda: not server.children(), "the session to end")
    holder.close()


def test_two_hundred_sessions_leave_it_flat():
    assert_stays_flat(200, ("connect", *TCP, "--connections", 5), ("connect", *SLOW))
