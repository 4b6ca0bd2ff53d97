"""Containers, ports that share a subnet, and the counters of the interface under a port."""

import ctypes
import fcntl
import re
import signal
import socket
import struct
from pathlib import Path

import pytest

from support.failure import assert_fails_well
from support.process import clean_up, shell, wait_until
from support.tool import Server, run, run_ok, start

FULL = pytest.mark.full


def check_named(name, outcome, side="client"):
    return next(check for check in outcome.result["details"]["checks"]
                if (check["name"], check["side"]) == (name, side))


def causes(outcome):
    return [error["cause"] for error in outcome.result["errors"]]


@pytest.fixture
def limited():
    """limited("hca_object=8") is a wrapper that runs a command in a group below one so limited."""
    mounted = ["unshare", "--mount", "sh", "-ec"]
    mount = "mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup;"

    def wrapper(limit):
        return [*mounted, f"""({mount} echo +rdma >cgroup.subtree_control; mkdir -p job/step
            echo rxe0 {limit} >job/rdma.max; echo $$ >job/step/cgroup.procs); exec "$@" """, "sh"]

    yield wrapper
    clean_up()
    # The groups stay: after one with a limit is removed, 6.1 crashes when the device is deleted.
    shell(f"{mount} echo rxe0 hca_handle=max hca_object=max >job/rdma.max",
          prefix=["unshare", "--mount"])


@pytest.mark.parametrize("command, limit, words", [
    ("bandwidth --qps 16", "hca_object=8", "8 verbs objects"),
    *(pytest.param(*case, marks=FULL) for case in [
        ("bandwidth", "hca_handle=0", "0 device handles"),
        ("connect --connections 20 --warmup 0", "hca_object=8", "8 verbs objects"),
        ("connect", "hca_handle=0", "0 device handles"),
        ("startup --process fresh --join manual", "hca_object=2", "2 verbs objects"),
        ("doctor", "hca_handle=0", "0 device handles")]),
])
def test_the_rdma_cgroup_is_named_as_the_cause(limited, command, limit, words):
    outcome = run(*command.split(), prefix=limited(limit))
    assert_fails_well(outcome, "tee /sys/fs/cgroup/job/rdma.max")
    assert f"the cgroup allows rxe0 only {words} (/sys/fs/cgroup/job/rdma.max)" in causes(outcome)


@FULL
def test_doctor_warns_of_a_cgroup_that_leaves_some_room(limited):
    check = check_named("cgroup", run_ok("doctor", prefix=limited("hca_object=500")))
    assert check["status"] == "warning" and "500 verbs objects" in check["finding"]


@pytest.mark.parametrize("command", ["doctor", pytest.param("bandwidth --size 1M", marks=FULL)])
def test_a_rootless_containers_capability_does_not_lift_memlock(command):
    outcome = run(*command.split(), prefix=["unshare", "--map-root-user"], ulimits=["-l 64"])
    assert_fails_well(outcome, "may lock only 64 KiB", "--ulimit memlock=-1")


@FULL
@pytest.mark.parametrize("command", ["bandwidth", "resource pd", "connect"])
def test_a_missing_node_is_named_as_the_cause(command):
    hide = ["unshare", "--mount", "sh", "-ec",
            'mount -t tmpfs none /dev/infiniband; exec "$@"', "-"]
    outcome = run(*command.split(), prefix=hide)
    assert_fails_well(outcome, "/dev lacks its node /dev/infiniband/uverbs", "--device /dev/infini")
    assert "ibverbs-providers" not in outcome.output


def add_second_port(network, host, other):
    """Gives its address, which the other host has learnt from the wrong interface."""
    address = f"192.0.2.1{host}"
    network.change(f"""ip link add net1 mtu 4200 up type veth peer name second mtu 4200 netns switch
        ip -n switch link set second master bridge0 up
        ip address add {address}/24 dev net1
        rdma link add second_host{host} type rxe netdev net1""", host=host)
    # Which of the two answers first is a race, so its outcome is planted.
    network.change(f"ip neighbour replace {address} dev net0 lladdr 02:00:00:00:00:0{host}",
                   host=other)
    gids = f"/sys/class/infiniband/second_host{host}/ports/1/gids/[0-9]"
    wait_until(lambda: "ffff:c000" in shell(f"cat {gids}", host=host), "the GID")
    return address


