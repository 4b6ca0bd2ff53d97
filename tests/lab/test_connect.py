"""connect on Soft-RoCE: its steps, its options, and the clock."""

import json
import signal
import time

import pytest

from support.device import Device, delay, fail, reject, replace_event
from support.failure import assert_nothing_left, rdma_objects
from support.paths import ON_IWARP
from support.process import shell, wait_until
from support.tool import Server, run, run_ok, start

QP_STEPS = {"create_qp", "init_qp", "rtr_qp", "rts_qp", "destroy_qp"}
SHARED_STEPS = {"init_qp_attr", "rtr_qp_attr", "rts_qp_attr", "disconnect", "destroy_id", *QP_STEPS}
STEPS = {"client": {"full_connect", "create_id", "bind_addr", "resolve_addr", "resolve_route",
                    "cm_connect", "establish", *SHARED_STEPS},
         "server": {"request_to_accept", "accept", "accept_to_established", *SHARED_STEPS}}


def counts(result):
    return {(step["side"], step["name"]): step["count"] for step in result["steps"]}


def expected_counts(connections, without=()):
    return {(side, name): connections for side in STEPS for name in STEPS[side] - set(without)}


@pytest.mark.two_cpus
@pytest.mark.not_on_iwarp("iWARP has other steps, and no GIDs or counters")
def test_a_thousand_connections(server):
    outcome = run_ok("connect", server.peer)
    assert len(STEPS["client"]) == 17
    assert counts(outcome.result) == expected_counts(1000)
    assert outcome.result["elapsed_ns"] == outcome.step("full_connect")["span_ns"]
    assert max(map(len, outcome.stdout.splitlines())) <= 100
    for host in outcome.document["hosts"]:
        assert host["device"]["gid"] == {"index": 1, "address": "192.0.2.1", "type": "RoCE v2",
                                         "interface": "net0"}
        assert {"firmware", "link_layer", "limits"} <= set(host["device"])
    assert outcome.result["counters"]["client"]["sent_pkts"] >= 5000
    assert "error" not in outcome.stderr and server.stderr == ""
    assert_nothing_left(outcome)


@pytest.mark.two_cpus
def test_every_kind_of_qp_in_every_policy():
    device = Device(modes=["strict"])
    common = ("connect", "--qp", "real,none,mimic", "--connections", 7, "--threads", 3,
              "--private-data", 56, "--tos", 32, "--ack-timeout", 14, "--retry-count", 3)
    for policy in ((), ("--window", 4, "--standing", 2)):
        results = run_ok(*common, *policy, env=device.env).results
        assert len(results) == 3
        for result in results:
            absent = QP_STEPS if result["parameters"]["qp"] == "none" else ()
            assert counts(result) == expected_counts(7, absent)
    device.assert_clean()


def test_a_mimicked_qp_takes_its_delay():
    outcome = run_ok("connect", "--qp", "mimic", "--mimic-delay", "5ms", "--connections", 3)
    assert all(outcome.step(name, side)["min_ns"] >= 5e6 for name in QP_STEPS for side in STEPS)


@pytest.mark.not_on_iwarp("iWARP chooses no GID")
def test_ipv6_names_and_a_named_port(server):
    for arguments, gid in (([server.peer6], 2), ([f"host1:{server.port}"], None),
                           (["--bind", "2001:db8::1"], 2), (["--gid-index", 2], 2),
                           ([f"localhost:{server.port}", "--device", "rxe0:1", "--mtu", 512], 1)):
        outcome = run_ok("connect", "--connections", 2, *arguments)
        assert gid in (None, outcome.result["parameters"]["gid_index"])
    assert outcome.result["parameters"]["mtu"] == 512


@pytest.mark.full
@pytest.mark.newest
def test_tos_reaches_the_wire(network):
    network.change("nft 'add table ip t; add chain ip t c { type filter hook output priority 0; };"
                   " add rule ip t c udp dport 4791 ip dscp 26 counter'")
    run_ok("connect", Server(host=2).peer, "--connections", 2, "--tos", 104)
    assert "packets 0 " not in shell("nft list table ip t; nft delete table ip t")


