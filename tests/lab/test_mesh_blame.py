"""Whom a mesh blames, when the fault has been planted in the network."""

import pytest

from support.mesh import culprits, host_file
from support.tool import Server, free_port, run_ok

pytestmark = pytest.mark.newest


def run_mesh(hosts, *arguments):
    port = free_port()
    for host in range(1, hosts + 1):
        Server("--allow-mesh", "192.0.2.0/24", host=host, port=port)
    path = host_file(*(f"host{host}:{port}" for host in range(1, hosts + 1)))
    return run_ok("mesh", "--hosts", path, "--wait", "event", *arguments, deadline=280)


def shape(network, sender, receiver):
    """Holds what one host sends to one other to 2 Mb/s."""
    network.change(f"""
        tc qdisc add dev net0 root handle 1: prio bands 2 priomap {"0 " * 16}
        tc qdisc add dev net0 parent 1:2 netem rate 2mbit
        tc filter add dev net0 parent 1: protocol ip u32 match ip dst 192.0.2.{receiver} \\
            match ip dport 4791 0xffff flowid 1:2""", host=sender)


@pytest.mark.time_limit(300)
@pytest.mark.parametrize("hosts, delayed", [
    pytest.param(4, [2, 4], id="2-of-4"),
    pytest.param(6, [1, 4, 5], id="3-of-6", marks=pytest.mark.full)])
def test_half_of_the_hosts_are_named(network, hosts, delayed):
    for host in delayed:
        network.netem("delay 30ms", host=host)
    outcome = run_mesh(hosts, "--benchmark", "latency", "--iterations", 3, "--warmup", 1)
    assert sorted(culprits(outcome.result)) == [("slow", "host", f"host{host}")
                                                for host in delayed], str(outcome)


@pytest.mark.time_limit(300)
@pytest.mark.parametrize("arguments, link", [
    pytest.param(["--op", "read"], "from host2 to host3", id="read"),
    pytest.param(["--op", "write"], "from host2 to host3", id="write", marks=pytest.mark.full),
    pytest.param(["--bidirectional"], "between host2 and host3", id="both",
                 marks=pytest.mark.full)])
def test_blame_follows_the_data(network, arguments, link):
    shape(network, 2, 3)
    outcome = run_mesh(3, "--benchmark", "bandwidth", "--size", "16K", "--iterations", 4,
                       "--warmup", 1, "--slow-factor", 3, *arguments)
    assert culprits(outcome.result) == [("slow", "link", "host2", "host3")], str(outcome)
    assert f"the link {link} is slow" in outcome.stdout


@pytest.mark.full
@pytest.mark.time_limit(300)
def test_six_sound_hosts_on_one_cpu_name_nobody():
    outcome = run_mesh(6, "--benchmark", "bandwidth", "--size", "4K", "--iterations", 50)
    assert culprits(outcome.result) == [], str(outcome)
