"""`resource mr` and `rereg`: the memory options."""

from pathlib import Path

import pytest

from support.device import Device, delay
from support.failure import assert_fails_well
from support.outcome import find_step
from support.process import shell
from support.tool import run, run_ok, start

KIB, MIB, GIB = 2**10, 2**20, 2**30
HUGE_POOL = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages")
TRANSPARENT = Path("/sys/kernel/mm/transparent_hugepage/enabled")


def memory_while_holding(*arguments):
    """The figures of /proc/PID, in bytes, of a run that holds its regions."""
    process = start("resource", "mr", "--pause", *arguments,
                    prefix=["sh", "-c", '{ echo; sleep 60; } | "$@"', "sh"])
    process.wait_for_output("Enter to destroy")
    (directory,) = (path for path in (Path(f"/proc/{pid}") for pid in process.children())
                    if (path / "comm").read_text() == "rdmascope\n")
    text = (directory / "status").read_text() + (directory / "smaps_rollup").read_text()
    process.kill()
    return {words[0].rstrip(":"): int(words[1]) * KIB
            for words in map(str.split, text.splitlines()) if words[-1] == "kB"}


def test_a_sweep_measures_each_size_and_other_kinds_once():
    outcome = run_ok("resource", "pd", "mr", "--size", "4K..32K", "--count", 3)
    assert [result["parameters"].get("size") for result in outcome.results] == [
        None, 4 * KIB, 8 * KIB, 16 * KIB, 32 * KIB]
    last = outcome.results[-1]
    for name in ("create", "destroy", "page_fault"):
        assert last["metrics"][f"{name}_ns_per_gib"] == pytest.approx(
            find_step(last, name)["mean_ns"] * GIB / (32 * KIB), rel=1e-3)


@pytest.mark.parametrize("arguments, steps", [
    (["--prefault", "none", "--relaxed-ordering"], {}),
    (["--pages", "dedicated", "--mmap", "--prefault", "read"], {"page_fault": 6}),
    (["--keep-memory", "--lock", "--fill", 7], {"page_fault": 1, "fill": 1, "lock": 1}),
])
def test_what_is_done_to_the_memory_is_timed_apart(arguments, steps):
    outcome = run_ok("resource", "mr", "--count", 3, "--iterations", 2, *arguments)
    assert {step["name"]: step["count"] for step in outcome.result["steps"]} == {
        "create": 6, "destroy": 6, **steps}


def test_regions_share_pages_or_have_their_own():
    common = ["--count", 4, "--size", "4M", "--lock"]
    shared = memory_while_holding(*common)
    dedicated = memory_while_holding(*common, "--pages", "dedicated")
    assert (shared["VmPin"], shared["VmLck"]) == (16 * MIB, 4 * MIB)
    assert (dedicated["VmPin"], dedicated["VmLck"]) == (16 * MIB, 16 * MIB)


def test_a_small_alignment_straddles_a_page():
    assert memory_while_holding("--count", 1, "--align", 64)["VmPin"] == 8 * KIB


@pytest.fixture
def restored_page_settings():
    policy = TRANSPARENT.read_text().split("[")[1].split("]")[0]
    yield
    HUGE_POOL.write_text("0")
    TRANSPARENT.write_text(policy)


def follow_remedy(outcome):
    shell(outcome.result["errors"][0]["remedy"].replace("sudo ", ""))


def test_huge_pages_work_after_the_remedy_is_followed(restored_page_settings):
    """Field case: huge pages asked for, none reserved."""
    arguments = ["--huge-pages", "2M", "--size", "3M", "--count", 2, "--pages", "dedicated"]
    outcome = run("resource", "mr", *arguments)
    assert_fails_well(outcome, f"echo 4 . sudo tee {HUGE_POOL}", returncode=3)
    assert HUGE_POOL.read_text() == "0\n"
    follow_remedy(outcome)
    assert run_ok("resource", "mr", *arguments[:-4], "--count", "max", "--pages", "dedicated"
                  ).result["details"]["limit"]["name"] == "nr_hugepages"
    assert memory_while_holding(*arguments)["HugetlbPages"] == 8 * MIB


def test_gigantic_pages_name_their_own_pool():
    assert_fails_well(run("resource", "mr", "--huge-pages", "1G"), "hugepages-1048576kB")


def test_transparent_pages_work_after_the_remedy_is_followed(restored_page_settings):
    TRANSPARENT.write_text("never")
    arguments = ["--huge-pages", "transparent", "--size", "4M", "--count", 1]
    outcome = run("resource", "mr", *arguments)
    assert_fails_well(outcome, "switched off", returncode=3)
    follow_remedy(outcome)
    assert memory_while_holding(*arguments)["AnonHugePages"] == 4 * MIB


def test_more_memory_than_the_host_has_is_refused_before_it_is_touched():
    assert_fails_well(run("resource", "mr", "--size", "1G", "--pages", "dedicated"), "100 GiB",
                      "MemAvailable", returncode=1)


@pytest.mark.parametrize("odp", ["explicit", "implicit"])
def test_prefetching_is_timed_apart(odp):
    device = Device(delay("ibv_advise_mr", 0.3, nth=4), modes=["paging", "trace"])
    outcome = run_ok("resource", "mr", "--odp", odp, "--prefetch", "--count", 3, "--size", "64K",
                     "--pages", "dedicated", env=device.env)
    assert outcome.step("prefetch")["count"] == 3
    assert outcome.step("create")["max_ns"] < 3e8 <= outcome.step("prefetch")["max_ns"]
    assert ("create_ns_per_gib" in outcome.metrics) == (odp == "explicit")
    device.assert_clean()


def test_each_change_of_a_reregistration_is_well_formed():
    device = Device(modes=["paging", "trace"])
    outcome = run_ok("resource", "rereg", "--change", "access,pd,translation", "--count", 3,
                     "--iterations", 2, "--keep-memory", env=device.env)
    assert [find_step(result, "create")["count"] for result in outcome.results] == [6, 6, 6]
    assert device.calls()["ibv_rereg_mr"] == 3 * 7
    device.assert_clean()


def test_on_demand_paging_is_refused_where_there_is_none():
    if "ODP_SUPPORT" in shell("ibv_devinfo -v"):
        pytest.skip("this kernel has on-demand paging")
    assert_fails_well(run("resource", "mr", "--odp", "explicit"), "no on-demand", returncode=3)


@pytest.mark.newest
def test_on_demand_regions_pin_nothing():
    figures = memory_while_holding("--odp", "explicit", "--size", "64M", "--count", 2,
                                   "--prefault", "none")
    assert figures["VmPin"] == 0 and figures["VmRSS"] < 64 * MIB
    outcome = run_ok("resource", "mr", "--odp", "explicit", "--size", "1M", user=True,
                     ulimits=["-l 64"])
    assert outcome.step("create")["count"] == 100
    assert_fails_well(run("resource", "mr", "--odp", "implicit"), "no implicit", returncode=3)
