"""A device that is removed, or a link that goes down, while a run uses it."""

import re

import pytest

from support.device import Device, delay
from support.failure import assert_fails_well, rdma_objects
from support.mesh import culprits, start_mesh
from support.process import Process, shell, wait_until
from support.tool import Server, start

FULL = pytest.mark.full
TRAFFIC = "--size 8 --duration 1m --warmup 0 --wait event"
RUNS = {
    "bandwidth-cm": f"bandwidth {TRAFFIC} --join cm",
    "bandwidth": f"bandwidth {TRAFFIC} --op send",
    "latency-cm": f"latency {TRAFFIC} --join cm",
    "latency": f"latency {TRAFFIC}",
    "check": "check --size 8 --messages 10000000",
    "connect": "connect --rate 20 --duration 1m --hold 200ms --warmup 0",
    "startup-cm": "startup --process warm --join cm --iterations 100000",
    "startup": "startup --process fresh --join manual --iterations 100000",
    "resource": "resource qp --iterations 1000000",
    "resource-crash": "resource qp --count 2 --iterations 1000000 --destroy crash",
}
WRONG_SUSPECTS = r"firewall|4791|driver or the firmware|call to its device|peer dropped"


def cases(*always, but=()):
    return [pytest.param(name, marks=() if name in always else FULL)
            for name in RUNS if not name.startswith(but)]


def at_either_end(*always, but=()):
    """The runs take turns at having their fault on the server's host and on the client's."""
    return [pytest.param(*case.values, 2 - index % 2, marks=case.marks)
            for index, case in enumerate(cases(*always, but=but))]


def packets_of(host):
    with open(f"/sys/class/infiniband/rxe{host - 1}/ports/1/hw_counters/rcvd_pkts") as counter:
        return int(counter.read())


def start_measuring(name, *more):
    """Starts a long run, and waits until it has something to keep."""
    before = packets_of(1)
    client = start(*RUNS[name].split(), *more, "--timeout", "3s")
    if name.startswith("resource"):
        wait_until(lambda: rdma_objects().get("qp"), "queue pairs")
    else:
        enough = 4 if name == "startup" else 40
        wait_until(lambda: packets_of(1) > before + enough or not client.running, "traffic", 60)
    assert client.running, client.output
    return client


def assert_names_only(outcome, symptom):
    met = [error for error in outcome.result["errors"]
           if error["message"] != "did not start a connection"]
    assert {error.get("symptom") for error in met} == {symptom}, str(outcome)
    assert not re.search(WRONG_SUSPECTS, outcome.output), str(outcome)


def assert_keeps_its_results(outcome):
    kept = [outcome.metrics.get("messages"), outcome.metrics.get("completed"),
            *(step["count"] for step in outcome.result["steps"])]
    assert any(kept), str(outcome)


def remove_device(network, client, host):
    network.change("true", host=host)
    client.mark_fault()
    # On some kernels this waits for the run to let go.
    removal = Process("rdma", "link", "delete", f"rxe{host - 1}", host=host)
    outcome = client.wait()
    removal.wait().expect(0)
    assert_fails_well(outcome, "the device was removed", f"rxe{host - 1} was deleted", returncode=1)
    assert_names_only(outcome, "device_removed")
    return outcome


@pytest.mark.parametrize("name", cases("bandwidth-cm", "startup-cm"))
def test_a_removed_device_is_named_once(network, name):
    outcome = remove_device(network, start_measuring(name), host=1)
    assert len(outcome.result["errors"]) == 1
    if name != "resource-crash":  # Its first child may not have reported yet.
        assert_keeps_its_results(outcome)


@pytest.mark.newest
@pytest.mark.parametrize("name, host", at_either_end("bandwidth-cm", but="resource"))
def test_the_end_that_lost_its_device_is_named(network, name, host):
    server, side = Server(host=2), "client" if host == 1 else "server"
    outcome = remove_device(network, start_measuring(name, server.peer), host)
    assert [(error["side"], error["host"]) for error in outcome.result["errors"]] == [
        (side, f"host{host}")]
    assert_keeps_its_results(outcome)
    server.assert_serves()


@FULL
@pytest.mark.newest
def test_neither_a_new_name_nor_another_devices_removal_ends_a_run(network):
    network.change("ip link add net1 up type dummy; rdma link add other0 type rxe netdev net1")
    before = packets_of(1)
    client = start("latency", "--device", "rxe0", "--duration", "4s", "--wait", "event")
    wait_until(lambda: packets_of(1) > before + 40, "traffic")
    shell("rdma link delete other0; rdma dev set rxe0 name renamed0")
    assert client.running
    client.wait().expect(0)


def add_management_network(network):
    """Gives the server's address on it."""
    network.change("ip link add mgmt0 up type veth peer name mgmt0 netns host2;"
                   "ip address add 203.0.113.1/24 dev mgmt0")
    network.change("ip link set mgmt0 up; ip address add 203.0.113.2/24 dev mgmt0", host=2)
    return "203.0.113.2"


