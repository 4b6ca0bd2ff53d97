"""report: the terminal, HTML, Markdown and CSV. test_report_page.py has the browser's part."""

import csv
import json
import re
from xml.etree import ElementTree

import pytest

from support.results import FIXTURES, HOSTILE, hostile_copy, result, step, write
from support.tool import run, run_ok

RESULT = FIXTURES / "result.json"
MESH = FIXTURES / "mesh.json"


def page_of(*paths):
    """The page's body, which is well-formed XML too."""
    text = run_ok("report", *paths, "--html", "-").stdout
    return ElementTree.fromstring(text[text.index("<body>"):text.index("</html>")])


def charts_of(*paths):
    return {figure.findtext("figcaption"): figure for figure in page_of(*paths).iter("figure")}


def ticks_at(chart, anchor, axis):
    return {text.text: float(text.get(axis)) for text in chart.iter("text")
            if text.get("text-anchor") == anchor}


def test_the_tables_are_those_of_the_run(scratch):
    first = run_ok("connect", "--transport", "tcp", "--connections", 50, "--histogram",
                   "--json", scratch / "run.json")
    tables, _, verdict = first.stdout.rpartition("\n\n")
    # Between them stand the warnings, which the run gave on standard error.
    report = run_ok("report", scratch / "run.json", "--histogram").stdout
    assert report.startswith(tables) and report.endswith(verdict) and "PASS" in verdict


def test_the_histogram_counts_every_sample():
    spread = {**step("full_connect", 1024), "count": 1000, "max_ns": 2**20,
              "histogram": [[1024, 900], [2**15, 99], [2**20, 1]]}
    text = run_ok("report", write([result([spread])]), "--histogram").stdout
    rows = re.findall(r"^ *[\d.]+ .?s +(\d+) +([\d.]+)% *(\S*)$", text, re.MULTILINE)
    assert [row for row in rows if row[0] != "0"] == [
        ("900", "90.00", "█" * 50), ("99", "99.90", "█████▌"), ("1", "100.00", "▏")]


def test_the_page_has_every_kind_of_chart():
    assert set(charts_of(RESULT, MESH)) >= {
        "Time to the first byte, join cm", "Distribution of round_trip",
        "bytes_per_second against size", "create p50 against population",
        "Bandwidth through the run", "connections/s, by pair, mesh"}


def test_runs_are_overlaid_at_their_values():
    def sweep(time):
        return write([result([step("round_trip", time * size)], "latency", {"size": size})
                      for size in (1, 2)])

    chart = charts_of(sweep(1000), sweep(2000))["round_trip p50 against size"]
    across, up = ticks_at(chart, "middle", "x"), ticks_at(chart, "end", "y")
    assert [(spot.get("class"), float(spot.get("cx")), float(spot.get("cy")) + 4)
            for spot in chart.iter("circle")] == [
        ("c0 d0", across["1 B"], up["1 µs"]), ("c0 d0", across["2 B"], up["2 µs"]),
        ("c1 d1", across["1 B"], up["2 µs"]), ("c1 d1", across["2 B"], up["4 µs"])]


def test_each_nine_of_the_tail_is_as_wide_as_the_last():
    path = write([result([step("round_trip", 1000, count=10_000)], "latency")])
    across = ticks_at(charts_of(path)["Distribution of round_trip"], "middle", "x")
    places = [across[name] for name in ("min", "p90", "p99", "p99.9", "p99.99")]
    assert [right - left for left, right in zip(places, places[1:])] == pytest.approx(
        [places[1] - places[0]] * 4, abs=0.2)


def test_the_rate_curve_is_drawn():
    curve = [{"rate": rate, "p50_ns": rate, "p99_ns": 9 * rate} for rate in (100, 400, 200)]
    path = write([result(details={"curve": curve})])
    assert len(charts_of(path)["full_connect against the offered rate"].findall(".//circle")) == 6


def test_a_failed_result_is_in_no_chart():
    assert not charts_of(write([result([step("round_trip", 9)], "latency", status="failed")]))


