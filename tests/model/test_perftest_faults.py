"""How perftest's stand-ins fail: with ends that disagree, leave or stall, and with strangers."""

import signal
import socket

import pytest

from support.device import Device, fail_completion, swallow
from support.failure import assert_fails_well
from support.network import ADDRESS
from support.pairwise import pairwise
from support.perftest import (DEBIAN_12, DEBIAN_13, OURS, case, rows_of, run_pair, start,
                              start_pair, start_server)
from support.process import wait_until
from support.tool import free_port

FULL = pytest.mark.full
QUICK = "--timeout 2s"


@pytest.mark.parametrize("program, server_flags, client_flags, difference", [
    ("ib_write_bw", "-q 2", "-q 3", "-q . here, but -q . there"),
    case("ib_send_lat", "-n 50 -R", "-n 60 -R", "-n .0 here, but -n .0 there"),
    case("ib_read_bw", "-s 8192", "-a", "(-a|-s 8192) here"),
    case("ib_write_bw", "-b", "", "-b here"),
    case("ib_write_bw", "-R", "-z", "-R here"),
    case("ib_send_bw", "-c UD", "", "-c .. here")])
def test_both_stand_ins_name_the_options_that_disagree(program, server_flags, client_flags,
                                                       difference):
    ends = start_pair(program, server_flags, client_flags=client_flags)
    for outcome in [end.wait() for end in ends]:
        assert_fails_well(outcome, "options that disagree", difference, returncode=1)


def test_a_passive_server_with_other_amounts_only_warns():
    for end in run_pair("ib_read_lat", "", client_flags="-n 20 -s 64"):
        assert "-n 20" in end.stderr and "-s 64" in end.stderr and "warning" not in end.stdout


@FULL
@pytest.mark.two_cpus
@pytest.mark.peers
@pytest.mark.parametrize("our_role", ["server", "client"])
@pytest.mark.parametrize("program, ours, theirs, words", [
    ("ib_write_bw", "-n 20 -q 3", "-n 20 -q 2", "same -q"),
    ("ib_write_bw", "-n 20 -q 2", "-n 20 -q 3", "same -q"),
    case("ib_write_bw", "-n 20 -R -q 3", "-n 20 -R -q 2", "same -q"),
    ("ib_write_bw", "-n 20 -b", "-n 20", "out of step|other options|same options"),
    ("ib_send_lat", "-n 20 -s 64", "-n 20 -s 32", "another -s|other options|same options"),
    ("ib_send_bw", "-n 40 -s 64", "-n 20 -s 64", "another -n|other options"),
    ("ib_write_lat", "-n 40", "-n 20", "another -n|has left")])
def test_a_difference_from_perftest_is_found_or_suspected(program, ours, theirs, words, our_role):
    if our_role == "server":
        mine, other = start_pair(program, f"{ours} {QUICK}", client=DEBIAN_13, client_flags=theirs)
    else:
        other, mine = start_pair(program, theirs, server=DEBIAN_13, client_flags=f"{ours} {QUICK}")
    outcome = mine.wait()
    other.kill()
    assert_fails_well(outcome, words, returncode=1)


@FULL
def test_another_program_at_the_other_end_is_suspected():
    server = start_server(DEBIAN_12, "ib_read_bw", "-n 20")
    client = start(OURS, "ib_write_bw", "-n 20 -p", server.port, ADDRESS).wait()
    assert_fails_well(client, "is not ib_write_bw", returncode=1)


@pytest.mark.parametrize("version, words", [("5.60", "older"), ("6.28", "negotiates")])
def test_a_version_with_another_wire_is_refused(version, words):
    server = start_server(OURS, "ib_write_bw")
    with socket.create_connection((ADDRESS, server.port)) as client:
        client.sendall(version.encode().ljust(16, b"\0"))
        assert client.recv(16).startswith(b"6.24\0")
        assert_fails_well(server.wait(), f"perftest {version}", words, returncode=3)


