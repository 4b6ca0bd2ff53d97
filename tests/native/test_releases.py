"""The files that releases wrote open whole, and their options are still there.

Never regenerate these fixtures.
"""

import csv
import json
import re

import pytest

from support import releases
from support.outcome import parse_document
from support.results import FIXTURES
from support.tool import run, run_ok

RESULTS = [FIXTURES / "result.json", FIXTURES / "mesh.json"]
MEASURED = [path for path in releases.files("results/*.json") if path.stem != "devices"]


@pytest.mark.parametrize("path", RESULTS + MEASURED, ids=lambda path: "/".join(path.parts[-3:]))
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
    assert len(rows) == len(expected) > 0
    for row, figures in zip(rows, expected):
        assert {key: row[key] if isinstance(value, str) else json.loads(row[key])
                for key, value in figures.items()} == pytest.approx(figures)


def test_the_result_is_shown_and_compared():
    text = run_ok("report", RESULTS[0]).stdout
    assert "PASS: format 1" in text and "rxe0:1" in text and "first_byte" in text
    entries = run("compare", RESULTS[0], RESULTS[0]).expect(125).document["comparisons"]
    assert {entry["benchmark"] for entry in entries} == {
        "connect", "resource", "startup", "latency", "bandwidth", "check"}
    assert {entry["ratio"] for entry in entries} == {1}


def test_the_plan_is_valid():
    assert "6 runs" in run_ok("run", FIXTURES / "plan.toml", "--check").stdout


@pytest.mark.parametrize("path", MEASURED, ids=releases.name_of)
def test_a_release_s_result_is_shown(path):
    assert run_ok("report", path).stdout.strip()
    assert "</html>" in run_ok("report", path, "--html", "-").stdout


@pytest.mark.parametrize("path", releases.files("plans/*.toml"), ids=releases.name_of)
def test_a_release_s_plan_means_the_same(path):
    assert run_ok("run", path, "--check").stdout == path.with_suffix(".checked").read_text()


def options_of(*command):
    text = run_ok(*command, "--help", json=False).stdout
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text))


@pytest.mark.parametrize("path", releases.files("options.txt"), ids=releases.name_of)
def test_every_command_and_option_is_still_there(path):
    lines = path.read_text().splitlines()
    assert len(lines) > 12
    for command, *options in map(str.split, lines):
        offered = options_of(command)
        for benchmark in ("latency", "bandwidth", "check") if command == "mesh" else ():
            offered |= options_of(command, "--benchmark", benchmark)
        assert set(options) - offered == set(), command
