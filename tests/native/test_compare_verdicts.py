"""What compare concludes, and how it says so: --strict, --figures and --junit."""

import json
import math
import random
import re
from xml.etree import ElementTree

import pytest

from support.paths import CHECKOUT
from support.results import HOSTILE, repeated, result, step, write
from support.tool import free_port, run

STEADY = [100_000, 101_000, 99_000, 100_500, 99_500]
SLOWER = [2 * time for time in STEADY]
NEVER_RAN = [result(status="failed", elapsed_ns=0, errors=[{"message": "nothing listens"}])]


def compare(old, new, *arguments, **options):
    return run("compare", write(old), write(new), *arguments, **options)


def verdicts(outcome):
    return {entry["metric"]: entry["verdict"] for entry in outcome.document["comparisons"]}


@pytest.mark.parametrize("old, new", [
    (repeated([2000], "round_trip", benchmark="latency"),
     repeated([32_000], "round_trip", benchmark="latency")),
    ([result(benchmark="bandwidth", metrics={"bytes_per_second": 16e9})],
     [result(benchmark="bandwidth", metrics={"bytes_per_second": 1e9})]),
    (repeated([2000]), repeated([32_000])),
], ids=["time", "rate", "lesser step"])
def test_too_few_repetitions_are_said_first_with_the_ratio(old, new):
    outcome = compare(old, new).expect(125)
    first = outcome.stdout.splitlines()[0]
    assert first.startswith("TOO FEW REPETITIONS") and "16.0 times as slow" in first
    assert "no change" not in outcome.stdout and "no regression" not in outcome.stdout
    assert outcome.document["conclusion"] == "inconclusive"
    assert compare(old, new, "--quiet").expect(125).stderr.startswith(first)


def test_one_untested_point_keeps_the_rest_from_reading_as_fine():
    def both(time):
        return repeated(STEADY) + repeated([time], parameters={"connections": 7})

    assert "no regression" not in compare(both(1000), both(16_000)).expect(125).stdout


@pytest.mark.parametrize("new, plain, strict, conclusion", [
    (repeated(STEADY), 0, 0, "pass"),
    (repeated(SLOWER), 1, 1, "regression"),
    (repeated(SLOWER[:1]), 125, 125, "inconclusive"),
    (repeated([50_000, 100_000, 200_000]), 0, 125, "inconclusive"),
    (NEVER_RAN, 1, 125, "not measured"),
    ([], 1, 125, "not measured"),
    (repeated(STEADY, status="failed"), 1, 1, "failed"),
])
def test_the_exit_code_with_and_without_strict(new, plain, strict, conclusion):
    for arguments, status in ([], plain), (["--strict"], strict):
        outcome = compare(repeated(STEADY), new, *arguments).expect(status)
        assert outcome.document["conclusion"] == conclusion
        assert outcome.document["passed"] == (status == 0)
        assert outcome.document["verdict"]["outcome"] == {0: "pass", 1: "fail",
                                                          125: "undecided"}[status]
        assert ("REGRESSION" in outcome.stdout) == (conclusion == "regression")


def connect_run(generator, spread, slowdown=1.0):
    """Five repetitions in a run that has a pace of its own. Its 20 minor steps are far noisier."""
    pace = generator.gauss(0, spread / 2)

    def repetition(index):
        time = 50_000 * slowdown * math.exp(generator.gauss(pace, spread))
        minor = [step(f"step{one}", time * math.exp(generator.gauss(0, 0.2))) for one in range(20)]
        return result([step("full_connect", time), *minor], repetition=index,
                      metrics={"connections_per_second": 1e9 / time})

    return [repetition(index) for index in range(5)]


def strict_statuses(spread, slowdown):
    generator = random.Random(1)
    return [compare(connect_run(generator, spread), connect_run(generator, spread, slowdown),
                    "--strict").returncode for _ in range(40)]


@pytest.mark.parametrize("spread", [0.01, 0.02, 0.05, 0.1, 0.2])
def test_strict_passes_unchanged_code_19_times_of_20(spread):
    assert strict_statuses(spread, 1).count(0) >= 38


