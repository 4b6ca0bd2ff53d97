"""latency, bandwidth and check on hosts and networks that are not as they should be."""

import pytest

from support.failure import assert_fails_well
from support.network import DEVICE
from support.paths import ON_IWARP
from support.process import shell, wait_until
from support.tool import Server, run, run_ok, start

FULL = pytest.mark.full
BRIEF = ("--iterations", 5, "--size", 5000, "--verify", "--wait", "event")
COMMANDS = [("bandwidth", *BRIEF), ("latency", *BRIEF, "--join", "cm"), ("check", "--size", 5000)]


def gid_of(outcome, role="client"):
    return next(host for host in outcome.document["hosts"] if host["role"] == role)["device"]["gid"]


def start_traffic(*arguments):
    """Starts a long run, and waits until its QPs exist."""
    client = start(*arguments, "--duration", "1m", "--timeout", "2s", "--wait", "event")
    # Soft-iWARP does not tell a QP's state.
    objects, state = ("cm_id", "state CONNECT") if ON_IWARP else ("qp", "type RC .*state RTS")
    wait_until(lambda: shell(f"rdma resource show {objects} | grep '{state}' || true"),
               "the run to start")
    return client


@pytest.mark.not_on_iwarp("an iWARP GID holds no address")
def test_the_gid_follows_the_peers_address(server):
    for peer, address in ((server.peer, server.address), (server.peer6, server.address6)):
        outcome = run_ok("latency", peer, *BRIEF)
        assert gid_of(outcome)["address"] == gid_of(outcome, "server")["address"] == address
        assert outcome.result["parameters"]["gid_index"] == gid_of(outcome)["index"] != 0


@FULL
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("changes", [
    ["del 192.0.2.1/24"], ["del 192.0.2.1/24", "add 2001:db8::77/64", "add 192.0.2.1/24"],
], ids=["ipv6-only", "moved"])
@pytest.mark.not_on_iwarp("an iWARP GID holds no address")
def test_ipv6_only_and_a_gid_that_moved(network, changes, command):
    network.change_addresses(*changes)
    assert gid_of(run_ok(*command))["index"] > 1


@pytest.mark.newest
@pytest.mark.parametrize("options", [
    "--join cm", "--join manual --qp-type ud",
    pytest.param("--join manual", marks=FULL), pytest.param("--join cm --qp-type ud", marks=FULL),
])
def test_tos_and_mtu_are_on_the_wire(network, options):
    server = Server(host=2)
    # The CM's own messages are shorter than any that carries this payload.
    network.drop("udp dport 4791 ip length > 400 ip dscp != 8", host=2)
    network.drop("udp dport 4791 ip length > 600", host=2)
    outcome = run_ok("latency", server.peer, *options.split(), "--device", "rxe0", "--tos", 32,
                     "--mtu", 512, "--size", 512 if "ud" in options else 2048, "--iterations", 5,
                     "--wait", "event")
    assert outcome.metrics["messages"] == 5


def test_a_device_in_another_namespace():
    assert_fails_well(run("bandwidth", prefix=["unshare", "-n"]), "another namespace")


@FULL
def test_a_port_that_is_down(network):
    network.take_down()
    assert_fails_well(run("check"), f"{DEVICE}:1 is down")


@pytest.mark.parametrize("limited", ["client", "server"])
def test_too_little_lockable_memory(limited):
    limits = {"user": True, "ulimits": ["-l 64"]}
    server = Server(**(limits if limited == "server" else {}))
    outcome = run("bandwidth", server.peer, "--size", "1M",
                  **(limits if limited == "client" else {}))
    assert_fails_well(outcome, "1 MiB", "64 KiB", "ulimit -l", server=server)
    assert [error["side"] for error in outcome.result["errors"]] == [limited]


def test_huge_pages_that_are_not_reserved():
    assert_fails_well(run("bandwidth", "--huge-pages", "2M"), "nr_hugepages")


@FULL
@pytest.mark.two_cpus
def test_few_file_descriptors():
    arguments = ("bandwidth", "--threads", 70, "--size", 8, "--iterations", 70, "--wait", "event")
    assert run_ok(*arguments, ulimits=["-S -n 64"]).metrics["messages"] == 70
    assert_fails_well(run(*arguments, ulimits=["-n 64"]), "ulimit -n")


@pytest.mark.newest
@pytest.mark.parametrize("command", [
    ("bandwidth", *BRIEF), ("bandwidth", "--qp-type", "ud", "--iterations", 5),
    pytest.param(("latency", "--qp-type", "uc", "--wait", "event"), marks=FULL),
    pytest.param(COMMANDS[1], marks=FULL), pytest.param(COMMANDS[2], marks=FULL),
])
@pytest.mark.full
def test_dropped_roce_packets(network, command):
    server = Server(host=2)
    network.drop(host=2)
    assert_fails_well(run(*command, server.peer, "--timeout", "2s"), "4791", server=server)


@pytest.mark.newest
@pytest.mark.full
def test_the_smaller_mtu_is_used(network):
    network.shrink_mtu(host=2)
    server = Server(host=2)
    for command in COMMANDS:
        assert run_ok(*command, server.peer).result["parameters"]["mtu"] == 1024
    run("bandwidth", server.peer, "--qp-type", "ud", "--size", "2K").expect(2)


@pytest.mark.newest
def test_loss_on_the_path(network):
    server = Server(host=2)
    network.drop("udp dport 4791 numgen inc mod 10 == 0", host=2)
    outcome = run_ok("bandwidth", server.peer, "--qp-type", "ud", "--iterations", 200, "--verify",
                     "--warmup", 0, "--rate", 500, "--wait", "event")
    assert [outcome.metrics[key] for key in ("sent", "messages", "lost")] == [200, 180, 20]
    assert outcome.metrics["server_verified"] == 180


@FULL
@pytest.mark.newest
@pytest.mark.parametrize("script", ["ip link set net0 down", "rdma link del rxe1 2>&- >&- &"])
def test_a_link_or_device_that_goes_mid_run(network, script):
    server = Server(host=2)
    client = start_traffic("bandwidth", server.peer, "--size", 8)
    network.change(script, host=2)
    client.mark_fault()
    assert_fails_well(client.wait(), rdma=False)


@pytest.mark.not_on_iwarp("only Soft-RoCE miscounts them")
def test_the_builder_is_refused_the_ranges_that_soft_roce_would_miscount():
    brief = ("bandwidth", "--sge", 8, "--post", "builder", "--iterations", 5, "--wait", "event")
    assert "--post list" in run(*brief, "--size", 15).expect(3).stderr
    run(*brief, "--mix", "write:16,read:4097").expect(3)
    run(*brief, "--size", 16, "--verify").expect(0)
