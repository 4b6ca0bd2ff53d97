"""Whom a mesh blames, when the fault has been planted in the network."""

import pytest

from support.mesh import culprits, serve_on
from support.tool import run

pytestmark = [pytest.mark.newest, pytest.mark.full]


def run_mesh(hosts, *arguments):
    path = serve_on(*range(1, hosts + 1))
    return run("mesh", "--hosts", path, "--wait", "event", *arguments, deadline=280)


def shape(network, sender, receiver):
    """Holds what one host sends to one other to 2 Mb/s."""
    network.change(f"""
        tc qdisc add dev net0 root handle 1: prio bands 2 priomap {"0 " * 16}
        tc qdisc add dev net0 parent 1:2 netem rate 2mbit
        tc filter add dev net0 parent 1: protocol ip u32 match ip dst 192.0.2.{receiver} \\
            match ip dport 4791 0xffff flowid 1:2""", host=sender)


@pytest.mark.time_limit(300)
@pytest.mark.parametrize("arguments, link", [
    ("--op=read", "from host2 to host3"), ("--op=write", "from host2 to host3"),
    ("--bidirectional", "between host2 and host3")])
def test_blame_follows_the_data(network, arguments, link):
    shape(network, 2, 3)
    outcome = run_mesh(3, "--benchmark", "bandwidth", "--size", "16K", "--iterations", 4,
                       "--warmup", 1, "--slow-factor", 3, arguments).expect(1)
    assert culprits(outcome.result) == [("slow", "link", "host2", "host3")], str(outcome)
    assert f"the link {link} is slow" in outcome.stdout


@pytest.mark.time_limit(300)
def test_six_sound_hosts_on_one_cpu_name_nobody():
    outcome = run_mesh(6, "--benchmark", "bandwidth", "--size", "4K", "--iterations", 50,
                       "--slow-factor", 2)
    assert culprits(outcome.result) == [] and outcome.returncode in (0, 125), str(outcome)
