"""What connect, resource and mesh read when a run is very short, is cut off or lacks its CPU."""

import os
import re
import signal
import time

import pytest

from support.failure import assert_fails_well
from support.mesh import culprits, flow_threads, matrix, start_ranks, wait_for_flow
from support.process import Process, wait_until
from support.tool import run, run_ok

TCP = ("connect", "--transport", "tcp")


def test_a_rate_at_which_nothing_falls_due_fails():
    outcome = run(*TCP, "--rate", 1, "--duration", "500ms")
    assert_fails_well(outcome, "nothing was measured", "--duration", returncode=1)
    assert "connections_per_second" not in outcome.metrics


def test_a_rate_of_one_measures_its_connection():
    assert run_ok(*TCP, "--rate", 1, "--duration", "1s").metrics["completed"] == 1


def test_an_overloaded_rate_is_no_pass():
    outcome = run(*TCP, "--rate", 200, "--connections", 60, "--batch", 1, "--hold", "20ms")
    outcome.expect_shortfall()
    assert outcome.metrics["backlog_growth_ns"] > 0.5e9
    assert "the backlog grew" in outcome.stderr


def test_the_search_takes_no_rate_whose_backlog_grows():
    """One slot that is held for 20 ms allows under 50 a second, whatever the limit."""
    outcome = run_ok(*TCP, "--rate", "max", "--limit", "p50<5s", "--duration", "500ms",
                     "--batch", 1, "--hold", "20ms")
    assert outcome.metrics["highest_rate_per_second"] < 70


@pytest.mark.parametrize("command", [
    ("resource", "noop", "--count", 100_000, "--iterations", 30),
    (*TCP, "--duration", "500ms")], ids=["resource", "connect"])
def test_a_shared_cpu_is_warned_of(command):
    cpu = min(os.sched_getaffinity(0))
    for _ in range(2):
        Process("taskset", "-c", cpu, "sh", "-c", "while :; do :; done")
    warnings = run_ok(*command, prefix=["taskset", "-c", cpu]).result["warnings"]
    assert any(re.search(r"thread .*a CPU for", warning) for warning in warnings), warnings


def test_the_intervals_hold_every_object_and_no_made_up_time():
    outcome = run_ok("resource", "noop", "--count", 1_000_000, "--interval", "10ms")
    intervals = outcome.result["details"]["intervals"]
    for step in "create", "destroy":
        assert sum(interval[step]["count"] for interval in intervals) == 1_000_000
        assert all(("max_ns" in one[step]) == (one[step]["count"] > 0) for one in intervals)


def test_a_mesh_that_is_interrupted_in_its_reruns_names_nobody():
    ranks = start_ranks(3, "--transport", "tcp", "--rate", 20, "--connections", 20,
                        "--pattern", "ring", "--slow-factor", 2)
    wait_for_flow(ranks[1])
    time.sleep(0.5)
    first = flow_threads(ranks[1])
    ranks[1].signal(signal.SIGSTOP)
    time.sleep(3)
    ranks[1].signal(signal.SIGCONT)
    # A new thread alone is no sign, since a flow's helpers inherit its name.
    wait_until(lambda: (now := flow_threads(ranks[1])) and not now & first, "the reruns")
    ranks[0].signal(signal.SIGINT)
    root = ranks[0].wait().expect(130)
    assert matrix(root.result)[1, 2] < matrix(root.result)[2, 0] / 2
    assert culprits(root.result) == []
    assert root.metrics["undecided_flows"] >= 1 and "INTERRUPTED" in root.stdout