def test_a_port_scanner_does_not_end_or_hold_up_a_server():
    server = start_server(OURS, "ib_read_lat", "-n 5")
    socket.create_connection((ADDRESS, server.port)).close()
    with socket.create_connection((ADDRESS, server.port)), \
            socket.create_connection((ADDRESS, server.port)) as browser:
        browser.sendall(b"GET / HTTP/1.0\r\n\r\n")
        start(OURS, "ib_read_lat", "-n 5 -p", server.port, ADDRESS).wait().expect(0)
    server.wait().expect(0)


@pytest.mark.parametrize("cm", ["", case("-R")])
def test_a_client_waits_for_its_server_and_no_longer_than_the_timeout(cm):
    flags = f"-n 5 -p {free_port()} {cm}"
    alone = start(OURS, "ib_read_bw", flags, ADDRESS, "--timeout 500ms").wait()
    assert_fails_well(alone, "nothing listens", "start ib_read_bw there", returncode=1)
    client = start(OURS, "ib_read_bw", flags, ADDRESS)
    with pytest.raises(pytest.fail.Exception):
        wait_until(lambda: not client.running, "nothing", seconds=1)
    start(OURS, "ib_read_bw", flags).wait().expect(0)
    client.wait().expect(0)


def struck(victim, program, flags, strike):
    """The outcome of the other end, once `victim` has had the signal in the middle of a run."""
    ends = dict(zip(("server", "client"), start_pair(program, f"{flags} -D 60 -s 4096 {QUICK}")))
    ends["client"].wait_for_output("#bytes")
    ends["server"].wait_for_output("remote address")
    ends.pop(victim).signal(strike)
    (survivor,) = ends.values()
    survivor.mark_fault()
    return survivor.wait()


@pytest.mark.two_cpus
@pytest.mark.parametrize("victim, program, flags", [
    ("client", "ib_write_bw", ""),
    *(case(*values, full=True) for values in pairwise(
        ("server", "client"), ("ib_read_bw", "ib_send_bw", "ib_write_lat", "ib_send_lat"),
        ("", "-R")))])
def test_an_end_that_is_killed_is_missed_and_leaves_no_row(victim, program, flags):
    outcome = struck(victim, program, flags, signal.SIGKILL)
    assert_fails_well(outcome, "other end (has )?(left|stopped)", returncode=1)
    assert not rows_of(outcome)


@FULL
@pytest.mark.two_cpus
@pytest.mark.parametrize("victim, program", [("client", "ib_write_bw"), ("client", "ib_send_bw"),
                                             ("server", "ib_send_bw"), ("server", "ib_write_lat")])
def test_an_end_that_is_stopped_is_not_waited_for(victim, program):
    outcome = struck(victim, program, "", signal.SIGSTOP).expect(1)
    # A passive server looks for packets once in each timeout, so it may take two.
    assert outcome.seconds_since_fault < 2 * 2 + 2 and "remedy" in outcome.stderr
    assert not rows_of(outcome)


@pytest.mark.parametrize("fault", [fail_completion(10, nth=13),
                                   pytest.param(swallow("send_completion", nth=13), marks=FULL)])
def test_a_failed_size_has_no_row_and_those_before_it_are_kept(fault):
    device = Device(fault)
    server = start_server(OURS, "ib_read_lat", "-a -n 5")
    client = start(OURS, "ib_read_lat", "-a -n 5 -p", server.port, ADDRESS, QUICK, env=device.env)
    outcome = client.wait()
    server.wait().expect(1)
    assert_fails_well(outcome, "ibv_poll_cq", returncode=1)
    assert [row[0] for row in rows_of(outcome)] == [2, 4]
    assert [result["status"] for result in outcome.results] == ["ok", "ok", "failed"]
    device.assert_fired()


@FULL
@pytest.mark.two_cpus
def test_a_receiver_counts_the_datagrams_that_arrive_and_says_that_others_did_not():
    device = Device(swallow("recv_completion", nth=181))
    server, _ = run_pair("ib_send_bw", "-c UD -n 200 -s 64", env=device.env)
    assert (rows_of(server)[0][1], server.metrics["lost"]) == (180, 20)
    assert "messages were lost" in server.stderr
    device.assert_fired()
