"""Traffic in the shapes of real software: working sets, SGEs, mixes, loads and the plans."""

import pytest

from support.device import Device, delay, flip
from support.stages import in_the_lab
from support.tool import Server, run, run_ok

FULL = pytest.mark.full
OPS = "send,write,write-imm,read,fetch-add,cmp-swap"
MIX = "write:3K*3,send:100,read:2K,write-imm:0,fetch-add,cmp-swap"
CHECKED = ("--verify", "--wait", "event")


def verified(result):
    metrics = result["metrics"]
    assert metrics["client_corrupt"] == metrics["server_corrupt"] == 0
    return metrics["client_verified"] + metrics["server_verified"]


def run_strictly(*arguments, **options):
    device = Device(modes=["strict"], **options)
    outcome = run_ok(*arguments, env=device.env)
    device.assert_clean()
    return outcome


@pytest.mark.parametrize("more", [
    "--access random --qps 3 --threads 2 --bidirectional",
    in_the_lab("--working-set 4K --join cm")])
def test_every_operation_walks_verified(more):
    outcome = run_strictly("bandwidth", "--op", OPS, "--size", 8, "--regions", 7, "--iterations",
                           90, "--warmup", 0, *CHECKED, *more.split())
    assert [result["parameters"]["op"] for result in outcome.results] == OPS.split(",")
    assert {verified(result) for result in outcome.results} == {180 if "bidi" in more else 90}


@pytest.mark.parametrize("more", [
    "--op send,write,write-imm --reply-size 900 --sge 3",
    "--op send --qp-type ud --reply-size 1000 --srq --qps 2",
    "--op read,fetch-add", "--stream"])
def test_latency_walks_verified(more):
    outcome = run_strictly("latency", "--size", 8, "--regions", 5, "--iterations", 60, "--warmup",
                           0, "--verify", *more.split())
    assert {verified(result) for result in outcome.results} == {120 if "reply" in more else 60}
    assert all("one_way_estimate_ns" not in result["metrics"] for result in outcome.results)


@pytest.mark.parametrize("more", [
    "--sge 3 --regions 4",
    "--bidirectional --srq",
    "--qps 2 --threads 2 --batch 3"])
def test_a_mix_is_counted_exactly(more):
    outcome = run_strictly("bandwidth", "--mix", MIX, "--iterations", 80, "--warmup", 0, *CHECKED,
                           *more.split())
    rounds = 20 if "bidi" in more else 10
    assert [(entry["op"], entry["size"], entry["messages"])
            for entry in outcome.result["details"]["mix"]][:3] == [("write", 3072, 3 * rounds),
                                                                   ("send", 100, rounds),
                                                                   ("read", 2048, rounds)]
    assert outcome.metrics["bytes"] == rounds * (3 * 3072 + 100 + 2048 + 16)
    assert verified(outcome.result) == 8 * rounds
    assert "write-imm" in outcome.stdout


@FULL
@pytest.mark.iwarp
def test_a_mix_and_a_load_keep_to_their_credit_on_iwarp():
    outcome = run_ok("bandwidth", "--mix", "write:1K*5,send:64,read:1K", "--iterations", 700,
                     "--warmup", 0, "--receive-depth", 4, "--regions", 3, *CHECKED)
    assert verified(outcome.result) == 700
    outcome = run_ok("latency", "--load", "write:4K,send:64", "--iterations", 40, "--wait", "event")
    assert outcome.step("loaded_round_trip")["count"] == 40
    assert "no flow labels" in run("bandwidth", "--flow-label", 3).expect(3).stderr


def test_damage_in_a_later_range_is_found():
    device = Device(flip(5, 2000, role="client"))
    outcome = run("bandwidth", "--size", "3K", "--sge", 3, "--regions", 3, "--iterations", 9,
                  "--warmup", 0, *CHECKED, env=device.env).expect(1)
    assert "message 4 on QP 0 is corrupt: the byte at offset 2000" in outcome.stderr


@FULL
def test_a_small_translation_cache_shows_its_knee():
    """A miss is a planted 5 ms, so no more than 200 messages a second can miss."""
    outcome = run_ok("bandwidth", "--size", 8, "--regions", "4..64", "--iterations", 256,
                     "--warmup", 64, "--wait", "event", env=Device(cache="16,5000").env)
    rates = [result["metrics"]["messages_per_second"] for result in outcome.results]
    assert [rate <= 200 for rate in rates] == [False, False, False, True, True]


@pytest.mark.parametrize("option, limit", [("--sge 1000", "max_sge"),
                                           ("--op read --reads-in-flight 200", "rd_atom"),
                                           in_the_lab("--size 8 --regions 1000000", "max_mr")])
def test_more_than_the_device_has_is_refused(option, limit):
    assert limit in run("bandwidth", *option.split()).expect(3).stderr