def test_two_runs_without_qps_do_not_clash(server):
    clients = [start("connect", server.peer, "--qp", "none", "--rate", 50, "--duration", "1s",
                     "--hold", "1s") for _ in range(2)]
    assert [client.wait().expect(0).metrics["completed"] for client in clients] == [50, 50]


@pytest.mark.not_on_iwarp("iWARP chooses no GID")
def test_devices_lists_the_gids():
    [port] = run_ok("devices").document["devices"]
    assert (port["name"], port["state"], port["mtu_bytes"]) == ("rxe0", "active", 4096)
    assert [gid["address"] for gid in port["gids"][1:]] == ["192.0.2.1", "2001:db8::1"]


def test_a_rejected_connection_is_counted_and_the_rest_go_on():
    device = Device(reject(nth=4))
    outcome = run("connect", "--connections", 10, env=device.env).expect(1)
    device.assert_fired()
    assert (outcome.metrics["completed"], outcome.metrics["failed"]) == (9, 1)
    assert (outcome.step("cm_connect")["count"], outcome.step("cm_connect")["failed"]) == (9, 1)
    assert (outcome.step("full_connect")["count"], outcome.step("create_qp")["count"]) == (9, 10)
    reason = "reset by peer" if ON_IWARP else "status 28"
    assert any(reason in error["status"] for error in outcome.result["errors"])


def test_an_address_that_fails_is_counted():
    device = Device(replace_event("ADDR_ERROR", nth=1, role="client"))
    outcome = run("connect", "--connections", 3, "--warmup", 0, "--resolve-retries", 0,
                  env=device.env).expect(1)
    assert (outcome.metrics["completed"], outcome.step("resolve_addr")["failed"]) == (2, 1)


def test_a_made_up_qp_number_is_not_used_again_at_once():
    device = Device(modes=["trace"])
    run_ok("connect", "--qp", "none", "--rate", 50, "--connections", 20, "--warmup", 0,
           env=device.env)
    numbers = [record.text for record in device.records("qp-number")]
    assert len(numbers) == len(set(numbers)) == 40


@pytest.mark.full
def test_failures_far_apart_do_not_end_a_phased_run():
    slow = [delay("ibv_create_qp", 0.8, nth=nth, role="client") for nth in (2, 3, 4)]
    device = Device(*slow, *(fail("ibv_create_qp", nth=nth, role="client") for nth in (1, 5)))
    outcome = run("connect", "--connections", 8, "--warmup", 0, "--timeout", "2s",
                  env=device.env).expect(1)
    assert (outcome.metrics["completed"], outcome.metrics["failed"]) == (6, 2)


@pytest.mark.full
def test_a_stopped_server_shows_in_the_tail(server):
    client = start("connect", server.peer, "--qp", "none", "--rate", 20, "--duration", "4s",
                   "--hold", "300ms")
    wait_until(lambda: rdma_objects().get("cm_id", 0) > 6, "connections")
    server.signal(signal.SIGSTOP, descendants=True)
    time.sleep(1)
    server.signal(signal.SIGCONT, descendants=True)
    whole = client.wait().expect(0).step("full_connect")
    assert whole["count"] == 80 and whole["max_ns"] > 0.9e9 and whole["p90_ns"] > 0.5e9


def test_a_trace_finds_the_slow_connection(scratch):
    device = Device(delay("ibv_create_qp", 0.3, nth=4, role="server"))
    run_ok("connect", "--connections", 5, "--window", 1, "--trace", scratch / "trace.json",
           env=device.env)
    events = json.loads((scratch / "trace.json").read_text())["traceEvents"]
    slow = {(event["args"]["connection"], event["pid"], event["name"])
            for event in events if event.get("dur", 0) >= 0.3e6}
    assert slow == {(2, 1, "full_connect"), (2, 1, "cm_connect"), (2, 2, "request_to_accept"),
                    (2, 2, "create_qp")}


@pytest.mark.full
@pytest.mark.time_limit(900)
@pytest.mark.parametrize("connections, qp, batches", [(10_000, "real", 1), (100_000, "none", 5)])
@pytest.mark.two_cpus
def test_many_connections(connections, qp, batches):
    outcome = run_ok("connect", "--connections", connections, "--qp", qp, "--timeout", "30s",
                     deadline=880)
    assert (outcome.metrics["completed"], outcome.metrics["batches"]) == (connections, batches)