def start_over_management(network, name, *more, server_env=None):
    address = add_management_network(network)
    # A packet that waits for ARP holds its QP, and so the exit of its process, for up to 5 s.
    for host, other in ((1, 2), (2, 1)):
        network.change(f"ip neighbour replace 192.0.2.{other} lladdr 02:00:00:00:00:0{other}"
                       " dev net0 nud permanent", host=host)
    server = Server("--device", "rxe1", "--allow-mesh", "any", host=2, env=server_env)
    return start_measuring(name, f"{address}:{server.port}", "--device", "rxe0", *more)


@pytest.mark.newest
@pytest.mark.parametrize("name, host", at_either_end("latency-cm", but=("resource", "connect")))
def test_a_link_that_goes_down_is_named_with_its_host(network, name, host):
    client = start_over_management(network, name)
    shell(f"ip -n switch link set port{host} down")
    client.mark_fault()
    outcome = client.wait()
    assert_fails_well(outcome, rf"link of rxe{host - 1}:1 \(net0\) on host{host} went down",
                      returncode=1, rdma=False)
    assert_names_only(outcome, "link_down")


@FULL
@pytest.mark.newest
def test_a_server_names_its_link_before_it_frees_its_qps(network):
    device = Device(delay("ibv_destroy_qp", 2.5, onwards=True))
    client = start_over_management(network, "bandwidth", server_env=device.env)
    shell("ip -n switch link set port2 down")
    outcome = client.wait().expect(1)
    assert "link of rxe1:1 (net0) on host2 went down" in outcome.stderr
    assert_names_only(outcome, "link_down")
    assert "server" not in outcome.result["counters"], "the server's report was to come too late"


@FULL
@pytest.mark.newest
def test_a_qp_that_waits_for_arp_is_no_stuck_driver(network):
    address = add_management_network(network)
    peer = f"{address}:{Server('--device', 'rxe1', host=2).port}"
    before = packets_of(1)
    client = start(*RUNS["latency"].split(), peer, "--timeout", "1s")
    wait_until(lambda: packets_of(1) > before + 40 or not client.running, "traffic", 60)
    network.change("ip link set net0 arp off", host=2)
    shell("ip neighbour flush dev net0")
    outcome = client.wait().expect(1)
    assert "a call to the device did not finish" not in outcome.output
    assert_keeps_its_results(outcome)


@FULL
@pytest.mark.newest
def test_connect_names_the_servers_link(network):
    client = start_over_management(network, "connect")
    shell("ip -n switch link set port2 down")
    outcome = client.wait().expect(1)
    assert "link of rxe1:1 (net0) on host2 went down" in outcome.stderr
    assert_names_only(outcome, "link_down")


@FULL
@pytest.mark.newest
@pytest.mark.parametrize("host, symptom", [(1, "link_down"), (2, "host_unreachable")])
@pytest.mark.parametrize("name", ["bandwidth-cm", "latency", "connect", "startup-cm"])
def test_an_outage_that_takes_the_control_connection_too(network, name, host, symptom):
    client = start_measuring(name, Server(host=2).peer)
    network.change("ip link set net0 down", host=host)
    client.mark_fault()
    outcome = client.wait()
    assert_fails_well(outcome, "link.* down", returncode=1, rdma=False)
    assert_names_only(outcome, symptom)


@FULL
@pytest.mark.newest
def test_an_outage_between_switches_is_not_blamed_on_a_firewall(network):
    client = start_over_management(network, "bandwidth")
    shell("ip -n switch link set port2 nomaster")
    client.mark_fault()
    outcome = client.wait()
    assert_fails_well(outcome, "passed at first", "a link between the hosts", returncode=1)
    assert_names_only(outcome, "no_answer")


@FULL
@pytest.mark.newest
def test_a_run_that_outlasts_an_outage_fails_and_keeps_its_figures(network):
    address = add_management_network(network)
    server = Server("--device", "rxe1", "--allow-mesh", "any", host=2)
    before = packets_of(1)
    # READs, since Soft-RoCE ends a QP that posts while its own link is down.
    client = start("latency", f"{address}:{server.port}", "--device", "rxe0", "--duration", "4s",
                   "--op", "read", "--wait", "event", "--timeout", "20s")
    wait_until(lambda: packets_of(1) > before + 40, "traffic")
    shell("ip -n switch link set port2 down; ip -n switch link set port2 up")
    outcome = client.wait().expect(1)
    assert outcome.result["counters"]["server"]["carrier_down_count"] == 1
    assert "came up again" in outcome.stderr and outcome.result["elapsed_ns"] >= 4e9


@FULL
@pytest.mark.newest
def test_a_mesh_names_a_port_whose_link_flapped(network):
    before = packets_of(1)
    root = start_mesh("--benchmark", "latency", "--duration", "4s", "--wait", "event", "--timeout",
                      "20s", "--pattern", "ring", hosts=(1, 2))
    wait_until(lambda: packets_of(1) > before + 200, "traffic")
    shell("ip -n switch link set port2 down; ip -n switch link set port2 up")
    assert culprits(root.wait().expect(1).result) == [("down", "endpoint", "host2/rxe1:1")]
