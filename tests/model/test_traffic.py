"""latency and bandwidth: every operation and transport, verified, on strict hardware."""

import pytest

from support.device import Device
from support.paths import ON_IWARP
from support.stages import in_the_lab
from support.tool import Server, run, run_ok

OPERATIONS = [("rc", op) for op in ("send", "write", "write-imm", "read", "fetch-add", "cmp-swap")]
OPERATIONS += [("uc", "send"), ("uc", "write"), ("uc", "write-imm"), ("ud", "send")]
BENCHMARKS = ("latency", "bandwidth")
ATOMICS = ("fetch-add", "cmp-swap")
FULL = pytest.mark.full


def run_strictly(*arguments, **limits):
    device = Device(modes=["strict"], **limits)
    outcome = run_ok(*arguments, env=device.env)
    device.assert_clean()
    assert all(not result["errors"] for result in outcome.results)
    return outcome


def sizes_for(qp_type, op):
    if op in ATOMICS:
        return "8"
    return "1,1001" if qp_type == "ud" else "1,9001"  # inline, and of several packets


def checkers_of(benchmark, op):
    """The ends at which the data of each message arrives."""
    if op == "read" or op in ATOMICS:
        return ["client"]
    return ["client", "server"] if benchmark == "latency" else ["server"]


def mixes():
    """Every operation of both benchmarks. Through rdma_cm the benchmarks take turns."""
    for index, operation in enumerate(OPERATIONS):
        yield from ((benchmark, *operation, "manual") for benchmark in BENCHMARKS)
        yield in_the_lab(BENCHMARKS[index % 2], *operation, "cm")


@pytest.mark.parametrize("benchmark, qp_type, op, join", mixes())
@pytest.mark.two_cpus
def test_every_operation_is_verified(benchmark, qp_type, op, join):
    outcome = run_strictly(benchmark, "--qp-type", qp_type, "--op", op, "--join", join, "--verify",
                           "--size", sizes_for(qp_type, op), "--iterations", 41, "--warmup", 4,
                           "--qps", 2, "--depth", 8, read_depth="4,2")
    for result in outcome.results:
        assert result["parameters"]["join"] == join
        assert result["metrics"]["messages"] == 41
        for side in checkers_of(benchmark, op):
            assert result["metrics"][f"{side}_verified"] == 45
            assert result["metrics"][f"{side}_corrupt"] == 0


@pytest.mark.parametrize("options", [
    "--op write --iterations 101 --depth 16 --batch 7 --signal-every 16 --threads 3 --qps 4",
    "--op read --iterations 50 --depth 4 --batch 9 --signal-every 100 --wait event",
    "--op send --iterations 100 --srq --qps 3 --wait event --verify",
    in_the_lab("--op send --iterations 100 --srq --qps 3 --wait event --verify --join cm"),
    "--op write-imm --iterations 1030 --verify --bidirectional",
    "--op write --iterations 2 --threads 3",
    "--op send --iterations 700 --srq --qps 3 --bidirectional",
    "--op read --iterations 2100 --verify --bidirectional",
    "--op cmp-swap --iterations 2100 --verify --bidirectional",
    "--iterations 99 --relaxed-ordering --mmap --align 64 --fill 7 --verify",
])
@pytest.mark.two_cpus
def test_bandwidth_counts_exactly(options):
    result = run_strictly("bandwidth", "--size", 8, *options.split()).result
    asked = result["parameters"]["iterations"] * (2 if "--bidirectional" in options else 1)
    assert result["metrics"]["messages"] == asked
    assert result["metrics"]["bytes"] == 8 * asked
    assert sum(result["details"]["qp_messages"]) == asked
    assert sum(result["details"]["series"]["messages"]) == asked
    assert result["parameters"]["batch"] <= result["parameters"]["depth"]


