"""connect, when the host, the network or the peer goes wrong."""

import errno
import signal

import pytest

from support.device import Device, fail, inject_event, send_signal, swallow
from support.failure import assert_fails_well, rdma_objects
from support.network import DEVICE
from support.process import Process, wait_until
from support.tool import Server, run, run_ok, start

FEW = ("connect", "--connections", 5, "--timeout", "2s")
ENDLESS = ("connect", "--rate", 20, "--duration", "1m", "--hold", "200ms", "--timeout", "2s")


def start_endless(*arguments, **options):
    client = start(*ENDLESS, *arguments, **options)
    wait_until(lambda: rdma_objects().get("qp", 0) > 4, "connections")
    return client


@pytest.mark.not_on_iwarp("iWARP chooses no GID")
def test_ipv6_only_and_a_gid_that_has_moved(network):
    network.change_addresses("del 192.0.2.1/24")
    assert run_ok(*FEW).document["hosts"][0]["device"]["address"] == "2001:db8::1"
    network.change_addresses("add 2001:db8::7/64", "add 192.0.2.1/24")
    assert run_ok(*FEW).result["parameters"]["gid_index"] == 3


def test_another_namespace():
    assert_fails_well(run(*FEW, prefix=["unshare", "-n"]), "another namespace")


def test_a_port_that_is_down(network):
    network.take_down()
    assert_fails_well(run(*FEW), f"{DEVICE}:1 is down", "ip link set net0 up")


def test_a_device_that_is_not_there():
    assert_fails_well(run(*FEW, "--device", "mlx5_9"), "mlx5_9", DEVICE, returncode=3)


@pytest.mark.newest
@pytest.mark.parametrize("more", ["", "--warmup 0 --window 1"])
def test_dropped_roce_packets(network, more):
    server = Server(host=2)
    network.drop(host=2)
    assert_fails_well(run(*FEW, server.peer, "--repeat", 3, *more.split()),
                      "RoCE packets do not arrive", "4791", server=server)


@pytest.mark.full
@pytest.mark.newest
def test_a_disconnect_that_overtakes_the_handshake_is_no_failure(network, tmp_path):
    server = Server(host=2)
    network.drop_ready_to_use(host=2)
    trace = tmp_path / "trace.json"
    outcome = run_ok("connect", server.peer, "--rate", 5, "--duration", "1s", "--warmup", 0,
                     "--trace", trace)
    assert (outcome.metrics["completed"], outcome.metrics["failed"]) == (5, 0)
    assert outcome.step("disconnect", "server")["count"] == 5
    assert "accept_to_established" not in {step["name"] for step in outcome.result["steps"]}
    assert "request_to_accept" in trace.read_text()
    assert "accept_to_established" not in trace.read_text()
    run_ok("startup", server.peer, "--iterations", 1, "--join", "cm", "--process", "warm")


def test_few_files(server):
    run_ok(*FEW, "--threads", 5, "--qp", "none", ulimits=["-S -n 16"])
    assert_fails_well(run(*FEW, server.peer, "--threads", 12, "--connections", 12, "--warmup", 0,
                          ulimits=["-n 20"]), "RLIMIT_NOFILE", server=server)


@pytest.mark.parametrize("window", [(), ("--window", 1)])
def test_lost_disconnects_count_as_failed(window):
    device = Device(swallow("rdma_disconnect", nth=2, role="client"))
    outcome = run(*FEW, *window, env=device.env)
    device.assert_fired()
    assert_fails_well(outcome, "disconnect got no answer")
    assert (outcome.step("disconnect")["count"], outcome.step("disconnect")["failed"]) == (0, 5)
    assert outcome.metrics["completed"] == 5


def test_a_connection_that_times_out_is_counted_and_the_rest_go_on():
    device = Device(swallow("rdma_connect", nth=3, onwards=False))
    outcome = run(*FEW, "--window", 1, env=device.env).expect(1)
    assert (outcome.metrics["completed"], outcome.metrics["failed"]) == (4, 1)


@pytest.mark.parametrize("call, number", [
    ("rdma_listen", signal.SIGKILL), ("rdma_accept", signal.SIGKILL),
    pytest.param("rdma_accept", signal.SIGSTOP, marks=pytest.mark.not_on_iwarp(
        "Soft-iWARP cannot destroy a QP whose request is unanswered, so the run ends late")),
    ("rdma_disconnect", signal.SIGSTOP),
    pytest.param("rdma_listen", signal.SIGSTOP, marks=pytest.mark.full),
    pytest.param("ibv_destroy_qp", signal.SIGKILL, marks=pytest.mark.full),
    pytest.param("ibv_destroy_qp", signal.SIGSTOP, marks=pytest.mark.full),
])
def test_a_server_that_dies_or_stops_at_any_stage(call, number):
    device = Device(send_signal(call, number, nth=2, role="server"))
    outcome = run(*FEW, env=device.env)
    device.assert_fired()
    assert_fails_well(outcome, "lost the local server", returncode=1)


@pytest.mark.parametrize("event, role, words", [("DEVICE_REMOVAL", "client", "device was removed"),
                                                ("ADDR_CHANGE", "server", "address moved")])
