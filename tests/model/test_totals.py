"""What several servers, ports or flows add up to."""

import pytest

from support.adapters import cable
from support.device import Device, flip
from support.mesh import start_mesh
from support.results import ports_of
from support.tool import Server, run, run_ok

VERIFIED = ("--size", "1K", "--iterations", 20, "--warmup", 0, "--verify", "--wait", "event")


@pytest.mark.parametrize("command", ["bandwidth", "latency"])
def test_every_server_is_counted(command):
    device = Device(flip(1, 7, role="client"), flip(30, 7, role="client"))
    peers = [Server(host=host).peer for host in (2, 3)]
    metrics = run(command, *peers, *VERIFIED, env=device.env).expect(1).metrics
    device.assert_fired()
    assert (metrics["server_corrupt"], metrics["server_verified"]) == (2, 40)


def test_every_port_is_counted(model):
    cable(model, hosts=[1], rails=range(3))
    device = Device(flip(5, 7))
    metrics = run("bandwidth", "--device", "all", *VERIFIED, env=device.env).expect(1).metrics
    assert (metrics["server_corrupt"], metrics["server_verified"]) == (3, 60)


def test_every_flow_of_a_mesh_is_counted():
    metrics = start_mesh("--benchmark", "bandwidth", *VERIFIED, "--slow-factor",
                         1000).wait().expect(0).metrics
    assert (metrics["server_corrupt"], metrics["server_verified"]) == (0, 120)
    assert metrics["bits_per_second"] == pytest.approx(8 * metrics["bytes_per_second"])


@pytest.mark.parametrize("command, pauses", [
    ("bandwidth", "--verify"), ("bandwidth", "--churn=mr"), ("latency", "--verify")])
def test_ports_that_pause_their_clocks_have_a_total(model, command, pauses):
    cable(model, hosts=[1], rails=range(2))
    for port in model.ports:
        port.delay_seconds = 0.005
    result = run_ok(command, "--device", "all", pauses, "--duration", "1s", "--size", "1K",
                    "--wait", "event").result
    rates = [port["messages_per_second"] for port in ports_of(result).values()]
    assert 0.4 * sum(rates) < result["metrics"]["messages_per_second"] < 1.001 * sum(rates)