@pytest.mark.parametrize("hosts, cells", [(3, 6), (128, 64 * 64)])
def test_the_heat_map_shows_the_slow_and_the_broken_pair(hosts, cells):
    odd = {(0, 2): 9000, (2, 0): None}
    details = {"endpoints": [{"name": f"h{index}"} for index in range(hosts)], "matrix": {
        "figure": "round_trip_p50_ns", "higher_is_better": False,
        "cells": [[one, other, odd.get((one, other), 1000 + one)] for one in range(hosts)
                  for other in range(hosts) if one != other]}}
    chart, = charts_of(write([result([], "mesh", details=details, status="failed")])).values()
    shades = {cell.findtext("title"): cell.get("class") for cell in chart.iterfind(".//g[@class]")}
    assert len(shades) == cells
    assert {title: shade for title, shade in shades.items() if shade != "cell h0"} == {
        "h0 to h2: 9.00 µs": "cell h5", "h2 to h0: failed": "cell broken"}


@pytest.mark.parametrize("rails", [8, 1])
def test_the_heat_map_of_512_endpoints_names_every_row(rails):
    hosts = [f"gpu-rack{host // 8:02}-node{host:03}.cluster.example" for host in range(64)]
    endpoints = [{"name": f"{host}/mlx5_{port}:1", "host": host, "rail": port % rails}
                 for port in range(8) for host in hosts]
    details = {"endpoints": endpoints, "rails": [{"name": f"r{rail}"} for rail in range(rails)],
               "matrix": {"figure": "bytes_per_second", "higher_is_better": True, "cells": [
                   [one, one // 64 * 64 + (one + 1) % 64, 48e9] for one in range(512)]}}
    charts = charts_of(write([result([], "mesh", details=details)]))
    assert len(charts) == rails and all(title.startswith("Gb/s, by pair") for title in charts)
    first = next(iter(charts.values()))
    labels = [text.text for text in first.iterfind("svg/text")][2:]
    assert labels == [host + "/mlx5_0:1" * (rails > 1) for host in hosts]


def test_text_stays_text(scratch):
    paths = [hostile_copy(RESULT, scratch), hostile_copy(MESH, scratch)]
    page = page_of(*paths)
    assert not page.findall(".//img") and HOSTILE[:-1] in "".join(page.itertext())
    markdown = run_ok("report", *paths, "--markdown").stdout
    assert r"\<img" in markdown and not re.search(r"(?<!\\)[<\[`]", markdown)
    for table in re.findall(r"(?:^\|.*\n)+", markdown, re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1
    cells = sum(csv.reader(run_ok("report", *paths, "--csv", "-").stdout.splitlines()), [])
    assert any(cell.startswith("'=") for cell in cells)
    assert not any(cell.startswith("=") for cell in cells)
    assert "\x1b" not in run_ok("report", *paths, "--histogram").stdout


def test_markdown_has_real_tables(scratch):
    path = write([result([step("wait", 1500)], "later")])
    text = run_ok("report", "--markdown", path).stdout
    run_ok("report", path, "--markdown", scratch / "report.md")
    assert (scratch / "report.md").read_text() == text
    assert "|---|---|--:|" in text and "| wait | client | 100 | 1.50 µs | 1.50 µs |" in text


@pytest.mark.parametrize("value", [None, "text", -1, 0, 1e300, [], {}])
def test_odd_details_are_refused_or_shown_and_never_crash(scratch, value):
    def spoiled(node):
        if isinstance(node, dict):
            return {key: spoiled(item) for key, item in node.items()}
        if isinstance(node, list):
            return [spoiled(item) for item in node]
        return node if isinstance(node, str) else value

    for entry in sum((json.loads(path.read_text())["results"] for path in (RESULT, MESH)), []):
        if "details" in entry:
            path = write([{**entry, "details": spoiled(entry["details"])}])
            outcome = run("report", path, "--html", scratch / "page.html", "--histogram")
            assert outcome.returncode in (0, 2), str(outcome)


def test_a_result_is_never_overwritten():
    path = write([])
    assert "overwrite" in run("report", path, "--html", path).expect(2).stderr
    assert json.loads(path.read_text())["results"] == []
