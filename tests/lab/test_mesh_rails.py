"""mesh on hosts with a management network, and rails that do not reach each other."""

import csv

import pytest

from support.failure import assert_fails_well
from support.mesh import culprits, endpoint_names, host_file, matrix, wait_for_flow
from support.process import shell, wait_until
from support.rails import leave_net0_to_management, plug
from support.tool import Server, free_port, start

pytestmark = [pytest.mark.newest, pytest.mark.time_limit(300)]
FULL = pytest.mark.full
BANDWIDTH = ("--benchmark", "bandwidth", "--iterations", 4, "--warmup", 1, "--size", "4K",
             "--wait", "event")
SUBNETS = {1: "198.51.100", 2: "203.0.113"}


def cable(network, hosts=(1, 2, 3), has_addresses=True, switch_of=lambda host, rail: rail):
    leave_net0_to_management(network, hosts)
    for host in hosts:
        for rail, subnet in SUBNETS.items():
            plug(network, host, rail, f"{subnet}.{host}/24" if has_addresses else None,
                 switch_of(host, rail))


def start_mesh(*arguments, hosts=(1, 2, 3)):
    port = free_port()
    servers = [Server("--allow-mesh", "any", host=host, port=port) for host in hosts]
    root = start("mesh", "--hosts", host_file(*(f"host{host}:{port}" for host in hosts)),
                 *arguments)
    root.servers = servers
    return root


def measured_pairs(result):
    names = endpoint_names(result)
    return {(names[client], names[server])
            for (client, server), figure in matrix(result).items() if figure}


def pairs_of_rail(rail, hosts=(1, 2, 3)):
    names = [f"host{host}/rail{rail}_host{host}:1" for host in hosts]
    return {(one, other) for one in names for other in names if one != other}


@pytest.mark.parametrize("has_addresses", [True, pytest.param(False, marks=FULL)],
                         ids=["subnets", "link-local"])
def test_all_rails_run_at_once(network, scratch, has_addresses):
    cable(network, has_addresses=has_addresses)
    outcome = start_mesh(*BANDWIDTH, "--csv", scratch / "flows.csv").wait(200).expect(0)
    assert measured_pairs(outcome.result) == pairs_of_rail(1) | pairs_of_rail(2)
    assert (outcome.metrics["rounds"], outcome.metrics["flows"]) == (6, 12)
    assert culprits(outcome.result) == []
    with open(scratch / "flows.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["step"] == "flow"]
    assert len(rows) == 12 and len({row["flow.rail"] for row in rows}) == 2


def test_swapped_cables_are_named(network):
    cable(network, switch_of=lambda host, rail: 3 - rail if host == 3 else rail)
    outcome = start_mesh(*BANDWIDTH, "--timeout", "6s").wait(200).expect(1)
    assert culprits(outcome.result) == [("miscabled", "host", "host3")], str(outcome)
    assert measured_pairs(outcome.result) == pairs_of_rail(1, (1, 2)) | pairs_of_rail(2, (1, 2))
    assert "host3 is miscabled" in outcome.stdout.partition("Verdict")[2]


@FULL
def test_a_port_that_is_down_is_named(network):
    cable(network)
    shell("ip -n switch link set rail2-2 down")
    wait_until(lambda: "DOWN" in shell("rdma link show rail2_host2/1", host=2), "the port")
    outcome = start_mesh(*BANDWIDTH).wait(200).expect(1)
    assert culprits(outcome.result) == [("down", "endpoint", "host2/rail2_host2:1")], str(outcome)
    assert outcome.metrics["flows"] == 8 and outcome.metrics["failed_flows"] == 0


@FULL
@pytest.mark.parametrize("pattern, delayed, culprit", [
    ("pairs", (1, 2, 3, 4), ("slow", "rail", "203.0.113.0/24")),
    ("pairs", (3,), ("slow", "endpoint", "host3/rail2_host3:1")),
    ("screen", (3,), ("slow", "endpoint", "host3/rail2_host3:1"))],
    ids=["rail", "port", "screen"])
def test_what_is_slow_is_named(network, pattern, delayed, culprit):
    hosts = (1, 2, 3, 4)
    cable(network, hosts)
    for host in delayed:
        shell("tc qdisc add dev rail2 root netem delay 100ms", host=host)
    outcome = start_mesh("--benchmark", "latency", "--iterations", 3, "--warmup", 1, "--wait",
                         "event", "--pattern", pattern, "--slow-factor", 10, hosts=hosts).wait(280)
    outcome.expect(0)
    assert culprits(outcome.result) == [culprit], str(outcome)


@pytest.mark.parametrize("arguments", [
    ("--benchmark", "bandwidth", "--size", "1K", "--wait", "event"),
    pytest.param(("--benchmark", "latency", "--wait", "event"), marks=FULL),
    pytest.param(("--benchmark", "connect"), marks=FULL)], ids=lambda arguments: arguments[1])
@pytest.mark.parametrize("match, named", [
    ("", []), pytest.param("ip daddr 192.0.2.3", [("broken", "host", "host3")], marks=FULL)],
    ids=["all", "one host"])
def test_packets_that_vanish_in_mid_run_cost_one_timeout(network, arguments, match, named):
    hosts = (1, 2, 3, 4)
    mesh = start_mesh(*arguments, "--rate", 5, "--duration", "1s", "--timeout", "2s", hosts=hosts)
    wait_for_flow(mesh.servers[0])
    network.drop_between_hosts(match)
    mesh.mark_fault()
    outcome = mesh.wait()
    if named:  # The others go on, which takes its own time.
        errors = outcome.expect(1).result["errors"]
        assert sum(error["count"] for error in errors if error["call"]) == 1, str(outcome)
    else:
        assert_fails_well(outcome, "4791", returncode=1)
    assert outcome.metrics["flows"] == 12
    assert culprits(outcome.result, "broken", "lost") == named, str(outcome)


@FULL
def test_packets_that_never_pass_cost_no_timeout_for_each_pair(network):
    hosts = range(1, 7)
    network.drop(host=3)
    outcome = start_mesh(*BANDWIDTH, "--timeout", "20s", hosts=hosts).wait(200).expect(1)
    assert culprits(outcome.result) == [("broken", "host", "host3")], str(outcome)
    assert (outcome.metrics["flows"], outcome.metrics["failed_flows"]) == (30, 10)
    assert outcome.stderr.count("no probe passed") == 1 and outcome.seconds < 40
