"""`resource`: what it measures, on Soft-RoCE and on the test device's stand-ins."""

import os
import subprocess

import pytest

from support.device import Device, delay
from support.failure import assert_fails_well, assert_nothing_left, rdma_objects
from support.outcome import find_step
from support.process import wait_until
from support.tool import run, run_ok, start

ON_SOFT_ROCE = {"uctx", "pd", "mr", "mw", "channel", "cq", "qp", "srq", "ah", "cmid"}
HARDWARE_ONLY = {"xrcd", "wq", "rqit", "flow"}
ALL = ON_SOFT_ROCE | HARDWARE_ONLY | {"rereg"}
HARDWARE = ["strict", "stand-ins", "paging"]
DELAY_SECONDS = 0.3
DELAY_NS = DELAY_SECONDS * 1e9


def kinds_with_status(outcome, status):
    return {result["parameters"]["kind"] for result in outcome.results
            if result["status"] == status}


def assert_all_counted(outcome, count):
    for result in outcome.results:
        if result["status"] == "ok":
            assert find_step(result, "create")["count"] == count
            assert find_step(result, "destroy")["count"] == count
            assert result["metrics"]["completed"] == count


def test_all_runs_what_the_device_has_and_lists_the_rest():
    outcome = run_ok("resource", "all", "--count", 10)
    assert kinds_with_status(outcome, "ok") >= ON_SOFT_ROCE
    assert kinds_with_status(outcome, "ok") | kinds_with_status(outcome, "unsupported") == ALL
    assert_all_counted(outcome, 10)
    table, unsupported = outcome.stdout.split("unsupported here:")
    assert all(f"\n{kind} " in table for kind in ON_SOFT_ROCE)
    assert all(f"\n  {kind} " in unsupported for kind in HARDWARE_ONLY)
    assert "ibv_open_xrcd: Operation not supported" in unsupported
    assert max(map(len, outcome.stdout.splitlines())) <= 100
    assert "error" not in outcome.stderr
    assert_nothing_left(outcome)


def test_all_works_for_an_ordinary_user():
    outcome = run_ok("resource", "all", "--count", 2, user=True, env=Device(modes=HARDWARE).env)
    assert kinds_with_status(outcome, "unsupported") == {"flow"}
    assert "CAP_NET_RAW" in outcome.stdout


@pytest.mark.parametrize("arguments, reason", [
    (["xrcd"], "ibv_open_xrcd"),
    (["cq", "--devx"], "only mlx5"),
    (["cq", "--entries", 40000], "max_cqe is 32,767"),
])
def test_what_the_device_lacks_exits_3(arguments, reason):
    outcome = run("resource", *arguments)
    assert_fails_well(outcome, reason, returncode=3)
    assert outcome.result["steps"] == []


@pytest.mark.parametrize("arguments", [[], ["--devx", "--entries", 100, "--contexts", "each"]])
@pytest.mark.two_cpus
def test_every_kind_satisfies_strict_hardware(arguments):
    device = Device(modes=HARDWARE)
    outcome = run_ok("resource", "all", "--count", 7, "--threads", 3, "--iterations", 2,
                     *arguments, env=device.env)
    assert kinds_with_status(outcome, "ok") == ALL
    assert_all_counted(outcome, 14)
    shares = [thread["create"]["count"] for thread in outcome.results[0]["details"]["threads"]]
    assert shares == [6, 4, 4]
    device.assert_clean()


def test_threads_share_a_context_or_have_one_each():
    opened = {}
    for contexts in ("shared", "each"):
        device = Device(modes=["trace"])
        run_ok("resource", "mw", "--count", 3, "--threads", 3, "--contexts", contexts,
               env=device.env)
        opened[contexts] = device.calls()["ibv_open_device"]
    assert opened["each"] == opened["shared"] + 2


def test_a_thread_sweep_shows_the_speed_up():
    # Sleeping calls overlap whatever the CPUs, so four threads make objects four times as fast.
    device = Device(delay("ibv_alloc_mw", 0.1, onwards=True))
    outcome = run_ok("resource", "mw", "--count", 8, "--threads", "1,4", "--warmup", 0,
                     env=device.env)
    one, four = (result["metrics"]["creates_per_second"] for result in outcome.results)
    assert 5 < one <= 10 and 20 < four <= 40
    assert f"{four / one:.2f}" in outcome.stdout


def test_only_the_named_call_is_on_the_clock():
    device = Device(*(delay(call, DELAY_SECONDS, onwards=True) for call in (
        "ibv_create_cq", "ibv_destroy_cq")), modes=HARDWARE)
    outcome = run_ok("resource", "qp", "wq", "rqit", "flow", "--count", 2, env=device.env)
    device.assert_fired()
    assert all(step["max_ns"] < DELAY_NS for result in outcome.results for step in result["steps"])


@pytest.mark.parametrize("call, step, other, nth", [
    ("ibv_create_qp", "create", "destroy", 21),  # The warm-up's is the first.
    ("ibv_destroy_qp", "destroy", "create", 22),  # The newest goes first.
])
def test_a_delay_lands_in_its_step_and_population(call, step, other, nth):
    device = Device(delay(call, DELAY_SECONDS, nth))
    outcome = run_ok("resource", "qp", "--count", 40, env=device.env)
    assert DELAY_NS <= outcome.step(step)["max_ns"] < 2 * DELAY_NS
    assert outcome.step(other)["max_ns"] < DELAY_NS
    bands = outcome.result["details"]["population"]
    assert [(band["first"], band["last"], band[step]["count"], band[step]["max_ns"] >= DELAY_NS)
            for band in bands] == [(1, 10, 10, False), (11, 30, 20, True), (31, 40, 10, False)]


