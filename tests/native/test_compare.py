"""compare, over made-up results whose truth is known."""

import json
import math
import random

import pytest

from support.results import FIXTURES, repeated, result, step, write
from support.tool import run, run_ok

STEADY = [100_000, 101_000, 99_000, 100_500, 99_500]


def scaled(factor):
    return [time * factor for time in STEADY]


def compare(old, new, *arguments):
    return run("compare", write(old), write(new), *arguments)


def verdicts(outcome):
    return {entry["metric"]: entry["verdict"] for entry in outcome.document["comparisons"]}


def noisy_run(generator, spread, slowdown=1.0):
    """Five repetitions of 30 steps. Noise strikes whole repetitions, and each step besides."""
    results = []
    for repetition in range(5):
        weather = generator.gauss(0, spread / math.sqrt(2))
        times = [50_000 * math.exp(weather + generator.gauss(0, spread / math.sqrt(2)))
                 for _ in range(30)]
        times[7] *= slowdown
        results.append(result([step(f"step{index}", time) for index, time in enumerate(times)],
                              repetition=repetition))
    return results


@pytest.mark.parametrize("whole_is_slower, verdict", [(True, "worse"), (False, "inconclusive")])
def test_the_step_behind_a_regression_is_named_among_noisy_ones(whole_is_slower, verdict):
    def run_with(route, whole):
        return [result([step("full_connect", time * whole), step("resolve_route", time * route),
                        *(step(f"step{index}", noisy) for index in range(6))], repetition=number)
                for number, (time, noisy) in enumerate(zip(STEADY, [80, 120, 100, 90, 110]))]

    outcome = compare(run_with(1, 1.1), run_with(1.2, 1.3 if whole_is_slower else 1.1))
    assert verdicts(outcome.expect(int(whole_is_slower)))["resolve_route.p50_ns"] == verdict


@pytest.mark.parametrize("factor, arguments, verdict, status", [
    (1.0, [], "same", 0), (1.2, [], "worse", 1), (0.8, [], "better", 0), (1.04, [], "same", 0),
    (1.04, ["--threshold", "2%"], "worse", 1), (1.2, ["--threshold", "25"], "same", 0),
])
def test_verdict_and_exit_status(factor, arguments, verdict, status):
    outcome = compare(repeated(STEADY), repeated(scaled(factor)), *arguments).expect(status)
    assert verdicts(outcome) == {"create_qp.p50_ns": verdict, "create_qp.mean_ns": verdict}
    entry = outcome.document["comparisons"][0]
    assert entry["ratio"] == pytest.approx(factor)
    assert entry["interval"][0] < factor < entry["interval"][1]
    assert ("REGRESSION in connect: create_qp" in outcome.stdout) == (verdict == "worse")


def test_a_lower_rate_is_worse():
    def rates(values):
        return [result(metrics={"connections_per_second": value, "completed": 100})
                for value in values]

    outcome = compare(rates(STEADY), rates(scaled(0.8))).expect(1)
    assert verdicts(outcome) == {"connections_per_second": "worse"}


@pytest.mark.parametrize("old, new", [
    (STEADY[:1], scaled(3)[:1]), (STEADY, scaled(3)[:2]),
    ([50_000, 100_000, 200_000], [50_000, 100_000, 200_000]),
    ([80_000, 100_000, 120_000], [90_000, 115_000, 135_000]),
])
def test_too_few_repetitions_are_inconclusive_however_many_samples(old, new):
    outcome = compare(repeated(old), repeated(new)).expect(125 if len(new) < 3 else 0)
    assert set(verdicts(outcome).values()) == {"inconclusive"}
    assert "--repeat" in outcome.stdout


@pytest.mark.time_limit(600)
def test_at_most_5_percent_of_unchanged_pairs_raise_an_alarm():
    alarms = 0
    for seed in range(200):
        generator = random.Random(seed)
        spread = (0.02, 0.05, 0.1, 0.3)[seed % 4]
        outcome = compare(noisy_run(generator, spread), noisy_run(generator, spread))
        assert outcome.returncode == ("worse" in verdicts(outcome).values())
        alarms += outcome.returncode
    print(f"{alarms} alarms")
    assert alarms <= 10


