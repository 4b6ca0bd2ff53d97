"""EFA and its SRD, as the test device plays it."""

import pytest

from support.device import Device
from support.failure import assert_fails_well
from support.tool import run, run_ok


@pytest.mark.parametrize("command", [
    "bandwidth --op write", "latency --op send",
    "bandwidth --op send --bidirectional", "bandwidth --op read", "bandwidth --op write-imm",
    "latency --op read", "latency --op write", "latency --op write-imm"])
def test_every_operation_is_verified(command):
    device = Device(modes=["strict", "efa"], max_inline=32)
    outcome = run_ok(*command.split(), "--qp-type", "srd", "--size", "8,8K", "--iterations", 10,
                     "--warmup", 0, "--qps", 2, "--verify", env=device.env)
    device.assert_clean()
    for result in outcome.results:
        metrics = result["metrics"]
        assert metrics["messages"] == (20 if "bidirectional" in command else 10)
        assert metrics["client_verified"] + metrics["server_verified"] >= metrics["messages"]
        assert result["parameters"]["signal_every"] == 1


@pytest.mark.parametrize("options, lacks, said", [
    ("", "write", "has no WRITEs"),
    ("--size 2M", "", "max_rdma_size"),
    ("--join cm", "", "no connection manager"),
])
def test_what_the_efa_lacks_is_named(options, lacks, said):
    device = Device(modes=["efa"], efa_lacks=lacks)
    assert_fails_well(run("bandwidth", "--qp-type", "srd", *options.split(), env=device.env), said,
                      returncode=3)


def test_another_device_has_no_srd():
    assert_fails_well(run("bandwidth", "--qp-type", "srd"), "has no SRD", returncode=3)


@pytest.mark.parametrize("benchmark", ["bandwidth", "latency"])
def test_efa_carries_datagrams_that_are_all_signalled(benchmark):
    device = Device(modes=["strict", "efa"], max_inline=32)
    outcome = run_ok(benchmark, "--qp-type", "ud", "--size", 64, "--iterations", 40, "--verify",
                     "--signal-every", 8, env=device.env)
    device.assert_clean()
    assert outcome.result["parameters"]["signal_every"] == 1
    assert outcome.metrics["messages"] == 40
    assert "signals every send" in outcome.stderr


def test_efa_is_told_to_use_datagrams():
    assert_fails_well(run("latency", env=Device(modes=["efa"]).env), "--qp-type ud", returncode=3)


def test_efa_makes_address_handles():
    device = Device(modes=["efa"])
    assert run_ok("resource", "ah", "--count", 2, env=device.env).metrics["completed"] == 2
    device.assert_clean()