def test_the_warm_up_is_off_the_record():
    device = Device(delay("ibv_reg_mr", DELAY_SECONDS))
    outcome = run_ok("resource", "mr", "--count", 2, env=device.env)
    device.assert_fired()
    assert outcome.step("create")["max_ns"] < DELAY_NS
    assert outcome.step("page_fault")["count"] == 1


@pytest.mark.two_cpus
def test_a_raw_ioctl_destroys_without_the_library():
    device = Device(modes=["trace", *HARDWARE])
    outcome = run_ok("resource", "pd", "mr", "mw", "ah", "xrcd", "rqit", "flow", "--destroy",
                     "ioctl", "--count", 5, "--threads", 2, env=device.env)
    assert_all_counted(outcome, 5)
    assert not {"ibv_dereg_mr", "ibv_dealloc_mw", "ibv_destroy_ah", "ibv_close_xrcd",
                "ibv_destroy_rwq_ind_table", "ibv_destroy_flow"} & set(device.calls())
    device.assert_clean()


def test_a_raw_ioctl_frees_the_kernels_object():
    # If the regions stayed, the second iteration would pass the limit.
    outcome = run_ok("resource", "mr", "--destroy", "ioctl", "--count", 16, "--iterations", 3,
                     "--memlock", "64K", "--drop-ipc-lock")
    assert_all_counted(outcome, 48)


@pytest.mark.full
@pytest.mark.time_limit(600)
def test_a_raw_ioctl_destroys_more_domains_than_the_kernel_lists_at_once():
    device = Device(modes=HARDWARE)
    outcome = run_ok("resource", "xrcd", "--destroy", "ioctl", "--count", 16400, env=device.env,
                     deadline=500)
    assert_all_counted(outcome, 16400)
    device.assert_clean()


def test_a_raw_ioctl_on_devx_needs_a_recent_library():
    version = subprocess.check_output(["pkg-config", "--modversion", "libmlx5"], text=True)
    device = Device(modes=HARDWARE)
    outcome = run("resource", "cq", "--devx", "--destroy", "ioctl", env=device.env)
    if int(version.split(".")[2]) < 54:
        assert_fails_well(outcome, "older than 54", returncode=3)
    else:
        assert_all_counted(outcome.expect(0), 100)
    device.assert_clean()


@pytest.mark.two_cpus
def test_a_crash_is_timed_and_leaks_nothing():
    outcome = run_ok("resource", "qp", "--destroy", "crash", "--count", 20, "--iterations", 2,
                     "--threads", 2)
    assert {step["name"]: step["count"] for step in outcome.result["steps"]} == {
        "create": 40, "cleanup": 2, "empty_cleanup": 2}
    assert outcome.result["details"]["held"] == {"ctx": 1, "pd": 1, "cq": 2, "qp": 20}
    assert outcome.metrics["leaked"] == 0
    assert_nothing_left(outcome)


class Paused:
    """A run with --pause, and the keyboard that it waits for."""

    def __init__(self, scratch, *arguments):
        path = scratch / f"keys{len(os.listdir(scratch))}"
        os.mkfifo(path)
        self.keys = open(path, "r+b", buffering=0)
        self.process = start(*arguments, "--pause", prefix=["sh", "-c", f'exec "$@" <{path}', "sh"])
        self.process.wait_for_output("Enter to create")

    def create(self):
        self.keys.write(b"\n")
        self.process.wait_for_output("Enter to destroy")

    def finish(self):
        self.keys.write(b"\n")
        return self.process.wait()


def test_pausing_holds_the_objects(scratch):
    paused = Paused(scratch, "resource", "srq", "--count", 5, "--threads", 2)
    assert "srq" not in rdma_objects()
    paused.create()
    assert rdma_objects()["srq"] == 5
    assert_all_counted(paused.finish().expect(0), 5)


def test_the_table_of_descriptors_grows_off_the_clock(scratch):
    paused = Paused(scratch, "resource", "channel", "--count", 600)
    with open(f"/proc/{paused.process.pid}/status") as status:
        assert int(next(row for row in status if row.startswith("FDSize")).split()[1]) > 600


def test_objects_that_outlive_a_crash_are_reported(scratch):
    crashing = Paused(scratch, "resource", "pd", "--destroy", "crash")
    crashing.create()
    bystander = Paused(scratch, "resource", "srq", "--count", 3)
    bystander.create()
    outcome = crashing.finish().expect(1)
    assert outcome.result["details"]["leaked"] == {"ctx": 1, "pd": 1, "srq": 3}
    assert "outlived the child" in outcome.stderr


def test_intervals_are_reported_as_they_pass():
    device = Device(delay("ibv_alloc_mw", 0.05, onwards=True))
    process = start("resource", "mw", "--count", 40, "--interval", "200ms", env=device.env)
    wait_until(lambda: "created" in process.stdout, "an interval")
    assert "per second" not in process.stdout
    intervals = process.wait().expect(0).result["details"]["intervals"]
    assert len(intervals) >= 5
    assert all(1 <= interval["create"]["count"] <= 5 for interval in intervals[:5])