@pytest.mark.parametrize("spread, fewest", [(0.03, 19), (0.05, 10)])
def test_a_20_percent_slowdown_is_found_among_60_figures(spread, fewest):
    found = 0
    for seed in range(20):
        generator = random.Random(seed)
        outcome = compare(noisy_run(generator, spread), noisy_run(generator, spread, 1.2))
        found += verdicts(outcome)["step7.p50_ns"] == "worse"
    print(f"{found} of 20 found")
    assert found >= fewest


def test_the_statistics_are_scipys():
    stats = pytest.importorskip("scipy.stats", reason="needs python3-scipy")
    generator = random.Random(1)
    outcome = compare(noisy_run(generator, 0.05), noisy_run(generator, 0.1, 2)[:4])
    entries = sorted(outcome.document["comparisons"], key=lambda e: e["uncorrected_p_value"])
    assert len(entries) == 60
    holm = 0
    for rank, entry in enumerate(entries):
        old, new = ([math.log(value) for value in entry[side]]
                    for side in ("old_values", "new_values"))
        p_value = stats.ttest_ind(new, old, equal_var=False).pvalue
        holm = max(holm, min(1, p_value * (60 - rank)))
        assert entry["uncorrected_p_value"] == pytest.approx(p_value)
        assert entry["p_value"] == pytest.approx(holm)
        assert entry["ratio"] == pytest.approx(
            stats.gmean(entry["new_values"]) / stats.gmean(entry["old_values"]))


def test_points_match_whatever_their_order_their_host_and_their_defaults():
    old = (repeated(STEADY, parameters={"connections": 1, "qp": "real", "device": "a:1"})
           + repeated(scaled(9), parameters={"connections": 2, "qp": "real", "device": "a:1"}))
    other = {"gid_index": 3, "device": "b:1", "mtu": 1024, "backlog": 1024, "qp": "real"}
    new = (repeated(scaled(9), parameters={**other, "connections": 2})
           + repeated(STEADY, parameters={**other, "connections": 1}))
    outcome = compare(old, new).expect(0)
    assert [entry["verdict"] for entry in outcome.document["comparisons"]] == ["same"] * 4
    assert "device: a:1 -> b:1" in outcome.stdout


def fixture_results(name):
    return json.loads((FIXTURES / name).read_text())["results"]


def without(keys, results):
    return [{**one, "parameters": {key: value for key, value in one["parameters"].items()
                                   if key not in keys}} for one in results]


@pytest.mark.parametrize("name, keys", [
    ("mesh.json", ["backlog"]), ("mesh.json", ["at_once"]), ("mesh.json", ["slow_factor"]),
    ("mesh.json", ["pattern", "threads", "resolve_timeout_ns"]),
    ("result.json", ["backlog", "pause", "queue_depth", "srq", "bidirectional", "migrate"]),
])
def test_a_later_option_at_its_default_separates_no_points(name, keys):
    later = fixture_results(name)
    earlier = without(keys, later)
    assert earlier != later
    figures = len(compare(later, later).expect(125).document["comparisons"])
    for old, new in (earlier, later), (later, earlier):
        assert len(compare(old, new).expect(125).document["comparisons"]) == figures


@pytest.mark.parametrize("key, value", [("backlog", 99), ("at_once", 2), ("unheard_of", 0)])
def test_a_later_option_at_another_value_makes_another_point(key, value):
    earlier = without([key], fixture_results("mesh.json"))
    later = [{**one, "parameters": {**one["parameters"], key: value}} for one in earlier]
    assert "missing from NEW" in compare(earlier, later).expect(1).stdout


def test_of_two_points_that_a_later_tuned_option_tells_apart_the_default_is_matched():
    later = (repeated(scaled(9), parameters={"connections": 1, "batch": 7})
             + repeated(STEADY, parameters={"connections": 1, "batch": 20_000}))
    outcome = compare(repeated(STEADY, parameters={"connections": 1}), later).expect(0)
    assert set(verdicts(outcome).values()) == {"same"}


