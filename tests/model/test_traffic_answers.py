"""latency and bandwidth where the true answer is planted. tests/datapath has the like natively."""

import os
import signal
import time

import pytest

from support.device import Device, delay, send_signal, swallow
from support.failure import assert_fails_well
from support.process import Process
from support.tool import Server, run, run_ok, start

EVENTS = ("--wait", "event")


def warnings_of(outcome):
    return "\n".join(outcome.result["warnings"])


@pytest.mark.parametrize("role", ["server", "client"])
def test_a_stall_at_the_end_counts_against_all_that_fell_due(role):
    device = Device(delay("ibv_post_send", 0.6, nth=15, role=role))
    outcome = run("latency", "--rate", 50, "--duration", "400ms", "--warmup", 0, *EVENTS,
                  env=device.env).expect_shortfall()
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


def test_a_growing_backlog_is_no_pass_and_is_in_no_one_way_estimate():
    device = Device(delay("ibv_post_send", 0.01, onwards=True, role="server"))
    outcome = run("latency", "--rate", 1000, "--iterations", 30, "--warmup", 0, *EVENTS,
                  env=device.env).expect_shortfall()
    assert 5e6 <= outcome.metrics["one_way_estimate_ns"] < outcome.step("round_trip")["p50_ns"] / 6
    assert "backlog grew" in warnings_of(outcome)


@pytest.mark.parametrize("iterations", [1, 4])
def test_an_unreliable_run_reads_no_more_than_the_link_carried(model, iterations):
    model.port().send_rate = 5e6
    outcome = run_ok("bandwidth", Server(host=2).peer, "--qp-type", "uc", "--size", "256K",
                     "--iterations", iterations, "--warmup", 0, *EVENTS)
    assert outcome.metrics["messages"] == iterations
    assert 0 < outcome.metrics["bits_per_second"] <= 5e6


def test_a_polling_thread_that_shares_its_cpu_is_disturbed():
    one_cpu = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    Process("sh", "-c", "while :; do :; done", prefix=one_cpu)
    outcome = run_ok("bandwidth", "--size", 8, "--duration", "100ms", prefix=one_cpu,
                     env=Device(modes=["instant"]).env)
    assert outcome.metrics["disturbed"] and "was kept from a CPU" in warnings_of(outcome)


def test_a_polling_thread_that_was_stopped_is_disturbed():
    client = start("latency", "--duration", "1s", "--live", "-", "--interval", "50ms")
    client.wait_for_output("end_ns")
    client.signal(signal.SIGSTOP)
    time.sleep(1)
    client.signal(signal.SIGCONT)
    if "busy threads share" in warnings_of(outcome := client.wait().expect(0)):
        pytest.skip("with one CPU no thread polls")
    assert "it was stopped" in warnings_of(outcome)


def test_another_client_disturbs_only_on_the_same_port(infiniband):
    server = Server(host=2)
    start("latency", server.peer, "--device", "mlx5_0", "--peer-device", "mlx5_0", "--rate", 10,
          "--duration", "1m", *EVENTS, "--live", "-",
          "--interval", "100ms").wait_for_output("end_ns")
    for device, is_disturbed in ("mlx5_0", True), ("mlx5_1", False):
        outcome = run_ok("latency", server.peer, "--device", device, "--peer-device", device,
                         "--iterations", 5, *EVENTS)
        assert ("another client" in warnings_of(outcome)) == is_disturbed


@pytest.mark.parametrize("direction", [(), ("--bidirectional",)])
def test_a_bandwidth_that_misses_its_rate_is_no_pass(model, direction):
    model.port(host=2 if direction else 1).send_rate = 1e6
    outcome = run("bandwidth", Server(host=2).peer, *direction, "--size", "1K", "--depth", 2,
                  "--rate", 400, "--duration", "500ms", *EVENTS).expect_shortfall()
    assert "could not keep --rate 400" in outcome.output and outcome.metrics["messages"] > 0


@pytest.mark.parametrize("first_lost, returncode", [(10, 1), (90, 0)])
def test_losing_most_messages_fails(first_lost, returncode):
    device = Device(swallow("recv_completion", nth=first_lost, role="server"))
    outcome = run("bandwidth", "--qp-type", "ud", "--iterations", 100, "--warmup", 0, *EVENTS,
                  env=device.env)
    outcome.expect_shortfall() if returncode else outcome.expect(0)
    assert outcome.metrics["lost"] == 101 - first_lost


def test_precision_keeps_a_message_that_was_lost_in_a_slow_start():
    device = Device(swallow("recv_completion", nth=2, onwards=False, role="server"),
                    delay("ibv_post_send", 0.3, nth=1, role="client"))
    outcome = run("latency", "--qp-type", "ud", "--precision", "30%", "--warmup", 0,
                  "--receive-depth", 4, *EVENTS, env=device.env).expect(1)
    assert outcome.metrics["lost"] == 1


def test_a_loopback_says_so_and_has_no_share_of_a_link(model):
    brief = ("--iterations", 10, *EVENTS)
    outcome = run("bandwidth", *brief, "--expect", "link_fraction > 0%").expect(1)
    assert outcome.result["parameters"]["loopback"] and "link_fraction" not in outcome.metrics
    assert "Over loopback" in outcome.stdout and "of link" not in outcome.stdout
    assert run_ok("latency", Server().peer, *brief).result["parameters"]["loopback"]
    assert "loopback" not in str(run_ok("bandwidth", Server(host=2).peer, *brief).result)


def test_a_figure_above_the_line_rate_is_warned_of(model):
    env = Device(modes=["instant"]).env
    outcome = run_ok("bandwidth", Server(host=2, env=env).peer, "--iterations", 10_000, env=env)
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
