"""Whom a mesh blames, when the fault has been planted in a port or its cable.

Sound ports have a delay or a rate too, which sets their figures in place of the host's load.
"""

import pytest

from support.adapters import cable
from support.mesh import all_pairs, culprits, measured_pairs, start_mesh

FULL = pytest.mark.full
LATENCY = ("--benchmark", "latency", "--iterations", 3, "--warmup", 1, "--wait", "event")
BANDWIDTH = ("--benchmark", "bandwidth", "--iterations", 8, "--warmup", 1, "--size", "4K",
             "--wait", "event")
SOUND_RATE = 8e6


def pairs_of_rails(hosts, rails=(0, 1)):
    return {pair for rail in rails
            for pair in all_pairs([f"host{host}/mlx5_{rail}:1" for host in hosts])}


def delay(model, is_slow):
    for port in model.ports:
        port.delay_seconds = 0.03 if is_slow(port) else 0.002


@pytest.fixture
def rails(model):
    cable(model, hosts=range(1, 5), rails=(0, 1))
    for port in model.ports:
        port.slow_down(SOUND_RATE)
    return model


@pytest.mark.parametrize("hosts, delayed", [
    pytest.param(4, [2, 4], id="2-of-4"), pytest.param(6, [1, 4, 5], id="3-of-6", marks=FULL)])
def test_half_of_the_hosts_are_named(model, hosts, delayed):
    delay(model, lambda port: port.host in delayed)
    outcome = start_mesh(*LATENCY, "--slow-factor", 2,
                         hosts=range(1, hosts + 1)).wait().expect(1)
    assert sorted(culprits(outcome.result)) == [("slow", "host", f"host{host}")
                                                for host in delayed], str(outcome)


def test_sound_rails_run_at_once_and_name_nobody(rails):
    outcome = start_mesh(*BANDWIDTH, "--slow-factor", 2).wait().expect(0)
    assert measured_pairs(outcome.result) == pairs_of_rails((1, 2, 3))
    assert (outcome.metrics["rounds"], outcome.metrics["flows"]) == (6, 12)
    assert culprits(outcome.result) == []


def test_swapped_cables_are_named(rails):
    first, second = rails.port(host=3, rail=0), rails.port(host=3, rail=1)
    first.name, second.name = second.name, first.name
    outcome = start_mesh(*BANDWIDTH, "--timeout", "3s").wait().expect(1)
    assert culprits(outcome.result) == [("miscabled", "host", "host3")], str(outcome)
    assert measured_pairs(outcome.result) >= pairs_of_rails((1, 2))
    assert "host3 is miscabled" in outcome.stdout.partition("Verdict")[2]


def test_a_port_that_is_down_is_named(rails):
    rails.port(host=2, rail=1).state = "DOWN"
    outcome = start_mesh(*BANDWIDTH).wait().expect(1)
    assert culprits(outcome.result) == [("down", "endpoint", "host2/mlx5_1:1")], str(outcome)
    assert outcome.metrics["flows"] == 8 and outcome.metrics["failed_flows"] == 0


@pytest.mark.parametrize("pattern, delayed, culprit", [
    pytest.param("pairs", (1, 2, 3, 4), ("slow", "rail", "mlx5_1:1"), id="rail", marks=FULL),
    pytest.param("pairs", (3,), ("slow", "endpoint", "host3/mlx5_1:1"), id="port", marks=FULL),
    pytest.param("screen", (3,), ("slow", "endpoint", "host3/mlx5_1:1"), id="screen")])
def test_a_long_cable_is_named(rails, pattern, delayed, culprit):
    delay(rails, lambda port: port.rail == 1 and port.host in delayed)
    outcome = start_mesh(*LATENCY, "--pattern", pattern, "--slow-factor", 4,
                         hosts=(1, 2, 3, 4)).wait().expect(1)
    assert culprits(outcome.result) == [culprit], str(outcome)


@pytest.mark.parametrize("operation, role", [("write", "client"), ("read", "server")])
def test_a_port_that_sends_slowly_is_blamed_where_it_sends(rails, operation, role):
    rails.port(host=2, rail=0).send_rate = SOUND_RATE / 8
    outcome = start_mesh(*BANDWIDTH, "--op", operation, "--slow-factor", 3,
                         hosts=(1, 2, 3, 4)).wait().expect(1)
    assert culprits(outcome.result) == [("slow", "endpoint", "host2/mlx5_0:1")], str(outcome)
    assert f"as a {role}, in which it sends the data" in " ".join(outcome.stdout.split())