@pytest.mark.parametrize("benchmark", ["connect", "later"])
def test_a_later_release_s_rate_is_judged(benchmark):
    def rates(values):
        return [result(benchmark=benchmark, metrics={"novelties_per_second": value, "novelties": 1})
                for value in values]

    outcome = compare(rates(STEADY), rates(scaled(0.8))).expect(1)
    assert verdicts(outcome) == {"novelties_per_second": "worse"}


def test_two_devices_in_one_run_are_not_repetitions():
    def both(factor):
        return (repeated(STEADY, parameters={"device": "a:1"})
                + repeated(scaled(factor), parameters={"device": "b:1"}))

    entries = compare(both(5), both(6)).expect(1).document["comparisons"]
    assert {(entry["parameters"]["device"], entry["verdict"]) for entry in entries} == {
        ("a:1", "same"), ("b:1", "worse")}


@pytest.mark.parametrize("status", ["failed", "unsupported", "interrupted"])
def test_a_bad_result_is_no_sample_and_fails_only_new(status):
    spoiled = repeated(STEADY + [1])
    spoiled[-1]["status"] = status
    outcome = compare(repeated(STEADY), spoiled).expect(1)
    assert outcome.document["comparisons"][0]["new_values"] == STEADY
    assert f"{status} in 1 of 6" in outcome.document["failures"][0]["text"]
    outcome = compare(spoiled, repeated(STEADY)).expect(0)
    assert outcome.document["comparisons"][0]["old_values"] == STEADY
    assert f"OLD: {status}" in outcome.stdout


def test_a_missing_point_fails_and_a_new_one_is_noted():
    both = repeated(STEADY) + repeated(STEADY, parameters={"connections": 7})
    outcome = compare(both, repeated(STEADY), "--quiet").expect(1)
    assert "connections 7: missing from NEW" in outcome.stderr and not outcome.stdout
    assert "only in NEW" in compare(repeated(STEADY), both).expect(0).stdout


def test_what_neither_side_supports_is_no_failure_but_something_must_be_compared():
    lacking = [result(parameters={"connections": 7}, status="unsupported")]
    compare(repeated(STEADY) + lacking, repeated(STEADY) + lacking).expect(0)
    assert "NOTHING COMPARED" in compare(lacking, lacking).expect(1).stdout


def test_hosts_differences_are_listed():
    outcome = run_ok("compare", write(repeated(STEADY), device={"name": "a", "firmware": "1"}),
                     write(repeated(STEADY), device={"name": "a", "firmware": "2"}, kernel="6.12",
                           clock={"source": "cycle counter", "reading_ns": 11}))
    assert outcome.document["host_differences"] == [
        {"key": "client.kernel", "old": "6.1.0", "new": "6.12"},
        {"key": "client.device.firmware", "old": "1", "new": "2"}]
    assert "client.kernel: 6.1.0 -> 6.12" in outcome.stdout


def test_a_folder_pools_its_runs(scratch):
    for time in scaled(1.2):
        write(repeated([time]), scratch)
    outcome = run("compare", write(repeated(STEADY)), scratch).expect(1)
    assert len(outcome.document["comparisons"][0]["new_values"]) == 5


def test_a_real_run_equals_itself(scratch):
    path = scratch / "run.json"
    run_ok("connect", "--transport", "tcp", "--connections", "5,10", "--repeat", 3, "--json", path)
    entries = run_ok("compare", path, path).document["comparisons"]
    assert {entry["parameters"]["connections"] for entry in entries} == {5, 10}
    assert {(entry["ratio"], len(entry["old_values"])) for entry in entries} == {(1, 3)}


@pytest.mark.parametrize("text", ["", "{", "[]", '{"format": 2, "results": []}'])
def test_a_file_that_is_no_result_is_named(scratch, text):
    (scratch / "bad.json").write_text(text)
    assert "bad.json" in run("compare", write([]), scratch / "bad.json").expect(2).stderr
