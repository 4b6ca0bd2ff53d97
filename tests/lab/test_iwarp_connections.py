"""connect, check, startup and the stand-ins, where iWARP differs from RoCE."""

import contextlib
import socket
from pathlib import Path

import pytest


from support.device import Device, delay
from support.failure import assert_fails_well, assert_nothing_left
from support.network import ADDRESS
from support.old_tools import ours, tables_of
from support.outcome import find_step
from support.tool import free_port, run, run_ok, wait_for_listener

pytestmark = pytest.mark.iwarp

FULL = pytest.mark.full
STEPS = {"client": {"full_connect", "create_id", "bind_addr", "resolve_addr", "resolve_route",
                    "cm_connect"},
         "server": {"request_to_accept", "accept", "accept_to_established", "rtr_qp_attr", "rtr_qp",
                    "rts_qp_attr", "rts_qp"}}
SHARED_STEPS = {"create_qp", "init_qp_attr", "init_qp", "disconnect", "destroy_qp", "destroy_id"}


@pytest.mark.parametrize("policy", [
    "--threads 2 --private-data 56",
    pytest.param("--window 4 --standing 2 --tos 32", marks=FULL),
    pytest.param("--rate 50 --hold 20ms", marks=FULL)])
def test_connect_times_every_step_that_iwarp_has(server, policy):
    device = Device(modes=["strict"])
    outcome = run_ok("connect", server.peer, "--connections", 9, *policy.split(), env=device.env)
    assert {(step["side"], step["name"]): step["count"] for step in outcome.result["steps"]
            if step["name"] != "start_delay"} == {
        (side, name): 9 for side in STEPS for name in STEPS[side] | SHARED_STEPS}
    device.assert_clean()
    assert_nothing_left(outcome)


def test_more_qps_than_the_provider_s_bad_offset_allows():
    assert run_ok("connect", "--connections", 100).metrics["completed"] == 100


def test_ports_that_tcp_has_taken_are_passed_over():
    port_range = Path("/proc/sys/net/ipv4/ip_local_port_range")
    with contextlib.ExitStack() as undo:
        undo.callback(port_range.write_text, port_range.read_text())
        port_range.write_text("61000 61299")
        for port in range(61000, 61300, 3):
            undo.enter_context(socket.create_server((ADDRESS, port)))
        outcome = run_ok("connect", "--connections", 40, "--threads", 8)
    assert outcome.metrics["completed"] == 40 and outcome.metrics["resolve_retries"] > 0


@FULL
@pytest.mark.parametrize("mode", ["none", "mimic"])
def test_connect_needs_real_qps(mode):
    assert_fails_well(run("connect", "--qp", mode), "without a QP", returncode=3)


def test_check_never_sends_beyond_the_peer_s_receives():
    """The server is slow to post its receives again, and 32 are all that it has."""
    device = Device(delay("ibv_post_recv", 0.3, nth=65, role="server"), modes=["strict"])
    outcome = run_ok("check", "--connections", 2, "--messages", 100, "--migrate", env=device.env)
    assert outcome.measured == {"completed": 2, "failed": 0, "messages": 400, "corrupt": 0}
    device.assert_fired()
    device.assert_clean()


def test_check_waits_for_the_disconnects_that_the_client_has_seen_end():
    """Here the kernel answers them, so the client is done before the server has read its events."""
    device = Device(delay("rdma_get_cm_event", 0.2, onwards=True, role="server"))
    assert run_ok("check", "--connections", 4, env=device.env).metrics["completed"] == 4
    device.assert_fired()


def test_the_first_byte_is_timed_until_it_has_landed(network):
    """A SEND completes as soon as TCP has it, long before this loopback delivers it."""
    network.change("tc qdisc add dev lo root netem delay 20ms")
    try:
        outcome = run_ok("startup", "--process", "warm", "--iterations", 1, "--queue-depth", 1)
    finally:
        network.change("tc qdisc delete dev lo root")
    [measured] = [result for result in outcome.results if result["status"] == "ok"]
    assert measured["parameters"]["join"] == "cm"
    assert find_step(measured, "first_message")["min_ns"] >= 40e6


@FULL
def test_cmtime_leaves_out_the_pass_without_qps():
    common = ("-p", free_port(), "-c", 5)
    for end in ours("cmtime", *common), ours("cmtime", *common, "-s", ADDRESS):
        outcome = end.wait().expect(0)
        assert (outcome.result["parameters"]["qp"], outcome.metrics["completed"]) == ("real", 5)
        assert len(tables_of(outcome.stdout)) == 1 and "without QPs is left out" in outcome.stderr


def test_cmtime_never_lets_a_client_dial_the_listener_of_soft_iwarp():
    """The first listener on the port stays for 3 s, and the client comes at once."""
    device = Device(delay("rdma_destroy_id", 3))
    common = ("-p", port := free_port(), "-c", 5)
    server = ours("cmtime", *common, env=device.env)
    wait_for_listener(server, port)
    for end in ours("cmtime", *common, "-s", ADDRESS), server:
        assert end.wait().expect(0).metrics["completed"] == 5
    device.assert_fired()
