"""serve on a real device: what it leaves behind, and where it sends."""

import pytest

from support.endurance import assert_stays_flat
from support.tool import Server, run, run_ok

SHORT = ("connect", "--connections", 3)
LONG = ("connect", "--connections", 1000, "--rate", 20, "--hold", "1m")


@pytest.mark.full
def test_killed_sessions_leave_it_flat():
    assert_stays_flat(3, SHORT, LONG)


@pytest.mark.newest
def test_it_sends_to_a_port_that_its_client_has_proven(network):
    network.change_addresses("add 192.0.2.101/24")
    flags = ("--bind", "192.0.2.101", "--iterations", 5, "--wait", "event")
    outcome = run_ok("latency", Server(host=2).peer, *flags)
    assert outcome.document["hosts"][0]["device"]["address"] == "192.0.2.101"


def test_it_logs_a_run_that_failed_only_on_the_client():
    server = Server("--once")
    run("doctor", server.peer, user=True, ulimits=["-l 64"]).expect(1)
    assert "doctor failed on the client: " in server.wait().expect(0).stdout


@pytest.mark.full
@pytest.mark.time_limit(1200)
def test_two_hundred_sessions_leave_it_flat():
    assert_stays_flat(200, SHORT, LONG)
