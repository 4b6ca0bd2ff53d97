"""connect over TCP: the policies, the two ends and their failures, without a device."""

import json
import signal
import time

import pytest

from support.failure import assert_fails_well
from support.process import wait_until
from support.tool import Server, free_port, run, run_ok, start

TCP = ("connect", "--transport", "tcp")
STEPS = {"client": {"full_connect", "create_id", "bind_addr", "cm_connect", "disconnect",
                    "destroy_id"},
         "server": {"accept", "disconnect"}}


def start_long_run(server, *arguments):
    """Returns once connections are being made."""
    client = start(*TCP, server.peer, "--rate", 200, "--duration", "1m", *arguments)
    server.wait_for_session()
    time.sleep(1)
    return client


@pytest.mark.parametrize("connections, more", [
    (1, ""), (300, ""), (7, "--threads 3"), (2, "--threads 4"), (10, "--window 1"),
    (10, "--window 3 --threads 2"), (3, "--window 50"), (25, "--batch 10 --threads 2"),
    (10, "--warmup 0"), (10, "--standing 20"), (20, "--rate 500 --threads 3 --hold 10ms"),
])
def test_every_step_counts_every_connection(connections, more):
    result = run_ok(*TCP, "--connections", connections, *more.split()).result
    steps = [step for step in result["steps"] if step["name"] != "start_delay"]
    assert {side: {step["name"] for step in steps if step["side"] == side}
            for side in STEPS} == STEPS
    for step in steps:
        assert (step["count"], step["failed"]) == (connections, 0), step["name"]
        assert sum(count for _, count in step["histogram"]) == connections
        assert step["min_ns"] <= step["p50_ns"] <= step["p99_ns"] <= step["max_ns"]
        assert step["max_ns"] <= step["span_ns"]
    metrics = result["metrics"]
    assert (metrics["completed"], metrics["failed"]) == (connections, 0)
    assert metrics["connections_per_second"] * result["elapsed_ns"] / 1e9 == pytest.approx(
        connections)


def test_batches_are_declared():
    result = run_ok(*TCP, "--connections", 25, "--batch", 10).result
    assert result["metrics"]["batches"] == 3 and result["parameters"]["batch"] == 9
    assert any("3 batches" in warning for warning in result["warnings"])


def test_a_low_file_limit_means_batches():
    assert run_ok(*TCP, "--connections", 200, ulimits=["-n 64"]).metrics["completed"] == 200


def test_sweeps_and_repetitions_give_a_result_each(server):
    outcome = run_ok(*TCP, server.peer, "--connections", "2..8", "--repeat", 2)
    assert [(result["repetition"], result["metrics"]["completed"]) for result in outcome.results
            ] == [(repetition, count) for repetition in (0, 1) for count in (2, 4, 8)]
    assert [host["role"] for host in outcome.document["hosts"]] == ["client", "server"]


def test_one_server_takes_several_clients_at_once(server):
    clients = [start(*TCP, f"localhost:{server.port}", "--rate", 100, "--duration", "1s")
               for _ in range(3)]
    wait_until(lambda: len(server.children()) > 1, "sessions side by side")
    assert [client.wait().expect(0).metrics["completed"] for client in clients] == [100] * 3
    assert server.stderr == ""


def test_the_client_may_start_first():
    port = free_port()
    client = start(*TCP, f"127.0.0.1:{port}", "--connections", 3)
    time.sleep(0.5)
    server = Server("--once", port=port)
    client.wait().expect(0)
    server.wait().expect(0)


def test_no_server_fails_well():
    assert_fails_well(run(*TCP, f"127.0.0.1:{free_port()}", "--timeout", "500ms", "--repeat", 20),
                      "rdmascope serve", returncode=1)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_losing_the_server_fails_well(server, number):
    client = start_long_run(server, "--timeout", "1s", "--repeat", 3)
    server.signal(number, descendants=True)
    client.mark_fault()
    outcome = client.wait()
    assert_fails_well(outcome, "server", returncode=1)
    assert outcome.results[0]["metrics"]["completed"] > 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_server_outlives_its_client(server, number):
    start_long_run(server, "--timeout", "1s").signal(number)
    wait_until(lambda: not server.children(), "the session to end", seconds=3)
    server.assert_serves()


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interruption_keeps_the_results_so_far(server, number, status):
    client = start_long_run(server)
    client.signal(number)
    outcome = client.wait().expect(status)
    assert outcome.seconds_since_fault < 2
    assert outcome.result["status"] == "interrupted"
    assert outcome.step("full_connect")["count"] == outcome.metrics["completed"] > 0
    assert outcome.step("accept", "server")["count"] > 0
    server.assert_serves()


def test_a_timed_run_without_a_rate_keeps_its_window_full():
    outcome = run_ok(*TCP, "--duration", "300ms", "--window", 4)
    assert outcome.step("disconnect")["count"] == outcome.metrics["completed"] > 4


def test_a_stopped_client_shows_in_the_tail():
    """Latency counts from when a connection was due, so the stall cannot hide."""
    server = Server()
    client = start(*TCP, server.peer, "--rate", 100, "--duration", "3s")
    server.wait_for_session()
    time.sleep(1)
    client.signal(signal.SIGSTOP)
    time.sleep(1)
    client.signal(signal.SIGCONT)
    whole = client.wait().expect(0).step("full_connect")
    assert whole["count"] == 300 and whole["p99_ns"] > 0.9e9 and whole["p90_ns"] > 0.6e9


def test_a_limit_that_is_not_met_fails():
    outcome = run(*TCP, "--connections", 5, "--limit", "p50<1ns").expect_shortfall()
    if outcome.returncode == 1:
        assert_fails_well(outcome, "p50", returncode=1)
    assert "p50" in outcome.output


def test_the_search_ends_between_a_rate_that_holds_and_one_that_breaks():
    outcome = run_ok(*TCP, "--rate", "max", "--limit", "p50<20ms", "--duration", "100ms")
    curve = outcome.result["details"]["curve"]
    highest = outcome.metrics["highest_rate_per_second"]
    assert highest == max(point["rate"] for point in curve if point["holds"])
    assert any(highest < point["rate"] <= highest * 1.05 for point in curve)
    assert outcome.step("full_connect")["p50_ns"] < 20e6
    assert "holds" in outcome.stdout and "breaks" in outcome.stdout


def test_a_trace_has_both_ends_on_one_clock(scratch):
    path = scratch / "trace.json"
    run_ok(*TCP, "--connections", 20, "--window", 2, "--threads", 2, "--trace", path)
    trace = json.loads(path.read_text())
    slack = trace["otherData"]["clock_uncertainty_ns"] / 1000
    slices = {(event["args"]["connection"], event["pid"], event["name"]): event
              for event in trace["traceEvents"] if event["ph"] == "X"}
    for connection in range(20):
        accepted = slices[connection, 2, "accept"]
        released = slices[connection, 1, "destroy_id"]
        assert slices[connection, 1, "cm_connect"]["ts"] - slack <= accepted["ts"] + accepted["dur"]
        assert accepted["ts"] <= released["ts"] + slack
