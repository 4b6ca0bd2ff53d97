"""mesh on RoCE rails that do not reach each other, beside a management network."""

import csv
import re

import pytest

from support.failure import assert_fails_well
from support.mesh import (all_pairs, assert_loss_costs_one_timeout, culprits, measured_pairs,
                          start_mesh)
from support.process import shell
from support.rails import leave_net0_to_management, plug
from support.tool import Server, run, run_ok

pytestmark = [pytest.mark.newest, pytest.mark.time_limit(300)]
FULL = pytest.mark.full
FEW = ("--iterations", 4, "--warmup", 1, "--wait", "event")
SUBNETS = {1: "198.51.100", 2: "203.0.113"}
HOSTS = (1, 2, 3)


def cable(network, has_addresses=True, switch_of=lambda host, rail: rail):
    leave_net0_to_management(network, HOSTS)
    for host in HOSTS:
        for rail, subnet in SUBNETS.items():
            plug(network, host, rail, f"{subnet}.{host}/24" if has_addresses else None,
                 switch_of(host, rail))


def pairs_of_rail(rail, hosts=HOSTS):
    return all_pairs([f"host{host}/rail{rail}_host{host}:1" for host in hosts])


@FULL
@pytest.mark.parametrize("has_addresses", [True, False],
                         ids=["subnets", "link-local"])
def test_all_rails_run_at_once(network, scratch, has_addresses):
    cable(network, has_addresses)
    outcome = start_mesh("--benchmark", "bandwidth", "--size", "4K", *FEW,
                         "--csv", scratch / "flows.csv").wait(200).expect(0)
    assert measured_pairs(outcome.result) == pairs_of_rail(1) | pairs_of_rail(2)
    assert (outcome.metrics["rounds"], outcome.metrics["flows"]) == (6, 12)
    assert culprits(outcome.result) == []
    with open(scratch / "flows.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["step"] == "flow"]
    assert len(rows) == 12 and len({row["flow.rail"] for row in rows}) == 2


@FULL
def test_a_port_in_another_subnet_s_switch_is_named_and_not_measured(network):
    cable(network, switch_of=lambda host, rail: 3 - rail if host == 3 else rail)
    outcome = start_mesh("--benchmark", "latency", *FEW, "--timeout", "6s").wait(200).expect(1)
    assert culprits(outcome.result) == [("miscabled", "host", "host3")], str(outcome)
    assert measured_pairs(outcome.result) == pairs_of_rail(1, (1, 2)) | pairs_of_rail(2, (1, 2))


@FULL
@pytest.mark.parametrize("command, hosts, culprit", [
    ("ip link set rail2 down", HOSTS, ("down", "rail", "203.0.113.0/24")),
    ("ip -4 address flush dev rail2", [3], ("broken", "endpoint", "host3/rail2_host3:1")),
    ("rdma link delete rail2_host3", [3], ("down", "host", "host3"))])
def test_a_port_that_carries_nothing_fails_the_mesh_until_it_is_left_out(network, command, hosts,
                                                                         culprit):
    cable(network)
    for host in hosts:
        shell(command, host=host)
    outcome = start_mesh("--benchmark", "latency", *FEW).wait(200).expect(1)
    assert culprits(outcome.result) == [culprit], str(outcome)
    advice = re.search(r"--device (\^\S+)", outcome.stderr)
    start_mesh("--benchmark", "latency", *FEW, "--device",
               advice[1] if advice else "rail1").wait(200).expect(0)


@FULL
def test_a_slow_rail_is_named_by_its_subnet(network):
    cable(network)
    for host in HOSTS:
        shell("tc qdisc add dev rail2 root netem delay 100ms", host=host)
    outcome = start_mesh("--benchmark", "latency", *FEW, "--slow-factor", 10).wait(280).expect(1)
    assert culprits(outcome.result) == [("slow", "rail", "203.0.113.0/24")], str(outcome)


@FULL
@pytest.mark.parametrize("match, named", [
    ("", []), ("ip daddr 192.0.2.3", [("broken", "host", "host3")])], ids=["all", "one host"])
def test_connections_that_vanish_in_mid_run_cost_one_timeout(network, match, named):
    assert_loss_costs_one_timeout(("--benchmark", "connect"),
                                  lambda: network.drop_between_hosts(match), named)


def two_ports_in_one_subnet(network, hosts):
    leave_net0_to_management(network, hosts)
    for host in hosts:
        for rail in 1, 2:
            plug(network, host, rail, f"198.51.100.{rail}{host}/24", switch=1)
            shell(f"sysctl -qw net.ipv4.conf.rail{rail}.arp_ignore=1", host=host)


@FULL
@pytest.mark.parametrize("pattern, flows", [("all-to-all", 24), ("ring", 6)])
def test_two_ports_of_a_host_that_drop_each_other_s_arp_are_not_paired(network, pattern, flows):
    two_ports_in_one_subnet(network, HOSTS)
    outcome = start_mesh("--benchmark", "latency", "--pattern", pattern, *FEW).wait(200).expect(0)
    assert (outcome.metrics["flows"], culprits(outcome.result)) == (flows, [])


@FULL
def test_a_pair_of_such_ports_is_told_why(network):
    two_ports_in_one_subnet(network, [1])
    outcome = run("latency", "--device", "rail1_host1", "--peer-device", "rail2_host1", *FEW)
    assert_fails_well(outcome, "accept_local=1", returncode=1)


@FULL
def test_a_pod_has_counters(network):
    """Outside the first namespace, sysfs has none."""
    outcome = run_ok("bandwidth", Server(host=2).peer, "--size", "4K", *FEW)
    assert "hw_counters" not in shell("ls /sys/class/infiniband/rxe1/ports/1", host=2)
    assert outcome.result["counters"]["server"]["rcvd_pkts"] >= 4


@FULL
def test_an_address_that_ends_in_64_zero_bits_is_no_empty_gid(network):
    leave_net0_to_management(network)
    for host in 1, 2:
        plug(network, host, 1, f"2001:db8:0:{host}::/48 nodad")
    hosts = run_ok("latency", Server(host=2).peer, *FEW).document["hosts"]
    assert [host["device"]["address"] for host in hosts] == ["2001:db8:0:1::", "2001:db8:0:2::"]
