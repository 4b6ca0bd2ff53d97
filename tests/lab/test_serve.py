"""serve on a real device: what it leaves behind, and where it sends."""

import pytest

from support.endurance import assert_stays_flat
from support.failure import assert_fails_well
from support.tool import Server, run, run_ok

SHORT = ("connect", "--connections", 3)
LONG = ("connect", "--connections", 1000, "--rate", 20, "--hold", "1m")


def test_killed_sessions_leave_it_flat():
    assert_stays_flat(3, SHORT, LONG)


@pytest.mark.newest
def test_it_sends_only_to_its_client_or_where_the_operator_allows(network):
    network.change_addresses("add 192.0.2.101/24")
    flags = ("--bind", "192.0.2.101", "--iterations", 5, "--wait", "event")
    assert_fails_well(run("latency", Server(host=2).peer, *flags),
                      "may not send RDMA packets to 192.0.2.101", "--allow-mesh", returncode=1)
    run_ok("latency", Server("--allow-mesh", "192.0.2.96/28", host=2).peer, *flags)


@pytest.mark.full
@pytest.mark.time_limit(1200)
def test_two_hundred_sessions_leave_it_flat():
    assert_stays_flat(200, SHORT, LONG)
