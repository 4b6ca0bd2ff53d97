"""EFA's SRD, as the test device plays it."""

import pytest

from support.device import Device
from support.failure import assert_fails_well
from support.tool import run, run_ok

FULL = pytest.mark.full


@pytest.mark.parametrize("command", [
    "bandwidth --op write", "latency --op send",
    *(pytest.param(command, marks=FULL) for command in (
        "bandwidth --op send --bidirectional", "bandwidth --op read", "bandwidth --op write-imm",
        "latency --op read", "latency --op write", "latency --op write-imm"))])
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
    pytest.param("--size 2M", "", "max_rdma_size", marks=FULL),
    pytest.param("--join cm", "", "no connection manager", marks=FULL),
])
def test_what_the_efa_lacks_is_named(options, lacks, said):
    device = Device(modes=["efa"], efa_lacks=lacks)
    assert_fails_well(run("bandwidth", "--qp-type", "srd", *options.split(), env=device.env), said,
                      returncode=3)


def test_another_device_has_no_srd():
    assert_fails_well(run("bandwidth", "--qp-type", "srd"), "has no SRD", returncode=3)
