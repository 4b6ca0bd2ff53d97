"""`resource` at a limit, and under a signal."""

import errno
import signal

import pytest

from support.device import Device, delay, fail
from support.failure import assert_fails_well, assert_nothing_left, rdma_objects
from support.process import wait_until
from support.tool import run, run_ok, start


def assert_ceiling(outcome, name, ceiling=None):
    reached = outcome.metrics["ceiling"]
    assert outcome.result["details"]["limit"]["name"] == name
    assert reached == (ceiling or reached) > 0
    assert outcome.step("create")["count"] == outcome.step("destroy")["count"] == reached
    assert f"{reached:,}" in outcome.output and name in outcome.output
    assert_nothing_left(outcome)


def test_the_memlock_limit_is_named_with_the_need_and_the_host():
    """Field case: ulimit -l 64 as an ordinary user."""
    outcome = run("resource", "mr", "--size", "16K", "--count", 8, user=True, ulimits=["-l 64"])
    assert_fails_well(outcome, "only 64 KiB", "needs 128 KiB", "after 4 of 8", "on host1",
                      "ulimit -l", returncode=1)
    assert_ceiling(outcome, "RLIMIT_MEMLOCK", 4)
    assert outcome.step("create")["failed"] == outcome.metrics["failed"] == 1


@pytest.mark.parametrize("arguments, call", [
    ([], "ibv_reg_mr"), (["--lock"], "mlock"), (["--destroy", "crash"], "ibv_reg_mr")])
def test_a_region_above_the_memlock_limit_fails_well(arguments, call):
    outcome = run("resource", "mr", "--size", "1M", *arguments, user=True, ulimits=["-l 64"])
    assert_fails_well(outcome, call, "1 MiB", "only 64 KiB", returncode=1)


def test_the_memlock_limit_binds_root_only_without_the_capability():
    outcome = run_ok("resource", "mr", "--memlock", "64K")
    assert "--drop-ipc-lock" in outcome.stderr
    outcome = run_ok("resource", "mr", "--memlock", "64K", "--drop-ipc-lock", "--count", "max")
    assert_ceiling(outcome, "RLIMIT_MEMLOCK", 16)


def test_a_user_cannot_raise_the_hard_limit():
    outcome = run("resource", "mr", "--memlock", "1M", user=True, ulimits=["-l 64"])
    assert_fails_well(outcome, "hard limit is 64 KiB")


def test_the_soft_limit_on_files_is_raised():
    """Field case: ulimit -n 64 and many contexts."""
    assert run_ok("resource", "uctx", ulimits=["-S -n 64"]).step("create")["count"] == 100


@pytest.mark.parametrize("arguments", [["uctx"], ["pd", "--threads", 40, "--contexts", "each"]])
def test_the_hard_limit_on_files_is_named(arguments):
    outcome = run("resource", *arguments, ulimits=["-n 64"], user=True)
    assert_fails_well(outcome, "only 64 files", "ulimit -n", returncode=1)


@pytest.mark.two_cpus
def test_threads_find_a_ceiling_together():
    outcome = run_ok("resource", "channel", "--count", "max", "--threads", 3, ulimits=["-n 64"])
    assert_ceiling(outcome, "RLIMIT_NOFILE")


def test_a_limit_that_the_device_declares_is_named():
    device = Device(modes=["stand-ins"], max_objects=150)
    outcome = run_ok("resource", "wq", "--count", "max", env=device.env)
    assert_ceiling(outcome, "max_wq_type_rq", 150)
    assert "101 to 150" in outcome.stdout
    device.assert_clean()


def test_a_broken_device_is_no_ceiling():
    device = Device(fail("ibv_alloc_mw", nth=6, error=errno.EIO))
    outcome = run("resource", "mw", "--count", "max", env=device.env)
    assert_fails_well(outcome, "after 4", returncode=1)
    assert "ceiling" not in outcome.metrics
    device.assert_clean()


@pytest.mark.full
@pytest.mark.time_limit(600)
@pytest.mark.parametrize("arguments, name", [
    (["ah"], "max_ah"),
    (["qp"], "vm.max_map_count"),
    (["cq", "--entries", 32767], "MemAvailable"),
    (["mr", "--size", "64M", "--pages", "dedicated"], "MemAvailable"),
])
@pytest.mark.two_cpus
def test_the_real_ceiling_is_found(arguments, name):
    assert_ceiling(run_ok("resource", *arguments, "--count", "max", deadline=550), name)


def test_a_failed_destroy_is_no_sample():
    device = Device(fail("ibv_dealloc_mw", nth=3, error=errno.EIO))
    outcome = run("resource", "mw", "--count", 5, "--iterations", 3, env=device.env)
    assert_fails_well(outcome, "ibv_dealloc_mw", returncode=1)
    assert (outcome.step("destroy")["count"], outcome.step("destroy")["failed"]) == (4, 1)


@pytest.mark.parametrize("number, arguments", [
    (signal.SIGINT, ["--iterations", "1G", "--threads", 2]),
    (signal.SIGTERM, ["--count", "max"]),
])
def test_a_signal_ends_the_run_with_its_results(number, arguments):
    """Field case: Ctrl-C or SIGTERM. Destroying all the objects one by one would take too long."""
    device = Device(delay("ibv_dealloc_pd", 0.1, nth=4, onwards=True))
    process = start("resource", "pd", "qp", *arguments, env=device.env)
    wait_until(lambda: rdma_objects().get("pd", 0) > 50, "objects")
    process.signal(number)
    outcome = process.wait().expect(128 + number)
    assert outcome.seconds_since_fault < 2
    assert outcome.result["status"] == "interrupted"
    assert outcome.step("create")["count"] >= 50
    assert_nothing_left(outcome)


def test_a_signal_ends_the_child_that_was_to_crash():
    device = Device(delay("ibv_alloc_mw", 0.1, onwards=True))
    process = start("resource", "mw", "--destroy", "crash", env=device.env)
    wait_until(lambda: device.records("fired"), "the child")
    process.signal(signal.SIGINT, descendants=True)
    outcome = process.wait().expect(130)
    assert outcome.seconds_since_fault < 2
    assert_nothing_left(outcome)