@pytest.mark.parametrize("join", ["manual", in_the_lab("cm")])
def test_the_reads_in_flight_reach_the_qp(join):
    device = Device(modes=["trace", "strict"])
    run_ok("bandwidth", "--op", "read", "--reads-in-flight", 3, "--iterations", 8, "--join", join,
           "--wait", "event", env=device.env)
    assert {record.text for record in device.records("attribute")
            if "reads" in record.text} == {"reads 3"}


@FULL
def test_each_qp_gets_its_flow_label_and_a_slow_one_stands_out():
    """Each thread has one QP, and a planted delay holds up whichever posts first."""
    device = Device(delay("ibv_post_send", 4, role="client"), modes=["trace"])
    outcome = run_ok("bandwidth", "--size", 8, "--qps", 3, "--threads", 3, "--flow-label", 100,
                     "--flow-label-step", 10, "--iterations", 300, "--warmup", 0, "--wait", "event",
                     env=device.env)
    qps = outcome.result["details"]["qps"]
    assert [(qp["flow_label"], qp["messages"]) for qp in qps] == [(100, 100), (110, 100),
                                                                  (120, 100)]
    assert sorted(record.text for record in device.records("attribute")
                  if "label" in record.text) == [
                      f"flow label {label}" for label in (100, 100, 110, 110, 120, 120)]
    slowest = min(qps, key=lambda qp: qp["bytes_per_second"])
    assert slowest["bytes_per_second"] <= 800 / 4
    assert any(
        str(slowest["flow_label"]) in warning for warning in outcome.result["warnings"]
        if "median" in warning)


@pytest.mark.two_cpus
@pytest.mark.parametrize("more", ["", "--load-qps 2", in_the_lab("--join cm --load-qps 2")])
def test_a_load_runs_beside_half_of_the_round_trips_in_its_own_class(more):
    device = Device(modes=["trace", "strict"])
    outcome = run_ok("latency", "--load", "write:4K*3,send:64", "--tos", 32, "--load-tos", 96,
                     "--iterations", 40, *CHECKED, *more.split(), env=device.env)
    quiet, loaded = outcome.step("round_trip"), outcome.step("loaded_round_trip")
    assert quiet["count"] == loaded["count"] == 40 and outcome.metrics["load_bytes_per_second"] > 0
    assert outcome.metrics["load_p99_ratio"] == pytest.approx(loaded["p99_ns"] / quiet["p99_ns"])
    assert {record.text for record in device.records("attribute")
            if "class" in record.text} == {"class 32", "class 96"}
    assert "under load" in outcome.stdout
    device.assert_clean()


@pytest.mark.parametrize("more", [
    "--verify --regions 3 --op read",
    "--verify --op send --bidirectional",
    "--qp-type uc --rate 500"])
def test_bandwidth_takes_several_peers(more):
    peers = [Server().peer for _ in range(3)]
    outcome = run_ok("bandwidth", *peers, "--size", "1K", "--qps", 2, "--iterations", 50, "--wait",
                     "event", *more.split())
    each = 100 if "bidi" in more else 50
    assert outcome.metrics["messages"] == sum(
        outcome.result["details"]["series"]["messages"]) == 3 * each
    assert [(entry["peer"].split()[-1], entry["messages"])
            for entry in outcome.result["details"]["peers"]] == [(peer, each) for peer in peers]


def test_lists_give_a_row_for_each_point():
    outcome = run_ok("bandwidth", "--op", "write,read", "--depth", "4,8", "--batch", "1,2", "--mtu",
                     "512,1024", "--size", 8, "--iterations", 8, "--wait", "event")
    assert len({
        tuple(result["parameters"][key] for key in ("op", "depth", "batch", "mtu"))
        for result in outcome.results}) == 16
    assert {"op", "depth", "batch", "mtu"} <= set(outcome.stdout.splitlines()[2].split())


@FULL
@pytest.mark.time_limit(180)
@pytest.mark.parametrize("name", ["rpc", "nccl", "kv-cache", "storage"])
def test_each_built_in_plan_runs(name):
    outcome = run_ok("run", name, "--peer", Server().peer, deadline=170)
    assert len(outcome.results) >= 3
    assert {(result["status"], result["metrics"]["messages"] > 0)
            for result in outcome.results} == {("ok", True)}


@pytest.mark.parametrize("planted", [True, False])
def test_registration_is_timed_beside_a_copy(planted):
    device = Device(*[delay("ibv_dereg_mr", 0.02, onwards=True)] * planted)
    outcome = run_ok("registration", "--largest", "8K", "--count", 5, env=device.env)
    sizes = outcome.result["details"]["sizes"]
    assert [size["size"] for size in sizes] == [1024, 2048, 4096, 8192]
    assert all(size["register_ns"] >= 20e6 * planted and size["copy_ns"] > 0 for size in sizes)
    if planted:
        assert "Copying is still cheaper at 8 KiB" in outcome.stdout
        assert "break_even_bytes" not in outcome.metrics
    device.assert_clean()
