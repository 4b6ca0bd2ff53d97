"""Files of format 1, as the lab wrote them, open whole. Never regenerate these fixtures."""

import csv
import json

import pytest

from support.outcome import parse_document
from support.results import FIXTURES
from support.tool import run_ok

RESULTS = [FIXTURES / "result.json", FIXTURES / "mesh.json"]


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.name)
def test_every_figure_is_read_back(path):
    expected = []
    for result in parse_document(path.read_text())["results"]:
        shared = {key: result[key] for key in ("benchmark", "repetition", "status", "elapsed_ns")}
        for group in "parameters", "metrics":
            shared.update({f"{group}.{key}": value for key, value in result[group].items()})
        for step in result["steps"] or [{"name": ""}]:
            step.pop("histogram", None)
            expected.append({**shared, "step": step.pop("name"), **step})
    rows = list(csv.DictReader(run_ok("report", path, "--csv", "-").stdout.splitlines()))
    rows = [row for row in rows if not row.get("flow.client")]
    assert len(rows) == len(expected) > 10
    for row, figures in zip(rows, expected):
        assert {key: row[key] if isinstance(value, str) else json.loads(row[key])
                for key, value in figures.items()} == pytest.approx(figures)


def test_the_result_is_shown_and_compared():
    text = run_ok("report", RESULTS[0]).stdout
    assert "PASS: format 1" in text and "rxe0:1" in text and "first_byte" in text
    entries = run_ok("compare", RESULTS[0], RESULTS[0]).document["comparisons"]
    assert {entry["benchmark"] for entry in entries} == {
        "connect", "resource", "startup", "latency", "bandwidth", "check"}
    assert {entry["ratio"] for entry in entries} == {1}


def test_the_plan_is_valid():
    assert "6 runs" in run_ok("run", FIXTURES / "plan.toml", "--check").stdout