@pytest.mark.parametrize("options", [
    "--op send --iterations 1",
    "--op send --iterations 101 --wait event --srq --qps 3 --threads 2 --verify",
    "--op write-imm --iterations 50 --depth 1 --receive-depth 1",
    "--op fetch-add --iterations 1100 --wait event --verify",
])
@pytest.mark.two_cpus
def test_latency_counts_exactly(options):
    outcome = run_strictly("latency", *options.split())
    asked = outcome.result["parameters"]["iterations"]
    assert outcome.step("round_trip")["count"] == outcome.step("post")["count"] == asked
    assert outcome.step("round_trip")["min_ns"] >= outcome.step("post")["min_ns"] > 0


@pytest.mark.parametrize("benchmark, op", [("latency", "write-imm"), ("bandwidth", "send")])
@pytest.mark.two_cpus
def test_a_sweep_from_zero_bytes_gives_every_point(benchmark, op):
    outcome = run_strictly(benchmark, "--op", op, "--size", "0..2,1M", "--iterations", 3)
    assert [result["parameters"]["size"] for result in outcome.results] == [0, 1, 2, 2**20]
    assert all(result["metrics"]["messages"] == 3 for result in outcome.results)
    assert "1 MiB" in outcome.stdout


def test_a_timed_bandwidth_run_adds_up():
    outcome = run_strictly("bandwidth", "--size", "1K", "--duration", "400ms", "--qps", 2,
                           "--depth", 16, "--batch", 1, "--signal-every", 11, "--interval", "50ms")
    result, metrics = outcome.result, outcome.metrics
    assert result["elapsed_ns"] >= 400e6
    assert metrics["messages_per_second"] * result["elapsed_ns"] / 1e9 == pytest.approx(
        metrics["messages"])
    assert metrics["bytes_per_second"] == pytest.approx(1024 * metrics["messages_per_second"])
    assert metrics["client_cpu_ns"] > metrics["server_cpu_ns"] > 0
    series = result["details"]["series"]
    assert series["interval_ns"] == 50e6 and sum(series["messages"]) == metrics["messages"]
    assert len(series["messages"]) == -(-result["elapsed_ns"] // 50_000_000)
    assert min(result["details"]["qp_messages"]) > 0
    assert "Gb/s" in outcome.stdout and "GiB/s" not in outcome.stdout


def test_a_timed_latency_run_has_percentiles():
    outcome = run_ok("latency", "--duration", "300ms")
    trips = outcome.step("round_trip")
    assert trips["count"] == outcome.metrics["messages"] > 0
    assert 0 < trips["min_ns"] <= trips["p50_ns"] <= trips["p99_ns"] <= trips["max_ns"]
    assert trips["sum_ns"] <= outcome.result["elapsed_ns"] >= 300e6
    assert outcome.metrics["one_way_estimate_ns"] == trips["p50_ns"] / 2


@pytest.mark.parametrize("benchmark", ["latency", "bandwidth"])
def test_a_paced_run_is_never_ahead_of_its_rate(benchmark):
    outcome = run_strictly(benchmark, "--size", 8, "--rate", 200, "--iterations", 60, "--qps", 2,
                           "--warmup", 0, "--wait", "event")
    assert outcome.metrics["messages"] == 60
    assert outcome.result["elapsed_ns"] >= 299e6


def test_a_slow_rate_neither_paces_the_warm_up_nor_warns():
    outcome = run_ok("bandwidth", "--size", 8, "--rate", 2, "--duration", "1s", deadline=30)
    assert 1 <= outcome.metrics["messages"] <= 2
    assert outcome.result["parameters"]["warmup"] == 100
    assert not any("--rate" in warning for warning in outcome.result["warnings"])


@pytest.mark.two_cpus
def test_a_stream_reaches_several_receivers():
    peers = [Server().peer, Server().peer]
    outcome = run_strictly("latency", *peers, "--stream", "--iterations", 101, "--warmup", 0,
                           "--verify", "--depth", 8, "--cycles")
    assert outcome.step("post")["count"] == outcome.metrics["messages"] == 202
    assert outcome.step("arrival_gap", "server")["count"] == 200
    assert [outcome.result["details"][f"peer_{index}"]["count"] for index in (0, 1)] == [100, 100]
    assert " cyc" in outcome.stdout


def test_a_timed_stream_ends_on_both_sides():
    outcome = run_strictly("latency", "--stream", "--size", 64, "--duration", "200ms", "--qps", 2,
                           "--warmup", 0, "--verify")
    assert outcome.metrics["server_verified"] == outcome.metrics["messages"] > 0


@pytest.mark.parametrize("modes, options, warns", [
    (["in-order"], [], False),
    (["in-order"], ["--relaxed-ordering"], True),
    ([], [], True),
])
def test_a_marker_that_proves_nothing_is_warned_of(modes, options, warns):
    outcome = run_ok("latency", "--op", "write", "--iterations", 2, *options,
                     env=Device(modes=modes).env)
    assert any("marker" in warning for warning in outcome.result["warnings"]) == warns


@pytest.mark.two_cpus
@FULL
@pytest.mark.kernel  # Only a software device has so short a CQ.
def test_queues_beyond_one_cq_get_more():
    device = Device(modes=["strict", "trace"])
    outcome = run_ok("bandwidth", "--size", 128, "--qps", 9, "--depth", 4096, "--iterations", 90,
                     "--wait", "event", env=device.env)
    assert outcome.metrics["messages"] == 90
    assert device.calls()["ibv_create_cq"] == (3 if ON_IWARP else 2)  # iWARP adds one of its own.
    device.assert_clean()


def test_the_default_inline_size_fits_the_device():
    outcome = run_strictly("latency", "--size", "32,33", "--iterations", 2, max_inline=32)
    assert [result["parameters"]["inline"] for result in outcome.results] == [32, 0]


@pytest.mark.parametrize("benchmark, churn", [
    ("bandwidth", "mr:100"),
    ("latency", "qp"),
    in_the_lab("latency", "connect"), in_the_lab("bandwidth", "connect:20"),
])
def test_churn_is_measured_beside_quiet(benchmark, churn):
    outcome = run_strictly(benchmark, "--size", 8, "--duration", "400ms", "--churn", churn,
                           "--wait", "event")
    metrics = outcome.metrics
    assert outcome.step("churn")["count"] > 0
    if benchmark == "latency":
        ratio = outcome.step("churned_round_trip")["p50_ns"] / outcome.step("round_trip")["p50_ns"]
        assert metrics["churn_p50_ratio"] == pytest.approx(ratio)
    else:
        ratio = metrics["churned_messages_per_second"] / metrics["messages_per_second"]
        assert metrics["churn_rate_ratio"] == pytest.approx(ratio)
    assert "×" in outcome.stdout


def test_on_demand_paging_is_refused_where_there_is_none():
    assert "paging" in run("bandwidth", "--odp", "explicit").expect(3).output


@FULL
@pytest.mark.kernel
@pytest.mark.newest
@pytest.mark.parametrize("op", ["send", "write", "read"])
def test_on_demand_paging(op):
    outcome = run_ok("bandwidth", "--op", op, "--odp", "explicit", "--iterations", 20, "--verify",
                     "--wait", "event")
    assert outcome.metrics["messages"] == 20


@FULL
def test_the_largest_message(model):
    assert run_ok("bandwidth", "--size", "1G", "--iterations", 1).metrics["bytes"] == 2**30


@FULL
@pytest.mark.kernel
def test_a_message_above_the_port_s_limit_names_it():
    # Soft-RoCE carries 8 MiB on 6.1, and 2 GiB on the newest kernel.
    most = run_ok("devices").document["devices"][0]["limits"]["max_message_bytes"]
    if most >= 2**30:
        pytest.skip("this kernel's Soft-RoCE takes every size")
    assert f"lower --size to {most}" in run("bandwidth", "--size", most + 1).expect(3).stderr
