"""The stand-in for rdma_resource_lat."""

import re

import pytest

from support.device import Device, delay
from support.failure import assert_fails_well
from support.paths import OLD_TOOLS
from support.process import run_command
from support.tool import run, run_ok

TIME = r"\d+(\.\d\d?)? (ns|us|ms|s)"
FIGURES = f"min={TIME}, max={TIME}, avg={TIME}, tot={TIME}"


def block(prefix, issued):
    return f"{prefix}alloc lat:  {FIGURES}\n{prefix}free  lat:  {FIGURES}\nissued:  {issued}\n"


def configuration(align="4 KiB", count="1", mmap="disabled"):
    return (f"Configuration\npid     = \\d+\nalign   = {align}\ncount   = {count}\n"
            f"hugetlb = disabled\nodp     = disabled\nmmap    = {mmap}\n")


def test_the_link_prints_the_old_table():
    outcome = run_command(OLD_TOOLS / "rdma_resource_lat").expect(0)
    assert re.fullmatch(configuration() + block("size: 4 KiB ", 1), outcome.stdout)


def test_each_size_and_thread_has_its_lines():
    outcome = run_ok("rdma_resource_lat", "-A", "-s", "12K", "-t", 2, "-i", 3, "-m", "-l", "8K")
    sizes = "".join(block(f"size: {size} KiB ", 3) * 2 for size in (4, 8, 12))
    assert re.fullmatch(configuration("8 KiB", mmap="enabled") + sizes, outcome.stdout)


def test_other_kinds_have_no_size_and_counts_scale():
    outcome = run_ok("rdma_resource_lat", "-R", "pd", "-c", "1k", "-d", "rxe0")
    assert re.fullmatch(configuration(count="1 k") + block("", 1), outcome.stdout)


def test_the_flags_reach_the_benchmark():
    device = Device(modes=["paging"])
    outcome = run_ok("rdma_resource_lat", "-c", 2, "-t", 3, "-afLoDOW", "-p", "AB", "-r", "1M",
                     "--json", "-", env=device.env)
    assert outcome.result["parameters"].items() >= {
        "count": 6, "pages": "dedicated", "prefault": "read", "lock": True, "odp": "explicit",
        "drop_ipc_lock": True, "destroy": "ioctl", "pause": True, "fill": 65,
        "memlock": 2**20}.items()
    assert outcome.step("destroy")["count"] == 6


def test_intervals_use_the_same_lines():
    device = Device(delay("ibv_alloc_mw", 0.3, onwards=True))
    outcome = run_ok("rdma_resource_lat", "-R", "mw", "-i", 5, "-I", 1, env=device.env)
    assert re.fullmatch(configuration() + f"({block('size: 4 KiB ', '[1-5]')}){{2,}}",
                        outcome.stdout)
    assert re.search(r"avg=3\d\d(\.\d)? ms, tot=1\.\d\d s", outcome.stdout)


def test_the_crash_is_measured():
    outcome = run_ok("rdma_resource_lat", "-R", "cq", "-F", "-i", 9)
    assert re.search(f"alloc lat:  {FIGURES}\nissued:  1\ncleanup: {TIME}\nleaked:  0\n$",
                     outcome.stdout)


@pytest.mark.parametrize("flags, reason, status", [
    (["-u"], "nr_hugepages", 3),
    (["-R", "cq", "-x"], "DEVX", 3),
    (["-r", "64K", "-D", "-s", "1M"], "RLIMIT_MEMLOCK", 1),
])
def test_a_failure_is_not_a_success(flags, reason, status):
    outcome = run("rdma_resource_lat", *flags)
    assert_fails_well(outcome, reason, returncode=status)
    assert "lat:" not in outcome.stdout
