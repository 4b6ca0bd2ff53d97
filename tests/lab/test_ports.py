"""Choosing ports on hosts with a management network and rails."""

import re

import pytest

from support.failure import assert_fails_well
from support.mesh import host_file
from support.process import shell
from support.rails import leave_net0_to_management, plug
from support.tool import Server, free_port, run, run_ok, start

FEW = ("--iterations", 5, "--wait", "event")
TWO_ENDED = [("bandwidth", *FEW), ("latency", *FEW, "--qp-type", "ud"),
             ("connect", "--connections", 2), ("check", "--connections", 1),
             ("startup", "--iterations", 1, "--process", "fresh", "--join", "manual"), ("doctor",)]
FULL = pytest.mark.full
HOSTS = pytest.mark.newest


def ports_used(outcome):
    parameters = outcome.results[-1]["parameters"]
    names = [host["device"]["name"] for host in outcome.document["hosts"]]
    assert [parameters["device"], parameters["peer_device"]] == [f"{name}:1" for name in names]
    return names


@HOSTS
@pytest.mark.parametrize("commands", [TWO_ENDED[:1], pytest.param(TWO_ENDED[1:], marks=FULL)],
                         ids=["bandwidth", "the others"])
def test_a_name_on_the_management_network(network, commands):
    leave_net0_to_management(network)
    # The ports with the same name and subnet are on different switches.
    plug(network, 1, 1, "198.51.100.1/24")
    plug(network, 2, 1, "198.51.100.2/24", switch=9)
    for host in 1, 2:
        plug(network, host, 2, f"203.0.113.{host}/24")
    server = Server(host=2)
    for benchmark, *flags in commands:
        outcome = run_ok(benchmark, f"host2:{server.port}", *flags)
        assert ports_used(outcome) == ["rail2_host1", "rail2_host2"]
        assert outcome.document["hosts"][0]["other_ports"] == ["rail1_host1:1"]


@HOSTS
@FULL
def test_a_faster_port_wins_over_the_one_that_was_dialled(network):
    for host in 1, 2:
        plug(network, host, 1, f"198.51.100.{host}/24")
    faster = ["unshare", "--mount", "sh", "-ec", """speed=$(mktemp); echo 400000 >$speed
              mount --bind $speed /sys/class/net/rail1/speed; exec "$@" """, "sh"]
    server = Server(host=2, prefix=faster)
    outcome = run_ok("bandwidth", server.peer, *FEW, prefix=faster)
    assert ports_used(outcome) == ["rail1_host1", "rail1_host2"]
    assert outcome.document["hosts"][0]["device"]["link_bits_per_second"] == 400e9
    assert ports_used(run_ok("bandwidth", server.peer, *FEW, "--peer-device", "^rail1",
                             prefix=faster)) == ["rxe0", "rxe1"]

    shell("ip -n switch link set rail1-2 nomaster")
    outcome = run("bandwidth", server.peer, *FEW, prefix=faster).expect(1)
    assert "no probe passed between the fastest ports" in outcome.stderr
    assert "--device rxe0:1 takes a slower one" in outcome.stderr
    assert ports_used(run_ok("bandwidth", server.peer, *FEW, "--device", "rxe0:1",
                             prefix=faster)) == ["rxe0", "rxe1"]


@HOSTS
@FULL
def test_routes_that_only_a_source_rule_finds(network):
    for host in 1, 2:
        plug(network, host, 1, f"198.51.100.{host}/32")
        network.change(f"""ip route add 198.51.100.0/24 dev rail1 table 101
            ip rule add from 198.51.100.{host} table 101
            ip route add default via 192.0.2.{3 - host}""", host=host)
    try:
        peer = f"198.51.100.2:{Server(host=2).port}"
        for benchmark, *flags in TWO_ENDED[0], TWO_ENDED[2]:
            for named in [], ["--device", "rail1_host1"]:
                outcome = run_ok(benchmark, peer, *flags, *named)
                assert ports_used(outcome) == ["rail1_host1", "rail1_host2"]
        # The dialled port also wins when the management port answers its probe first.
        network.change("tc qdisc add dev rail1 root netem delay 100ms", host=2)
        assert ports_used(run_ok("latency", peer, *FEW, "--warmup", 0)) == [
            "rail1_host1", "rail1_host2"]
    finally:
        for host in 1, 2:
            shell("ip rule delete table 101", host=host)


