"""latency and bandwidth where the true answer is planted. tests/datapath has the like natively."""

import os
import signal

import pytest

from support.device import Device, delay, send_signal, swallow
from support.failure import assert_fails_well
from support.process import Process
from support.tool import Server, run, run_ok

EVENTS = ("--wait", "event")


def warnings_of(outcome):
    return "\n".join(outcome.result["warnings"])


@pytest.mark.parametrize("role", ["server", "client"])
def test_a_stall_at_the_end_counts_against_all_that_fell_due(role):
    device = Device(delay("ibv_post_send", 0.6, nth=15, role=role))
    outcome = run_ok("latency", "--rate", 50, "--duration", "400ms", "--warmup", 0, *EVENTS,
                     env=device.env)
    assert outcome.step("round_trip")["count"] == 20
    assert outcome.step("round_trip")["p90_ns"] >= 500e6
    assert "backlog" in warnings_of(outcome)


def test_each_direction_has_its_own_window(model):
    model.port(host=1).send_rate = 20e6
    model.port(host=2).send_rate = 1e6
    outcome = run_ok("bandwidth", Server(host=2).peer, "--bidirectional", "--size", "4K",
                     "--depth", 4, "--iterations", 30, "--warmup", 0, *EVENTS)
    outward, back = (8 * outcome.metrics[f"{end}_bytes_per_second"] for end in ("client", "server"))
    assert back <= 1e6 and 2 * back < outward <= 20e6
    assert "one direction ran alone" in warnings_of(outcome)


@pytest.mark.parametrize("qp_type", ["rc", "uc"])
def test_an_interrupted_run_both_ways_has_no_zero_and_no_half_total(qp_type):
    device = Device(send_signal("ibv_post_send", signal.SIGINT, nth=100, role="client"))
    outcome = run("bandwidth", "--bidirectional", "--qp-type", qp_type, "--size", 8, "--depth", 2,
                  "--duration", "1m", "--warmup", 0, *EVENTS, env=device.env).expect(130)
    rates = {name: rate for name, rate in outcome.metrics.items() if name.endswith("_per_second")}
    assert rates and set(rates) <= {"client_bytes_per_second", "server_bytes_per_second"}
    assert all(rates.values()) and "Gb/s" in outcome.stdout


def test_the_wait_for_a_lost_message_is_in_no_sample():
    device = Device(swallow("recv_completion", nth=2, onwards=False, role="server"))
    outcome = run("latency", "--qp-type", "ud", "--rate", 100, "--iterations", 10, "--warmup", 0,
                  "--receive-depth", 4, *EVENTS, env=device.env).expect(1)
    assert outcome.metrics["lost"] == 1
    assert outcome.step("round_trip")["p50_ns"] < 800e6


def test_a_growing_backlog_is_warned_of_and_is_in_no_one_way_estimate():
    device = Device(delay("ibv_post_send", 0.01, onwards=True, role="server"))
    outcome = run_ok("latency", "--rate", 1000, "--iterations", 30, "--warmup", 0, *EVENTS,
                     env=device.env)
    assert 5e6 <= outcome.metrics["one_way_estimate_ns"] < outcome.step("round_trip")["p50_ns"] / 6
    assert "backlog grew" in warnings_of(outcome)


@pytest.mark.parametrize("iterations", [1, 4])
def test_an_unreliable_run_reads_no_more_than_the_link_carried(model, iterations):
    model.port().send_rate = 5e6
    outcome = run_ok("bandwidth", Server(host=2).peer, "--qp-type", "uc", "--size", "256K",
                     "--iterations", iterations, "--warmup", 0, *EVENTS)
    assert outcome.metrics["messages"] == iterations
    assert 0 < outcome.metrics["bits_per_second"] <= 5e6


def test_a_polling_thread_that_shares_its_cpu_is_warned_of():
    one_cpu = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    Process("sh", "-c", "while :; do :; done", prefix=one_cpu)
    outcome = run_ok("bandwidth", "--size", 8, "--duration", "100ms", prefix=one_cpu,
                     env=Device(modes=["instant"]).env)
    assert "a polling thread of the client had a CPU for only" in warnings_of(outcome)


def test_a_figure_above_the_line_rate_is_warned_of(model):
    outcome = run_ok("bandwidth", "--iterations", 10_000, env=Device(modes=["instant"]).env)
    assert outcome.metrics["link_fraction"] > 1
    assert "above the port's line rate of 10.0 Gb/s" in warnings_of(outcome)


@pytest.mark.parametrize("command", [
    "latency", "bandwidth", "bandwidth --batch 8 --threads 2",
])
def test_the_slowest_rate_gives_a_measurement_or_a_failure(command):
    arguments = [*command.split(), "--rate", 1, "--size", 8, "--warmup", 0, *EVENTS]
    assert run_ok(*arguments).metrics["messages"] == 1
    assert_fails_well(run(*arguments, "--duration", "10ms"), "nothing was measured", "falls due",
                      returncode=1)


@pytest.mark.parametrize("command, is_relaxed", [
    ("bandwidth", True), ("bandwidth --no-relaxed-ordering", False), ("latency --op write", False),
])
def test_the_result_says_whether_ordering_was_relaxed(command, is_relaxed):
    outcome = run_ok(*command.split(), "--size", 8, "--iterations", 1)
    assert outcome.result["parameters"]["relaxed_ordering"] is is_relaxed