@pytest.mark.parametrize("spread, slowdown", [(0.01, 1.1), (0.05, 1.5), (0.1, 2.5)])
def test_strict_still_finds_a_planted_slowdown(spread, slowdown):
    statuses = strict_statuses(spread, slowdown)
    assert statuses.count(1) >= 38 and 0 not in statuses


def test_a_steady_rate_is_judged_beside_unsteady_times():
    def paced(rate):
        return [result([step("full_connect", time)], metrics={"connections_per_second": rate})
                for time in (70_000, 100_000, 140_000, 90_000, 120_000)]

    assert verdicts(compare(paced(100), paced(90)).expect(1))["connections_per_second"] == "worse"


def test_a_run_without_its_server_is_no_regression(scratch):
    tcp = ("--transport", "tcp", "--connections", 5)
    run("connect", *tcp, "--json", scratch / "old.json").expect(0)
    run("connect", f"127.0.0.1:{free_port()}", *tcp, "--timeout", "200ms",
        "--json", scratch / "new.json").expect(1)
    outcome = run("compare", scratch / "old.json", scratch / "new.json").expect(1)
    assert "NOT MEASURED in connect" in outcome.stdout and "REGRESSION" not in outcome.stdout


def checked(completed, times=(1000,)):
    return [result(benchmark="check", status="ok" if completed == 100 else "failed",
                   metrics={"completed": completed, "corrupt": 100 - completed},
                   elapsed_ns=time, repetition=index) for index, time in enumerate(times)]


def test_two_checks_compare_by_what_passed_and_by_their_time():
    assert verdicts(compare(checked(100), checked(100)).expect(125)) == {
        "completed": "same", "elapsed_ns": "inconclusive"}
    compare(checked(100), checked(100), "--strict", "--figures", "completed").expect(0)
    assert verdicts(compare(checked(100), checked(97)).expect(1)) == {"completed": "worse"}
    assert verdicts(compare(checked(100, STEADY), checked(100, SLOWER)).expect(1)) == {
        "completed": "same", "elapsed_ns": "worse"}


def with_slow_accept(factor):
    return [result([step("full_connect", time), step("create_qp", time),
                    step("accept", factor * time, "server")], repetition=index,
                   metrics={"connections_per_second": time}) for index, time in enumerate(STEADY)]


@pytest.mark.parametrize("arguments, judged", [
    (["connections_per_second"], {"connections_per_second"}),
    (["p99.9,create_qp.max"], {"full_connect.p999_ns", "create_qp.max_ns"}),
    (["create_qp", "--figures", "elapsed_ns"],
     {"create_qp.p50_ns", "create_qp.mean_ns", "elapsed_ns"}),
    (["server.*"], {"server.accept.p50_ns", "server.accept.mean_ns"}),
    (["*.min"], {"full_connect.min_ns", "create_qp.min_ns", "server.accept.min_ns"}),
])
def test_only_the_chosen_figures_count(arguments, judged):
    outcome = compare(with_slow_accept(1), with_slow_accept(2), "--figures", *arguments)
    assert set(verdicts(outcome)) == judged
    outcome.expect(1 if any("accept" in name for name in judged) else 0)


def test_a_chosen_figure_never_passes_by_its_absence():
    both = with_slow_accept(1)
    assert "did you mean create_qp.p50?" in compare(
        both, both, "--figures", "p50,creat_qp.p50").expect(2).stderr
    assert "NEW lacks server.accept" in compare(
        both, repeated(STEADY), "--figures", "create_qp,server.accept").expect(1).stdout