@HOSTS
@FULL
def test_ports_with_only_link_local_addresses(network):
    leave_net0_to_management(network)
    for host in 1, 2:
        plug(network, host, 1)
    server = Server(host=2)
    for benchmark, *flags in TWO_ENDED[:4]:
        assert ports_used(run_ok(benchmark, server.peer, *flags)) == ["rail1_host1", "rail1_host2"]
    mesh = ("mesh", "--ranks", 2, "--root", f"host1:{free_port()}", "--benchmark", "latency", *FEW)
    start(*mesh, "--rank", 1, host=2, json=False)
    metrics = run_ok(*mesh, "--rank", 0).metrics
    assert (metrics["flows"], metrics["failed_flows"]) == (2, 0)


@HOSTS
@FULL
@pytest.mark.parametrize("arguments", [
    ("latency", "{peer}"), ("latency", "{peer}", "--device", "all"),
    ("mesh", "--hosts", "{hosts}", "--benchmark", "latency")], ids=["one", "all", "mesh"])
def test_a_short_timeout_does_not_make_a_new_neighbour_unreachable(network, arguments):
    leave_net0_to_management(network)
    port = free_port()
    for host in 1, 2:
        plug(network, host, 1, f"198.51.100.{host}/24")
        # The kernel asks again after a second.
        network.change("""nft 'table arp slow { chain in { type filter hook input priority 0;
            iifname rail1 arp operation request numgen inc mod 1000 == 0 drop; }; }'""", host=host)
        Server(*(["--allow-mesh", "any"] if "mesh" in arguments else []), host=host, port=port)
    names = {"peer": f"host2:{port}", "hosts": host_file(f"host1:{port}", f"host2:{port}")}
    run_ok(*(word.format(**names) for word in arguments), *FEW, "--timeout", "1s")


@HOSTS
@FULL
def test_when_no_pair_answers(network):
    leave_net0_to_management(network)
    for host in 1, 2:
        for rail, subnet in (1, "198.51.100"), (2, "203.0.113"):
            plug(network, host, rail, f"{subnet}.{host}/24")
    network.drop(host=2)
    server = Server(host=2)
    assert_fails_well(run("bandwidth", server.peer, "--timeout", "3s"), "4791", returncode=1,
                      *(re.escape(f"rail{rail}_host1:1 ({subnet}.1) to rail{rail}_host2:1")
                        for rail, subnet in ((1, "198.51.100"), (2, "203.0.113"))), server=server)
    checks = run("doctor", server.peer, "--timeout", "3s").expect(1).result["details"]["checks"]
    assert [check["name"] for check in checks if check["status"] == "failed"] == ["rdma_cm"]


def add_two_devices(network):
    for number in 8, 9:
        network.change(f"""ip link add net{number} mtu 4200 up type dummy
            ip address add 198.51.100.{number * 16 + 1}/28 dev net{number}
            rdma link add rxe{number} type rxe netdev net{number}""")


@HOSTS
@FULL
def test_device_lists(network):
    add_two_devices(network)
    server = Server("--device", "^rxe0", "--bind", "127.0.0.1")
    peer = f"127.0.0.1:{server.port}"
    assert ports_used(run_ok("connect", peer, "--connections", 1, "--device", "^=rxe0,rxe8")) == [
        "rxe9", "rxe9"]
    assert_fails_well(run("check", "--device", "rxe0,rxe88"), "no RDMA device rxe88", returncode=3)
    assert_fails_well(run("check", peer, "--peer-device", "rxe0"), r"started with --device \^rxe0",
                      returncode=3)
