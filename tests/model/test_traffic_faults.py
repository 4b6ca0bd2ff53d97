"""latency and bandwidth with faults and delays planted by the test device."""

import errno
import signal

import pytest

from support.device import Device, delay, fail, fail_completion, flip, send_signal, swallow
from support.failure import assert_fails_well
from support.paths import ON_IWARP
from support.stages import in_the_lab
from support.tool import run, run_ok

FULL = pytest.mark.full


@pytest.mark.parametrize("command, role, offset", [
    ("bandwidth --op send", "client", 777),
    ("bandwidth --op write", "client", 999),
    ("bandwidth --op read", "client", 0),
    ("latency --op write", "server", 999),  # the marker itself
    ("latency --op send --qp-type ud", "client", 777),
    ("bandwidth --op write-imm", "client", 8),
    ("bandwidth --op write --qp-type uc", "client", 777),
    ("bandwidth --op send --bidirectional", "server", 777),
    ("latency --op write", "client", 5),
    ("latency --op write-imm", "server", 777),
    ("latency --op read", "client", 777),
    ("latency --stream", "client", 777),
])
def test_a_flipped_byte_is_caught_with_its_place(command, role, offset):
    # On iWARP a READ of the peer's credit comes first, unless every message has an answer.
    has_answers = "read" in command or command.startswith("latency --op")
    device = Device(flip(nth=7 if ON_IWARP and not has_answers else 6, offset=offset, role=role))
    outcome = run(*command.split(), "--size", 1000, "--iterations", 10, "--warmup", 0, "--verify",
                  env=device.env)
    assert_fails_well(outcome, f"message 5 on QP 0 is corrupt: the byte at offset {offset} is",
                      returncode=1)
    assert outcome.metrics["client_corrupt"] + outcome.metrics["server_corrupt"] == 1


@pytest.mark.parametrize("op", ["fetch-add", "cmp-swap"])
def test_a_wrong_final_value_is_caught(op):
    device = Device(flip(nth=10, offset=1))
    outcome = run("bandwidth", "--op", op, "--iterations", 10, "--warmup", 0, "--verify",
                  env=device.env)
    assert_fails_well(outcome, r"final value on QP 0 is \d+, not 10", returncode=1)


@FULL
@pytest.mark.kernel
@pytest.mark.not_on_iwarp("Soft-iWARP has no counters")
def test_a_failed_completion_names_its_cause_and_keeps_the_count():
    device = Device(fail_completion(status=10, nth=3, role="client"), modes=["strict"])
    outcome = run("bandwidth", "--size", 8, "--iterations", 100, "--warmup", 0, "--batch", 4,
                  "--signal-every", 4, env=device.env)
    assert_fails_well(outcome, "a WRITE failed", "remote access error", "refused access",
                      r"counters that moved: .*_pkts \+\d", returncode=1)
    assert "flush" not in outcome.output.lower()
    assert outcome.metrics["messages"] == 8


def test_a_failed_round_trip_is_no_sample():
    device = Device(fail_completion(status=1, nth=4, queue="recv", role="client"), modes=["strict"])
    outcome = run("latency", "--iterations", 10, "--warmup", 0, env=device.env)
    assert_fails_well(outcome, "a receive failed", "local length error", returncode=1)
    assert outcome.step("round_trip")["count"] == 3


@pytest.mark.parametrize("command, lost", [
    ("bandwidth --op write --size 8", swallow("send_completion", nth=2, role="client")),
    ("latency --op send --wait event", swallow("recv_completion", nth=2, role="server")),
    ("bandwidth --op send --size 8", swallow("recv_completion", nth=9, role="server")),
    ("latency --op write", swallow("ibv_post_send", nth=2, role="server")),
    ("latency --stream", swallow("ibv_post_send", nth=2, role="client")),
    ("latency --qp-type ud", swallow("ibv_post_send", nth=2)),
])
def test_silence_ends_on_time(command, lost):
    device = Device(lost)
    outcome = run(*command.split(), "--iterations", 300, "--timeout", "1s", env=device.env)
    assert_fails_well(outcome, r"no \w+ came for 1", returncode=1)


