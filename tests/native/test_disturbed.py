"""A figure that is disturbed, or rests on too little, is marked and convicts nobody."""

import json
import os

import pytest

from support.process import Process, wait_until
from support.tool import run, run_ok, start

TCP = ("connect", "--transport", "tcp")
ONE_CPU = ("taskset", "-c", max(os.sched_getaffinity(0)))


def test_another_program_on_the_cpu_is_named_in_every_output(scratch):
    Process(*ONE_CPU, "sh", "-c", "while :; do :; done")
    outcome = run(*TCP, "--duration", "1s", "--expect", "p50 < 1ns", "--csv", scratch / "r.csv",
                  "--prometheus", scratch / "r.prom", "--json", scratch / "r.json", prefix=ONE_CPU)
    assert outcome.expect(125).metrics["disturbed"] == 1
    assert "shares that CPU" in outcome.stderr and "Disturbed:" in outcome.stdout
    assert "metrics.disturbed" in (scratch / "r.csv").read_text()
    assert "rdmascope_disturbed{" in (scratch / "r.prom").read_text()
    assert "Disturbed:" in run_ok("report", scratch / "r.json", "--html", "-").stdout
    assert "could not keep" in run_ok(*TCP, "--rate", "1M", "--connections", 5000,
                                      prefix=ONE_CPU).expect(125).stdout
    met = run_ok(*TCP, "--connections", 2000, "--expect", "p50 < 1m", prefix=ONE_CPU)
    warning = met.document["tool"]["plan"]["checks"][-1]["warning"]
    assert "wait behind" in warning and "disturbed" in warning
    for count in "completed", "disturbed":
        run(*TCP, "--duration", "300ms", "--expect", f"{count} == 0", prefix=ONE_CPU).expect(1)


def test_its_own_other_end_is_no_disturbance():
    outcome = run(*TCP, "--duration", "300ms", "--expect", "p50 < 1ns", "--expect",
                  "disturbed == 0", prefix=ONE_CPU)
    if "shares that CPU" in outcome.stderr or "quota" in outcome.stderr:
        pytest.skip("this host is busy, which is a true disturbance")
    assert "disturbed" not in outcome.expect(1).metrics
    assert [one["outcome"] for one in outcome.document["tool"]["plan"]["checks"]].count("fail") == 1


def test_another_client_of_the_server_disturbs_only_while_it_runs(server):
    def is_disturbed():
        return "another client" in run_ok(*TCP, server.peer, "--connections", 5).stderr

    assert not is_disturbed() and not is_disturbed()
    other = start(*TCP, server.peer, "--rate", 20, "--duration", "1m")
    wait_until(is_disturbed, "the mark")
    other.kill()
    wait_until(lambda: not is_disturbed(), "its end")


def test_a_disturbed_regression_is_undecided(scratch):
    document = run_ok(*TCP, "--connections", 5, "--repeat", 5).document

    def compare(disturbed):
        for name, rate in ("old", 1000), ("new", 500):
            for index, result in enumerate(document["results"]):
                result["metrics"] = {"connections_per_second": rate + index}
                if name == "new" and index < disturbed:
                    result["metrics"]["disturbed"] = 1
            (scratch / name).write_text(json.dumps(document))
        return run("compare", scratch / "old", scratch / "new")

    assert "disturbed in 2 repetitions" in compare(2).expect(1).stdout
    compare(3).expect(125)


@pytest.mark.parametrize("option, bound, connections, returncode", [
    ("--expect", "p99.9 < 10s", 5, 125), ("--expect", "p99 < 10s", 99, 125),
    ("--expect", "p99 < 10s", 100, 0), ("--expect", "max < 10s", 5, 0),
    ("--limit", "p90<10s", 5, 125), ("--limit", "p90<10s", 10, 0)])
def test_a_percentile_needs_its_samples(option, bound, connections, returncode):
    run(*TCP, "--connections", connections, option, bound).expect(returncode)


@pytest.mark.parametrize("arrivals", ["even", "poisson"])
def test_a_rate_that_is_not_kept_is_no_pass_and_keeps_its_figures(arrivals):
    outcome = run(*TCP, "--rate", "10M", "--connections", 1000, "--arrivals", arrivals)
    outcome.expect_shortfall()
    assert "could not keep --rate" in outcome.output and outcome.metrics["completed"] == 1000


def test_loopback_and_queueing_are_marked_in_every_output(scratch):
    outcome = run_ok(*TCP, "--connections", 5, "--csv", scratch / "r.csv",
                     "--prometheus", scratch / "r.prom", "--expect", "p50 < 10s")
    assert outcome.result["parameters"]["loopback"] and "loopback" in outcome.stdout
    assert outcome.step("full_connect")["queued"] and "queued" not in outcome.step("create_id")
    assert "wait behind" in json.dumps(outcome.document["tool"]["plan"])
    for name in "r.csv", "r.prom":
        assert all(mark in (scratch / name).read_text() for mark in ("loopback", "queued"))
    assert "queued" not in run_ok(*TCP, "--connections", 5, "--window", 1).step("full_connect")
