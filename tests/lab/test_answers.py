"""compare and run, over real measurements."""

import pytest

from support.device import Device, delay
from support.results import FIXTURES
from support.tool import run, run_ok


@pytest.mark.full
def test_a_20_percent_slowdown_in_one_step_is_caught_and_named(scratch):
    for name, seconds in ("old", 0.1), ("new", 0.12):
        device = Device(delay("rdma_resolve_route", seconds, onwards=True))
        run_ok("connect", "--connections", 5, "--window", 1, "--warmup", 0, "--repeat", 6,
               "--json", scratch / name, env=device.env)
    outcome = run("compare", scratch / "old", scratch / "new").expect(1)
    entry, = (entry for entry in outcome.document["comparisons"]
              if entry["metric"] == "resolve_route.p50_ns")
    assert entry["verdict"] == "worse" and entry["ratio"] == pytest.approx(1.2, abs=0.05)
    assert "resolve_route" in outcome.stdout.partition("REGRESSION")[2]


def assert_every_figure_can_be_expected(results, scratch):
    figures = {}
    for result in results:
        figures.setdefault(result["benchmark"], set()).update(
            [f"{name} > 0{'ns' * ('_ns' in name)}" for name in result["metrics"]],
            [f"{step['side']}.{step['name']}.count > 0" for step in result["steps"]])
    (scratch / "all.toml").write_text("".join(
        f"[[run]]\nbenchmark = '{name}'\nexpect = {sorted(expected)}\n"
        for name, expected in figures.items()))
    run_ok("run", scratch / "all.toml", "--check")


@pytest.mark.full
@pytest.mark.time_limit(600)
@pytest.mark.two_cpus
def test_the_built_in_suite_passes_though_the_device_lacks_things(scratch):
    outcome = run_ok("run", deadline=600)
    assert {result["status"] for result in outcome.results} == {"ok", "unsupported"}
    assert {result["benchmark"] for result in outcome.results} == {
        "check", "resource", "startup", "connect", "latency", "bandwidth"}
    assert "error:" not in outcome.stderr
    assert_every_figure_can_be_expected(outcome.results, scratch)


@pytest.mark.time_limit(300)
@pytest.mark.two_cpus
def test_the_plan_of_format_1_still_runs(scratch):
    outcome = run("run", FIXTURES / "plan.toml", deadline=300).expect(125)
    # It bounds the p99 of five connections.
    assert "(11 pass, 1 undecided)" in outcome.stdout and "'p99 < 30s' undecided" in outcome.stdout
    assert_every_figure_can_be_expected(outcome.results, scratch)
