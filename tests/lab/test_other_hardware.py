"""What adapters do and Soft-RoCE does not, as the test device plays it."""

import errno
import re
from pathlib import Path

import pytest

from support.device import Device, delay, fail, fail_completion
from support.failure import assert_fails_well
from support.process import wait_until
from support.tool import run, run_ok, start

FATAL_ERROR = 19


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


def test_an_asynchronous_event_is_in_the_error():
    device = Device(fail_completion(FATAL_ERROR, role="client"))
    assert_fails_well(run("bandwidth", "--size", 8, "--iterations", 10, env=device.env),
                      "the device reported: local catastrophic error", returncode=1)


@pytest.mark.parametrize("join", ["manual", "cm"])
def test_the_service_level_reaches_both_ends(join):
    device = Device(modes=["trace"])
    run_ok("latency", "--join", join, "--sl", 5, "--iterations", 1, env=device.env)
    assert {(one.role, one.text) for one in device.records("path")} == {
        ("client", "sl 5"), ("server", "sl 5")}


@pytest.mark.full
@pytest.mark.parametrize("join", ["manual", "cm"])
def test_a_partition_key_that_the_port_lacks_is_refused(join):
    arguments = ["latency", "--join", join, "--iterations", 1, "--pkey-index"]
    run_ok(*arguments, 0)
    assert_fails_well(run(*arguments, 9), "--pkey-index")


@pytest.mark.two_cpus
def test_threads_keep_to_the_device_s_numa_node(scratch):
    beside_cpu_1 = f"""
        real=$(realpath /sys/class/infiniband/rxe0)
        mkdir -p {scratch}/rxe0/device
        ln -s $real/* {scratch}/rxe0
        echo 0 >{scratch}/rxe0/device/numa_node
        echo 1 >{scratch}/rxe0/device/local_cpulist
        mount --bind {scratch} /sys/class/infiniband
        exec "$@" """
    device = Device(delay("ibv_post_send", 1, role="client"))
    process = start("bandwidth", "--size", 8, "--iterations", 1, "--wait", "event", env=device.env,
                    prefix=["unshare", "-m", "sh", "-ec", beside_cpu_1, "sh"])
    wait_until(lambda: device.records("fired"), "the first post")
    status = Path(f"/proc/{process.pid}/status").read_text()
    assert re.search(r"Cpus_allowed_list:\s*(\S+)", status)[1] == "1"
    assert process.wait().expect(0).document["hosts"][0]["device"]["numa_node"] == 0


def test_a_service_level_that_roce_cannot_carry_is_warned_of():
    assert "eight priorities" in run_ok("latency", "--sl", 9, "--iterations", 1).stderr


def test_a_send_queue_within_max_qp_wr_that_is_refused_is_explained():
    device = Device(fail("ibv_create_qp", error=errno.EINVAL, onwards=True, role="client"))
    assert_fails_well(run("bandwidth", env=device.env), "max_qp_wr", "shorter queues")
