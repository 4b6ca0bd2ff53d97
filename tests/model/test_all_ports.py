"""--device all: several ports of one host looped back, and rails between two hosts."""

import json
import os
import signal

import pytest

from support.adapters import cable
from support.device import Device, send_signal
from support.process import wait_until
from support.results import port_statuses, ports_of
from support.tool import Server, run, run_ok, start

BRIEF = ("--wait", "event", "--duration", "300ms", "--size", "4K", "--depth", 4)
PORTS = ["mlx5_0:1", "mlx5_1:1", "mlx5_2:1"]


@pytest.fixture(autouse=True)
def three_rails(model):
    cable(model, hosts=(1, 2), rails=range(3))


def test_every_port_is_looped_back_and_a_dead_one_ends_no_other(model):
    outcome = run_ok("bandwidth", "--device", "all", *BRIEF, "--expect", "messages > 0")
    ports = ports_of(outcome.result)
    assert sorted(ports) == PORTS
    assert all(port["parameters"]["device"] == name == port["peer_device"]
               for name, port in ports.items())
    assert outcome.metrics["bytes"] == sum(port["metrics"]["bytes"] for port in ports.values())
    assert outcome.metrics["bytes_per_second"] == pytest.approx(
        outcome.metrics["bytes"] * 1e9 / outcome.result["elapsed_ns"])

    model.port(rail=1).state = "DOWN"
    outcome = run("bandwidth", "--device", "all", *BRIEF).expect(1)
    assert port_statuses(outcome.result) == dict(zip(PORTS, ("ok", "failed", "ok")))
    assert "mlx5_1:1 failed" in outcome.stdout


def test_an_interruption_keeps_each_port_s_figures():
    client = start("bandwidth", "--device", "all", *BRIEF, "--duration", "1m",
                   "--interval", "100ms", "--live", "-")

    def ports_with_traffic():
        lines = map(json.loads, client.stdout.split("\n")[:-1])
        return sorted({line["device"] for line in lines if line["messages"]})

    wait_until(lambda: ports_with_traffic() == PORTS, "traffic on every port")
    client.signal(signal.SIGTERM)
    ports = ports_of(client.wait().expect(143).result).values()
    assert [(port["status"], port["messages"] > 0) for port in ports] == [("interrupted", True)] * 3
    assert client.children() == []


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL], ids=lambda one: one.name)
def test_a_port_s_process_that_stops_or_dies_ends_no_other(number):
    client = start("bandwidth", Server(host=2).peer, "--device", "all", *BRIEF, "--rate", 50,
                   "--duration", "3s", "--interval", "100ms", "--live", "-", "--timeout", "2s")
    client.wait_for_output("messages")
    os.kill(max(client.children()), number)
    outcome = client.wait().expect(1)
    assert sorted(port_statuses(outcome.result).values()) == ["failed", "ok", "ok"]
    assert "the process for mlx5_" in outcome.stderr
    assert client.children() == []


def test_processes_that_stop_while_they_set_up_are_given_up():
    device = Device(send_signal("ibv_reg_mr", signal.SIGSTOP, role="server"))
    outcome = run("bandwidth", Server(host=2).peer, "--device", "all", *BRIEF, "--timeout", "2s",
                  env=device.env).expect(1)
    device.assert_fired()
    assert port_statuses(outcome.result) == dict.fromkeys(PORTS, "failed")


def test_each_rail_runs_against_its_like_and_the_slow_one_is_named(model):
    model.port(host=1, rail=1).delay_seconds = 0.005
    model.port(host=1, rail=2).delay_seconds = 0.05
    outcome = run("latency", Server(host=2).peer, "--device", "mlx5_1,mlx5_2",
                  "--wait", "event", "--iterations", 5, "--warmup", 1).expect(1)
    assert {name: port["peer_device"] for name, port in ports_of(outcome.result).items()} == {
        name: name for name in PORTS[1:]}
    assert [(one["problem"], one["names"]) for one in outcome.result["details"]["culprits"]] == [
        ("slow", ["mlx5_2:1"])]


@pytest.mark.full
def test_a_rail_that_reaches_nothing_fails_unless_it_is_left_out(model):
    model.port(host=1, rail=2).is_dead = True
    server = Server(host=2)
    outcome = run("bandwidth", server.peer, "--device", "all", *BRIEF).expect(1)
    assert port_statuses(outcome.result) == dict.fromkeys(PORTS[:2], "ok")
    assert "mlx5_2:1 was not measured" in outcome.stderr and "--device ^mlx5_2:1" in outcome.stderr
    run_ok("bandwidth", server.peer, "--device", "^mlx5_2:1", *BRIEF)