def test_a_lost_datagram_is_counted_and_not_credited():
    device = Device(swallow("recv_completion", nth=7, onwards=False, role="server"))
    outcome = run_ok("bandwidth", "--qp-type", "ud", "--iterations", 50, "--warmup", 0,
                     env=device.env)
    assert [outcome.metrics[key] for key in ("sent", "messages", "lost")] == [50, 49, 1]


def test_a_lost_ping_fails_and_the_rest_go_on():
    device = Device(swallow("recv_completion", nth=7, onwards=False, role="server"))
    # Unlike a real loss, a swallowed completion costs the server one of its receives for good.
    outcome = run("latency", "--qp-type", "ud", "--iterations", 20, "--warmup", 0, "--verify",
                  "--receive-depth", 4, env=device.env).expect(1)
    assert [outcome.step("round_trip")[key] for key in ("count", "failed")] == [19, 1]
    assert outcome.metrics["client_corrupt"] == outcome.metrics["server_corrupt"] == 0


def test_a_delay_on_the_server_is_in_the_round_trip_whole():
    device = Device(delay("ibv_post_send", 0.5, nth=3, role="server"))
    outcome = run_ok("latency", "--iterations", 5, "--warmup", 0, env=device.env)
    assert outcome.step("round_trip")["max_ns"] >= 500e6 > outcome.step("post")["max_ns"]


def test_a_paced_run_counts_a_stall_against_all_that_were_due():
    device = Device(delay("ibv_post_send", 0.5, nth=1, role="client"))
    outcome = run("latency", "--rate", 100, "--iterations", 20, "--warmup", 0, env=device.env)
    outcome.expect_shortfall()
    assert outcome.step("round_trip")["min_ns"] >= 300e6 > outcome.step("post")["p50_ns"]


def test_more_inline_than_the_device_has_names_the_limit():
    outcome = run("bandwidth", "--inline", 200, env=Device(modes=["strict"], max_inline=43).env)
    assert_fails_well(outcome, "--inline", r"limit is 43\b", returncode=3)


def test_a_queue_deeper_than_the_device_has_names_the_option():
    assert_fails_well(run("bandwidth", "--depth", 1_000_000), "lower --depth", returncode=3)


@pytest.mark.parametrize("command, number", [
    ("latency", signal.SIGINT), ("bandwidth --size 8 --qp-type ud", signal.SIGTERM),
    ("bandwidth --size 8 --wait event", signal.SIGINT),
    ("latency --stream --size 8", signal.SIGTERM),
])
def test_a_signal_keeps_the_results_so_far(command, number):
    device = Device(send_signal("ibv_post_send", number, nth=40, role="client"))
    outcome = run(*command.split(), "--duration", "1m", "--warmup", 0, "--depth", 8, env=device.env)
    assert outcome.expect(128 + number).result["status"] == "interrupted"
    assert outcome.metrics["messages"] > 0


@FULL
@pytest.mark.time_limit(600)
@pytest.mark.parametrize("command", [
    "bandwidth --op send --srq --wait event", "latency --qp-type ud",
    in_the_lab("bandwidth --op send --srq --wait event --join cm"), in_the_lab("check")])
def test_every_call_may_fail(command):
    arguments = [*command.split(), "--timeout", "1s", "--size", 300]
    arguments += [] if command == "check" else ["--iterations", 2]
    trace = Device(modes=["trace"])
    run_ok(*arguments, env=trace.env)
    harmless = ("destroy", "dealloc", "dereg", "close", "ack", "query_gid")
    for role in ("client", "server"):
        for call in trace.calls(role):
            if any(word in call for word in harmless):
                continue
            device = Device(fail(call, error=errno.ENOMEM, onwards=True, role=role))
            outcome = run(*arguments, env=device.env)
            if device.records("fired"):  # A wait may find its completion without an event.
                assert_fails_well(outcome)
                assert not device.violations()
