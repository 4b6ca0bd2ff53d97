"""Events, service levels, partitions, NUMA nodes and limits of an adapter."""

import errno
import os
import re
from pathlib import Path

import pytest

from support.device import Device, delay, fail, fail_completion
from support.failure import assert_fails_well
from support.process import wait_until
from support.stages import in_the_lab
from support.tool import run, run_ok, start

FATAL_ERROR = 19


def test_an_asynchronous_event_is_in_the_error():
    device = Device(fail_completion(FATAL_ERROR, role="client"))
    assert_fails_well(run("bandwidth", "--size", 8, "--iterations", 10, env=device.env),
                      "the device reported: local catastrophic error", returncode=1)


@pytest.mark.parametrize("join", ["manual", in_the_lab("cm")])
def test_the_service_level_reaches_both_ends(join):
    device = Device(modes=["trace"])
    run_ok("latency", "--join", join, "--sl", 5, "--iterations", 1, env=device.env)
    assert {(one.role, one.text) for one in device.records("path")} == {
        ("client", "sl 5"), ("server", "sl 5")}


@pytest.mark.parametrize("join", ["manual", in_the_lab("cm")])
def test_a_partition_key_that_the_port_lacks_is_refused(join):
    arguments = ["latency", "--join", join, "--iterations", 1, "--pkey-index"]
    run_ok(*arguments, 0)
    assert_fails_well(run(*arguments, 9), "--pkey-index")


def test_threads_keep_to_the_device_s_numa_node(model):
    cpu = str(max(os.sched_getaffinity(0)))
    model.update()
    (model.tree_of(1) / "class/infiniband/mlx5_0/device/local_cpulist").write_text(cpu)
    device = Device(delay("ibv_post_send", 1, role="client"))
    process = start("bandwidth", "--size", 8, "--iterations", 1, "--wait", "event", env=device.env)
    wait_until(lambda: device.records("fired"), "the first post")
    status = Path(f"/proc/{process.pid}/status").read_text()
    assert re.search(r"Cpus_allowed_list:\s*(\S+)", status)[1] == cpu
    assert process.wait().expect(0).document["hosts"][0]["device"]["numa_node"] == 0


def test_a_service_level_that_roce_cannot_carry_is_warned_of():
    assert "eight priorities" in run_ok("latency", "--sl", 9, "--iterations", 1).stderr


def test_a_send_queue_within_max_qp_wr_that_is_refused_is_explained():
    device = Device(fail("ibv_create_qp", error=errno.EINVAL, onwards=True, role="client"))
    assert_fails_well(run("bandwidth", env=device.env), "max_qp_wr", "shorter queues")
