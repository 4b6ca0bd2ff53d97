"""`resource` without a device: its command line, and its engine over empty operations."""

import re
import time
from pathlib import Path

import pytest

from support.process import wait_until
from support.tool import run, run_ok, start


@pytest.mark.parametrize("arguments, complaint", [
    ([], "needs KIND"),
    (["qq"], "did you mean"),
    (["qq"], "the kind cannot be"),
    (["qp", "--destroy", "ioctl"], "does not cover qp"),
    (["mr", "--prefetch"], "--odp"),
    (["mr", "--align", 48], "power of two"),
    (["mr", "--size", 0], "--size"),
    (["pd", "--count", 0], "--count"),
    (["noop", "--count", "max"], "no ceiling"),
])
def test_a_wrong_command_line_exits_2(arguments, complaint):
    assert complaint in run("resource", *arguments).expect(2).stderr


def test_the_old_name_checks_its_kind_and_has_a_version():
    assert "one of uctx, pd" in run("rdma_resource_lat", "-R", "all").expect(2).stderr
    assert re.search(r"\d+\.\d+", run_ok("rdma_resource_lat", "-v").stdout)


@pytest.mark.parametrize("count, threads", [(1, 1), (2, 5), (1001, 3)])
def test_counts_are_exact(count, threads):
    outcome = run_ok("resource", "noop", "--count", count, "--threads", threads, "--iterations", 3)
    assert outcome.step("create")["count"] == outcome.step("destroy")["count"] == 3 * count
    bands = outcome.result["details"]["population"]
    assert bands[-1]["last"] == count
    assert all(band[step]["count"] == 3 * (band["last"] - band["first"] + 1)
               for band in bands for step in ("create", "destroy"))


def test_the_rates_and_the_window_agree():
    outcome = run_ok("resource", "noop", "--count", 1000, "--iterations", 5, "--threads", 2)
    seconds = sum(5000 / outcome.metrics[f"{step}s_per_second"] for step in ("create", "destroy"))
    assert seconds * 1e9 == pytest.approx(outcome.result["elapsed_ns"], rel=1e-3)


def test_an_option_without_effect_is_warned_about():
    outcome = run_ok("resource", "noop", "--size", "1M")
    assert "--size has no effect on noop" in outcome.stderr
    assert "size" not in outcome.result["parameters"]


def test_memory_does_not_grow_with_iterations():
    process = start("resource", "noop", "--iterations", "1G", "--interval", "200ms")

    def resident_kib():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    def is_flat_for_a_second():
        before = resident_kib()
        time.sleep(1)
        return resident_kib() - before < 256

    process.wait_for_output("created")
    # ThreadSanitizer first fills a trace of its own, which takes a few seconds.
    wait_until(is_flat_for_a_second, "the memory to stop growing")
    assert process.running
