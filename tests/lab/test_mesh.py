"""mesh over Soft-RoCE: between separate hosts, and under Open MPI."""

import errno
import re
import signal

import pytest

from support.device import Device, fail
from support.failure import assert_fails_well, assert_nothing_left, rdma_objects
from support.mesh import culprits, endpoint_names, host_file, matrix, start_ranks
from support.paths import RDMASCOPE
from support.process import Process, scratch_directory, wait_until
from support.tool import Server, free_port, run, run_ok

ALLOW = ("--allow-mesh", "192.0.2.0/24,2001:db8::/64")
FEW = ("--connections", 3)


def mpirun(hosts, *arguments):
    """Starts on host 1, with a rank on each of `hosts`."""
    path = scratch_directory() / "result.json"
    return Process("mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none",
                   "--mca", "plm_rsh_agent", "lab-ssh", "--mca", "plm_rsh_no_tree_spawn", 1,
                   "--host", ",".join(f"host{host}" for host in hosts), "-n", len(hosts),
                   RDMASCOPE, "mesh", *arguments, "--json", path, json=path)


def serve_on(*hosts, address="host{}"):
    """A host file, with a server running behind each of its lines."""
    port = free_port()
    for host in hosts:
        Server(*ALLOW, host=host, port=port)
    return host_file(*(f"{address.format(host)}:{port}" for host in hosts))


@pytest.mark.parametrize("arguments, figure, count, expected", [
    (["connect", *FEW], "connections_per_second", "completed", 3),
    (["connect", *FEW, "--qp", "none"], "connections_per_second", "completed", 3),
    (["latency", "--iterations", 20, "--wait", "event"], "round_trip_p50_ns", None, 20),
    (["bandwidth", "--iterations", 20, "--size", "1K", "--wait", "event"], "bytes_per_second",
     "bytes", 20 * 1024),
    (["check", *FEW, "--messages", 2], "elapsed_ns", "completed", 3),
], ids=["connect", "no-qps", "latency", "bandwidth", "check"])
def test_each_benchmark_runs(arguments, figure, count, expected):
    root = start_ranks(3, "--benchmark", *arguments, "--pattern", "fan-out")[0].wait().expect(0)
    assert root.result["details"]["matrix"]["figure"] == figure
    assert [value > 0 for value in matrix(root.result).values()] == [True, True]
    assert (root.metrics[count] if count else root.step("round_trip")["count"]) == 2 * expected
    assert root.document["hosts"][0]["device"]["name"] == "rxe0"
    assert_nothing_left(root)


def test_no_rank_has_the_device():
    outcome = start_ranks(2, *FEW, "--device", "absent0")[0].wait()
    assert_fails_well(outcome, "rank 0 on host1, rank 1 on host1: .*absent0", returncode=3)


@pytest.mark.newest
@pytest.mark.time_limit(300)
@pytest.mark.parametrize("hosts, rounds", [
    pytest.param([2, 2, 2, 3, 4, 4, 4, 4], 1, id="three-hosts"),
    pytest.param([2, 4, 5, 3, 6, 7, 8, 1], 2, id="eight-hosts")])
@pytest.mark.full
def test_eight_ranks_of_open_mpi_name_the_slow_host(network, hosts, rounds):
    network.netem("delay 600ms", host=3)
    # Rank 0 is not on mpirun's host, so only PMIx can say where the root is.
    outcome = mpirun(hosts, *FEW, "--window", 1, "--rounds", rounds, "--slow-factor", 3,
                     "--timeout", "40s").wait(280).expect(0)
    assert sorted(one["host"] for one in outcome.result["details"]["endpoints"]) == sorted(
        f"host{host}" for host in hosts)
    assert culprits(outcome.result)[:1] == [("slow", "host", "host3")], str(outcome)
    assert re.search(r"host3 \(rank \d\) is slow", outcome.stdout)
    assert outcome.metrics["completed"] == rounds * 4 * 3


@pytest.mark.newest
@pytest.mark.full
@pytest.mark.time_limit(300)
def test_a_rank_killed_under_open_mpi_is_named():
    job = mpirun([1, 2, 3], "--rate", 10, "--duration", "100s", "--pattern", "ring",
                 "--timeout", "30s")
    wait_until(lambda: rdma_objects().get("cm_id", 0) >= 6, "the flows", 120)
    Process("sh", "-c", "for pid in $(ip netns pids host3); do"
            " grep -qx rdmascope /proc/$pid/comm && kill -KILL $pid; done; true").wait()
    outcome = job.wait()
    assert outcome.returncode != 0
    assert culprits(outcome.result, "lost") == [("lost", "host", "rank 2 on host3")], str(outcome)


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
@pytest.mark.parametrize("arguments", [
    ["latency", "--iterations", 3, "--wait", "event"],
    ["bandwidth", "--iterations", 3, "--depth", 1, "--size", "1K", "--wait", "event"],
    ["check", "--connections", 1, "--messages", 10],
], ids=lambda arguments: arguments[0])
def test_traffic_over_ipv6_names_the_slow_host(network, arguments):
    path = serve_on(1, 2, 3, 4, address="[2001:db8::{}]")
    network.netem("delay 500ms", host=2)
    outcome = run_ok("mesh", "--hosts", path, "--benchmark", *arguments, "--pattern", "ring",
                     "--slow-factor", 3, "--timeout", "30s", deadline=110)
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
def test_interrupting_leaves_no_rdma_object():
    ranks = start_ranks(2, "--benchmark", "bandwidth", "--duration", "100s", "--wait", "event")
    wait_until(lambda: rdma_objects().get("qp", 0) >= 2, "the flow")
    ranks[0].signal(signal.SIGTERM)
    outcome = ranks[0].wait().expect(143)
    assert outcome.result["status"] == "interrupted"
    assert_nothing_left(outcome)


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