@FULL
@pytest.mark.newest
@pytest.mark.parametrize("command", ["doctor", "bandwidth"])
def test_the_servers_other_interface_answers_arp(network, command):
    address = add_second_port(network, host=2, other=1)
    server = Server("--device", "second_host2", host=2)
    outcome = run(command, f"{address}:{server.port}", "--timeout", "2s")
    assert_fails_well(outcome, r"in\s+one\s+subnet", "arp_ignore=1", returncode=1)
    if command == "doctor":
        assert re.fullmatch(f"the server .* net0 has answered ARP for {address}, .*",
                            *causes(outcome))
        assert check_named("ARP", outcome, "server")["status"] == "warning"


@FULL
@pytest.mark.newest
def test_the_clients_other_interface_answers_arp(network):
    address = add_second_port(network, host=1, other=2)
    to_server = (Server(host=2).peer, "--device", "second_host1", "--timeout", "2s")
    assert re.fullmatch(f"the client .* net0 has answered ARP for {address}, .*",
                        *causes(run("doctor", *to_server).expect(1)))
    assert_fails_well(run("connect", *to_server), f"net0 has answered ARP for {address}")

    shell("echo 1 >/proc/sys/net/ipv4/conf/net0/arp_ignore;"
          "echo 1 >/proc/sys/net/ipv4/conf/net1/arp_ignore")
    assert check_named("ARP", run_ok("doctor"))["status"] == "ok"


@FULL
@pytest.mark.newest
@pytest.mark.parametrize("withheld, cause", [("rxe0", "the node of rxe0"),
                                             ("spare_host1", "drops UDP port 4791")])
def test_a_missing_node_is_the_cause_only_of_the_path_that_needs_it(network, withheld, cause):
    network.change("""ip link add spare0 up type veth peer name nowhere netns switch
        ip -n switch link set nowhere up
        ip address add 198.51.100.1/24 dev spare0
        rdma link add spare_host1 type rxe netdev spare0""")
    network.drop(host=2)
    node = shell(f"grep -lx {withheld} /sys/class/infiniband_verbs/*/ibdev").split("/")[4]
    hide = ["unshare", "--mount", "sh", "-ec", f"""given=$(mktemp -d -p /dev)
        cp -a /dev/infiniband/. $given; rm $given/{node}
        mount --bind $given /dev/infiniband; exec "$@" """, "-"]
    outcome = run("doctor", Server(host=2).peer, "--timeout", "2s", prefix=hide).expect(1)
    said = [f"{error['message']}: {error['cause']}" for error in outcome.result["errors"]]
    assert said and all(cause in one for one in said), str(outcome)


def set_offload(interface, command, is_on):
    value = ctypes.create_string_buffer(struct.pack("II", command, is_on))
    with socket.socket() as handle:
        fcntl.ioctl(handle, 0x8946,  # SIOCETHTOOL
                    struct.pack("16sP16x", interface.encode(), ctypes.addressof(value)))


@FULL
@pytest.mark.newest  # Deleting these devices and links crashes Linux 6.1.
@pytest.mark.parametrize("link", ["near0", "upper0"])
def test_ethtools_counters_are_those_of_the_interface_under_the_port(network, link):
    network.change(f"""ip link add near0 type veth peer name far0
        ip link add upper0 link near0 type macvlan
        for link in near0 far0 upper0; do
          ip link set $link addrgenmode none; ip link set $link arp off multicast off up
        done
        ip address add 198.51.100.1/24 dev {link}
        rdma link add near_host1 type rxe netdev {link}""")
    # Only then does a veth count what it receives in its own counters.
    set_offload("near0", 0x2c, True)  # ETHTOOL_SGRO
    set_offload("far0", 0x1f, False)  # ETHTOOL_STSO
    port = Path("/sys/class/infiniband/near_host1/ports/1")
    wait_until(lambda: "ffff:c633" in (port / "gids/1").read_text(), "the GID")

    client = start("latency", "--device", "near_host1", "--duration", "1m", "--wait", "event")
    wait_until(lambda: int((port / "hw_counters/rcvd_pkts").read_text()), "traffic")
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as far:
        for _ in range(25):
            far.sendto(bytes(12) + b"\x88\xb5" + bytes(86), ("far0", 0))
    client.signal(signal.SIGINT)
    counters = client.wait().expect(130).result["counters"]["client"]
    assert counters["ethtool.rx_queue_0_xdp_packets"] == 25
    assert "ethtool.peer_ifindex" not in counters