def test_junit_has_a_case_for_each_figure_and_each_point_not_measured(scratch):
    def others(name, times):
        return repeated(times, parameters={"connections": name})

    old = repeated(STEADY) + others(1, STEADY) + others(2, STEADY) + others(HOSTILE, STEADY)
    new = repeated(SLOWER) + others(1, STEADY) + others(2, STEADY[:1])
    compare(old, new, "--statistics", "p50", "--junit", scratch / "out.xml").expect(1)
    suite = ElementTree.parse(scratch / "out.xml").find("testsuite")
    assert [(case.get("classname"), case.get("name"), case[0].tag) for case in suite] == [
        ("connect, connections 100", "create_qp.p50_ns", "failure"),
        ("connect, connections 1", "create_qp.p50_ns", "system-out"),
        ("connect, connections 2", "create_qp.p50_ns", "skipped"),
        (f"connect, connections {HOSTILE[:-1]}?", "runs", "error")]
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("4111")
    assert "new/old 2.000" in suite[0][0].get("message")


def test_an_input_is_never_overwritten():
    path = write(repeated(STEADY))
    assert "overwrite" in run("compare", path, path, "--json", path).expect(2).stderr


@pytest.mark.parametrize("old, new, is_noted", [
    ({}, {"relaxed_ordering": True}, True),
    ({"relaxed_ordering": False}, {"relaxed_ordering": True}, True),
    ({"relaxed_ordering": True}, {"relaxed_ordering": False, "no_relaxed_ordering": True}, True),
    ({}, {"relaxed_ordering": False, "no_relaxed_ordering": True}, False)])
def test_a_difference_in_relaxed_ordering_is_noted_and_still_compared(old, new, is_noted):
    outcome = compare(*(repeated(STEADY, benchmark="latency", parameters={"size": 8, **side})
                        for side in (old, new))).expect(0)
    assert set(verdicts(outcome).values()) == {"same"}
    assert ("relaxed ordering" in outcome.stdout) == is_noted == bool(outcome.document["notes"])


def test_one_port_that_fell_is_found_though_the_total_hides_it():
    def on_ports(*rates):
        def measured(rate, **more):
            return result(benchmark="bandwidth", metrics={"bytes_per_second": rate}, **more)

        ports = [measured(rate, device=f"mlx5_{index}:1") for index, rate in enumerate(rates)]
        return [measured(sum(rates), details={"ports": ports}, repetition=index)
                for index in range(3)]

    outcome = compare(on_ports(*[50e9] * 8), on_ports(*[50e9] * 7, 40e9)).expect(1)
    assert [entry["parameters"].get("port") for entry in outcome.document["comparisons"]
            if entry["verdict"] != "same"] == ["mlx5_7:1"]


def mesh_of(scratch, name, rates):
    """Five repetitions of pairs among hosts whose ports have these rates."""
    released = CHECKOUT / "tests/fixtures/releases/e942653/results/mesh.json"
    document = json.loads(released.read_text())
    hosts = list(rates)
    document["results"] = [{
        "benchmark": "mesh", "parameters": {"benchmark": "bandwidth"}, "repetition": repetition,
        "status": "ok", "elapsed_ns": 10**9, "steps": [], "errors": [], "warnings": [],
        "metrics": {"bytes_per_second": 1e9 * len(hosts) * (1 + repetition / 1000)},
        "details": {"endpoints": [{"name": host} for host in hosts],
                    "matrix": {"figure": "bytes_per_second", "higher_is_better": True, "cells": [
                        [one, other, min(rates[hosts[one]], rates[hosts[other]]) + repetition * 1e6]
                        for one in range(len(hosts)) for other in range(len(hosts))
                        if one != other]}}} for repetition in range(5)]
    (scratch / name).write_text(json.dumps(document))
    return scratch / name


def test_each_port_of_a_mesh_is_held_to_its_own_past(scratch):
    rates = {f"node{number}": 1e9 for number in range(8)}
    old = mesh_of(scratch, "old.json", rates)
    new = mesh_of(scratch, "slower.json", rates | {"node3": 0.7e9})
    slower = run("compare", old, new).expect(1)
    assert re.findall(r"REGRESSION in .*(node\d)", slower.stdout) == ["node3"]
    del rates["node3"]
    drained = run("compare", old, mesh_of(scratch, "drained.json", rates)).expect(0)
    assert "only OLD has node3" in drained.stdout
