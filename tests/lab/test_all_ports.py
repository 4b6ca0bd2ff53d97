"""--device all: several ports of one host looped back, and rails between two hosts."""

import signal
import time

import pytest

from support.process import shell, wait_until
from support.tool import Server, run, run_ok, start

pytestmark = pytest.mark.newest
BRIEF = ("--wait", "event", "--duration", "300ms", "--size", "4K", "--depth", 4)
LINKS = ("rail1", "rail2")


def add_port(link, host, subnet):
    shell(f"""ip link set {link} mtu 4200 up
        ip address add 198.51.100.{16 * subnet + host}/28 dev {link}
        rdma link add {link}_{host} type rxe netdev {link}""", host=host)
    wait_until(lambda: "ffff:c633" in shell(
        f"cat /sys/class/infiniband/{link}_{host}/ports/1/gids/[0-3]", host=host), "its GID")


def remove_ports(hosts):
    for link in LINKS:
        for host in hosts:
            shell(f"rdma link delete {link}_{host}", host=host)
        shell(f"ip link delete {link}")


@pytest.fixture
def three_ports():
    for subnet, link in enumerate(LINKS):
        shell(f"ip link add {link} type dummy")
        add_port(link, 1, subnet)
    yield
    remove_ports([1])


@pytest.fixture
def rails():
    """Two more ports on each of two hosts, cabled in pairs."""
    for subnet, link in enumerate(LINKS):
        shell(f"ip link add {link} type veth peer name {link} netns host2")
        for host in 1, 2:
            add_port(link, host, subnet)
    yield
    remove_ports([1, 2])


def ports_of(result):
    return {port["device"]: port for port in result["details"]["ports"]}


def statuses(result):
    return {name: port["status"] for name, port in ports_of(result).items()}


def test_every_port_is_looped_back_and_a_dead_one_ends_no_other(three_ports):
    outcome = run_ok("bandwidth", "--device", "all", *BRIEF, "--expect", "messages > 0")
    ports = ports_of(outcome.result)
    assert set(ports) == {"rxe0:1", "rail1_1:1", "rail2_1:1"}
    assert all(port["parameters"]["device"] == name == port["peer_device"]
               for name, port in ports.items())
    assert outcome.metrics["bytes"] == sum(port["metrics"]["bytes"] for port in ports.values())
    assert outcome.metrics["bytes_per_second"] == pytest.approx(
        outcome.metrics["bytes"] * 1e9 / outcome.result["elapsed_ns"])

    shell("ip link set rail1 down")
    wait_until(lambda: "DOWN" in shell("cat /sys/class/infiniband/rail1_1/ports/1/state"), "DOWN")
    outcome = run("check", "--device", "^rxe0", "--connections", 2).expect(1)
    assert statuses(outcome.result) == {"rail1_1:1": "failed", "rail2_1:1": "ok"}
    assert "rail1_1:1 failed" in outcome.stdout


@pytest.mark.full
def test_a_plan_covers_every_port_though_one_is_dead(three_ports, scratch):
    shell("ip link set rail1 down")
    (scratch / "plan.toml").write_text(
        "[defaults]\ndevice = 'all'\n[[run]]\nbenchmark = 'connect'\nconnections = 2\n"
        "[[run]]\nbenchmark = 'latency'\niterations = 20\nwait = 'event'\n")
    *connects, latency = run("run", scratch / "plan.toml").expect(1).results
    expected = {"rxe0:1": "ok", "rail1_1:1": "failed", "rail2_1:1": "ok"}
    assert {one["parameters"]["device"]: one["status"] for one in connects} == expected
    assert statuses(latency) == expected


@pytest.mark.full
def test_an_interruption_keeps_each_port_s_figures(three_ports):
    client = start("bandwidth", "--device", "all", *BRIEF, "--duration", "1m")
    time.sleep(6)
    client.signal(signal.SIGTERM)
    ports = ports_of(client.wait().expect(143).result).values()
    assert [(port["status"], port["messages"] > 0) for port in ports] == [("interrupted", True)] * 3
    assert client.children() == []


def test_each_rail_runs_against_its_like_and_the_slow_one_is_named(rails):
    shell("tc qdisc add dev rail2 root netem delay 50ms")
    outcome = run_ok("latency", Server(host=2).peer, "--device", "rail1_1,rail2_1",
                     "--wait", "event", "--iterations", 5, "--warmup", 1)
    assert {name: port["peer_device"] for name, port in ports_of(outcome.result).items()} == {
        "rail1_1:1": "rail1_2:1", "rail2_1:1": "rail2_2:1"}
    assert [(one["problem"], one["names"]) for one in outcome.result["details"]["culprits"]] == [
        ("slow", ["rail2_1:1"])]


@pytest.mark.full
def test_a_rail_that_reaches_nothing_is_named_and_fails_only_if_asked_for(rails):
    shell("tc qdisc add dev rail2 root netem loss 100%")
    server = Server(host=2)
    outcome = run_ok("bandwidth", server.peer, "--device", "all", *BRIEF)
    assert statuses(outcome.result) == {"rxe0:1": "ok", "rail1_1:1": "ok"}
    assert "rail2_1:1 was not measured" in outcome.stderr
    outcome = run("bandwidth", server.peer, "--device", "rail1_1,rail2_1", *BRIEF).expect(1)
    assert outcome.metrics["messages"] > 0 and "rail2_1:1 was not measured" in outcome.stderr