def test_the_device_goes_away(event, role, words):
    device = Device(inject_event(event, nth=7, role=role))
    assert_fails_well(run(*FEW, env=device.env), words)
    device.assert_fired()


@pytest.mark.full
@pytest.mark.parametrize("pace", ["--rate 20", "--window 1"])
def test_a_link_that_goes_down_with_a_request_in_flight(pace):
    device = Device(swallow("rdma_connect", nth=3, onwards=False),
                    fail("rdma_resolve_addr", nth=4, error=errno.ENETUNREACH, onwards=True))
    outcome = run("connect", *pace.split(), "--duration", "20s", "--warmup", 0, "--timeout", "2s",
                  env=device.env)
    device.assert_fired()
    assert_fails_well(outcome, "cm_connect got no answer", "the link is down", returncode=1)
    assert outcome.metrics["completed"] == 2


@pytest.mark.full
@pytest.mark.parametrize("fault", [
    swallow("rdma_connect", nth=3),
    fail("rdma_resolve_addr", nth=3, error=errno.ENETUNREACH, onwards=True)])
def test_batches_that_only_fail_end_on_time_and_all_are_counted(fault):
    device = Device(fault)
    outcome = run("connect", "--connections", 100_000, "--batch", 2, "--warmup", 0, "--timeout",
                  "2s", env=device.env)
    assert_fails_well(outcome, "did not start a connection", returncode=1)
    assert (outcome.metrics["completed"], outcome.metrics["failed"]) == (2, 99_998)
    assert outcome.step("full_connect")["failed"] == 99_998


def test_repetitions_that_only_fail_end_on_time():
    device = Device(fail("rdma_resolve_addr", nth=6, error=errno.ENETUNREACH, onwards=True))
    outcome = run(*FEW, "--warmup", 0, "--repeat", 100_000, env=device.env)
    assert_fails_well(outcome, "the link is down", returncode=1)
    assert [result["status"] for result in outcome.results[:2]] == ["ok", "failed"]


def test_a_link_that_flaps_is_not_taken_for_the_highest_rate():
    device = Device(fail("rdma_resolve_addr", nth=3, error=errno.ENETUNREACH))
    outcome = run("connect", "--rate", "max", "--limit", "p50<5s", "--duration", "10ms",
                  "--warmup", 0, env=device.env)
    device.assert_fired()
    assert_fails_well(outcome, "the link is down", "The search was cut short", returncode=1)
    assert [point["holds"] for point in outcome.result["details"]["curve"]] == [True, False]


@pytest.mark.parametrize("change", [
    pytest.param("ip link set net0 down", marks=pytest.mark.newest),  # It can wedge Linux 6.1.
    f"rdma link delete {DEVICE}"])
def test_the_link_or_the_device_goes_mid_run(network, change):
    client = start_endless()
    network.change("true")
    client.mark_fault()
    Process("sh", "-c", change)  # Deleting waits for the run to let go.
    outcome = client.wait()
    assert_fails_well(outcome, returncode=1)
    assert outcome.metrics["completed"] > 0
    assert "the peer dropped" not in outcome.output


def test_ctrl_c_keeps_the_results_so_far():
    client = start_endless()
    client.signal(signal.SIGINT, descendants=True)
    outcome = client.wait()
    assert_fails_well(outcome, returncode=130)
    assert outcome.seconds_since_fault < 2 and outcome.step("cm_connect")["count"] > 0


def test_a_killed_client_leaves_nothing_on_the_server(server):
    client = start_endless(server.peer)
    client.signal(signal.SIGKILL)
    wait_until(lambda: not rdma_objects(), "the server to let go", seconds=4)
    server.assert_serves()


@pytest.mark.full
def test_requests_over_the_backlog_complete_and_are_counted():
    server = Server()
    client = start("connect", server.peer, "--connections", 5000, "--qp", "none", "--backlog", 64,
                   "--timeout", "40s")
    outcome = client.wait(110).expect(0)
    assert outcome.metrics["completed"] == 5000
    retries = outcome.result["counters"]["client"].get("cm_tx_retries.req", 0)
    assert bool(retries) == ("requests were dropped" in outcome.stderr)


@pytest.mark.newest
def test_ends_with_different_mtus(network):
    network.shrink_mtu(host=2)
    outcome = run_ok(*FEW, Server(host=2).peer)
    assert outcome.result["parameters"]["mtu"] == 1024
    assert [host["name"] for host in outcome.document["hosts"]] == ["host1", "host2"]


@pytest.mark.newest
@pytest.mark.full
def test_loss_shows_in_the_tail_and_in_a_warning(network):
    server = Server(host=2)
    network.drop("udp dport 4791 numgen inc mod 100 == 50", host=2)
    outcome = run_ok("connect", server.peer, "--qp", "none", "--timeout", "30s", deadline=110)
    assert outcome.metrics["completed"] == 1000
    assert outcome.step("cm_connect")["max_ns"] > 4e9
    assert any("CM retries" in warning for warning in outcome.result["warnings"])
