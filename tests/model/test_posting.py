"""--post builder, and --precision."""

import pytest

from support.device import Device, delay
from support.stages import in_the_lab
from support.tool import run, run_ok

CHECKED = ("--post", "builder", "--iterations", 40, "--warmup", 0, "--verify", "--wait", "event")


@pytest.mark.parametrize("command", [
    "bandwidth --op send,write,write-imm,read,fetch-add,cmp-swap --size 8",
    "bandwidth --mix write:3K,send:40,read:1K,write-imm:0,cmp-swap --sge 2",
    "bandwidth --op send,write,write-imm,read --size 0,5000 --regions 3",
    in_the_lab("bandwidth --op send,write,write-imm,read --size 0,5000 --join cm --regions 3"),
    "bandwidth --op send --qp-type ud --size 8,1K --rate 200",
    "bandwidth --op send,write --qp-type uc --size 8,1K --rate 200",
    "latency --op send,write-imm,read --size 8,1K"])
@pytest.mark.parametrize("modes", [None, ["strict"]])
@pytest.mark.soft_roce_too
def test_every_operation_goes_through_the_builder_verified(command, modes):
    device = Device(modes=modes or [])
    for result in run_ok(*command.split(), *CHECKED, env=device.env if modes else None).results:
        metrics = result["metrics"]
        assert (result["parameters"]["post"], metrics["messages"]) == ("builder", 40)
        assert metrics["client_verified"] + metrics["server_verified"] >= 40
    device.assert_clean()


@pytest.mark.parametrize("modes, post", [([], "builder"), (["no-wr"], "list"),
                                         in_the_lab([], "list")])
def test_the_default_is_what_the_provider_does_best(modes, post):
    device = Device(modes=modes)
    outcome = run_ok("bandwidth", "--size", 8, "--iterations", 8, "--wait", "event", env=device.env)
    assert outcome.result["parameters"]["post"] == post


def test_a_provider_without_the_builder_says_so():
    outcome = run("bandwidth", "--post", "builder", env=Device(modes=["no-wr"]).env).expect(3)
    assert "use --post list" in outcome.stderr


# A pace that does not change with the host's load.
STEADY = delay("ibv_post_send", 0.005, onwards=True, role="client")


@pytest.mark.parametrize("command", [
    "bandwidth --depth 4", "latency",
    "bandwidth --depth 4 --verify --threads 2"])
def test_a_point_ends_at_its_precision_long_before_its_duration(command):
    outcome = run_ok(*command.split(), "--size", 8, "--wait", "event", "--precision", "30%",
                     "--duration", "1h", env=Device(STEADY).env)
    assert 0 < outcome.metrics["precision"] <= 0.3 and "±" in outcome.stdout


def test_a_precision_out_of_reach_ends_at_the_duration_and_says_so():
    outcome = run_ok("latency", "--wait", "event", "--precision", "0.0001%", "--duration", "1s")
    assert outcome.result["elapsed_ns"] + outcome.metrics["dropped_warmup_ns"] >= 1e9
    assert "--precision was not reached" in outcome.stderr


@pytest.mark.full
@pytest.mark.parametrize("benchmark", ["bandwidth", "latency"])
def test_a_planted_warm_up_is_in_no_figure(benchmark):
    device = Device(delay("ibv_post_send", 3, nth=3, role="client"), STEADY)
    outcome = run_ok(benchmark, "--size", 8, "--depth", 1, "--warmup", 0, "--wait", "event",
                     "--precision", "30%", "--duration", "1h", env=device.env)
    assert outcome.metrics["dropped_warmup_ns"] >= 3e9
    assert benchmark == "bandwidth" or outcome.step("round_trip")["max_ns"] < 3e9
