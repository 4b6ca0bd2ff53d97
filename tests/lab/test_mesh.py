"""mesh over Soft-RoCE, with the benchmarks that need rdma_cm."""

import errno

import pytest

from support.device import Device, fail
from support.failure import assert_fails_well, assert_nothing_left
from support.mesh import culprits, endpoint_names, matrix, serve_on, start_ranks
from support.tool import run, run_ok

FEW = ("--connections", 3)


@pytest.mark.parametrize("arguments, figure, count, expected", [
    (["connect", *FEW], "connections_per_second", "completed", 3),
    (["connect", *FEW, "--qp", "none"], "connections_per_second", "completed", 3),
    (["check", *FEW, "--messages", 2], "elapsed_ns", "completed", 3),
], ids=["connect", "no-qps", "check"])
def test_each_benchmark_runs(arguments, figure, count, expected):
    root = start_ranks(3, "--benchmark", *arguments, "--pattern", "fan-out")[0].wait().expect(0)
    assert root.result["details"]["matrix"]["figure"] == figure
    assert [value > 0 for value in matrix(root.result).values()] == [True, True]
    assert root.metrics[count] == 2 * expected
    assert root.document["hosts"][0]["device"]["name"] == "rxe0"
    assert_nothing_left(root)


@pytest.mark.newest
@pytest.mark.full
def test_a_host_that_drops_roce_is_named(network):
    path = serve_on(1, 2, 3, 4)
    network.drop(host=3)
    outcome = run("mesh", "--hosts", path, *FEW, "--pattern", "ring", "--timeout", "4s")
    assert_fails_well(outcome, "host3 is broken", "4791", returncode=1)
    assert culprits(outcome.result, "broken", "lost") == [("broken", "host", "host3")]
    assert {pair for pair, figure in matrix(outcome.result).items() if figure} == {(0, 1), (3, 0)}


@pytest.mark.newest
@pytest.mark.full
def test_a_broken_link_is_named(network):
    path = serve_on(1, 2, 3, 4)
    network.drop("ip saddr 192.0.2.2 udp dport 4791", host=4)
    outcome = run("mesh", "--hosts", path, *FEW, "--pattern", "all-to-all", "--timeout", "5s")
    assert culprits(outcome.expect(1).result, "broken") == [("broken", "link", "host2", "host4")]


@pytest.mark.newest
@pytest.mark.full
def test_a_check_over_ipv6_names_the_slow_host(network):
    path = serve_on(1, 2, 3, 4, address="[2001:db8::{}]")
    network.netem("delay 500ms", host=2)
    outcome = run("mesh", "--hosts", path, "--benchmark", "check", "--connections", 1,
                  "--messages", 10, "--pattern", "ring", "--slow-factor", 3, "--timeout", "30s",
                  deadline=110).expect(1)
    assert culprits(outcome.result)[0] == ("slow", "host", "2001:db8::2"), str(outcome)
    assert outcome.result["details"]["endpoints"][1]["address"] == "2001:db8::2"


@pytest.mark.newest
@pytest.mark.full
def test_each_device_of_a_host_is_an_endpoint(network):
    network.change("""
        ip link add net1 mtu 4200 type veth peer name port2b mtu 4200 netns switch
        ip -n switch link set port2b master bridge0 up
        ip link set net1 up
        ip address add 192.0.2.102/24 dev net1
        ip route add 192.0.2.0/24 dev net1 table 102
        ip rule add from 192.0.2.102 table 102
        echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
        rdma link add b_host2 type rxe netdev net1""", host=2)
    path = serve_on(1, 2)
    outcome = run_ok("mesh", "--hosts", path, *FEW, "--pattern", "incast")
    assert sorted(endpoint_names(outcome.result)) == ["host1", "host2/b_host2:1", "host2/rxe1:1"]
    assert outcome.metrics["completed"] == 2 * 3
    assert "host1/rxe0:1" in outcome.result["counters"]  # Only the first namespace has counters.

    outcome = run_ok("mesh", "--hosts", path, *FEW, "--device", "rxe0,b_host2")
    assert [one["device"] for one in outcome.result["details"]["endpoints"]] == ["rxe0:1",
                                                                                 "b_host2:1"]


@pytest.mark.full
def test_repetitions_that_only_fail_come_to_an_end():
    device = Device(fail("rdma_resolve_addr", error=errno.ENETUNREACH, onwards=True))
    ranks = start_ranks(2, *FEW, "--repeat", 100_000, "--timeout", "5s", env=device.env)
    root = ranks[0].wait().expect(1)
    device.assert_fired()
    assert {result["status"] for result in root.results} == {"failed"}
    assert "the link is down" in root.output


@pytest.mark.iwarp
@pytest.mark.full
def test_a_mesh_on_iwarp():
    ranks = start_ranks(2, "--benchmark", "bandwidth", "--iterations", 20, "--wait", "event")
    root = ranks[0].wait().expect(0)
    assert [figure > 0 for figure in matrix(root.result).values()] == [True, True]
