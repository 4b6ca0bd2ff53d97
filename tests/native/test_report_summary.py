"""What the HTML page opens with, and its series over time."""

import re
from xml.etree import ElementTree

import pytest

from support.results import FIXTURES, repeated, result, write
from support.tool import run_ok


def page_of(*paths):
    text = run_ok("report", *paths, "--html", "-").stdout
    return ElementTree.fromstring(text[text.index("<body>"):text.index("</html>")])


def opening_of(*paths):
    """The text between the title and the links."""
    parts = list(page_of(*paths))
    end = [part.tag for part in parts].index("nav")
    return " ".join(" ".join(part.itertext()) for part in parts[1:end])


@pytest.mark.parametrize("results, opening", [
    (repeated([1]), "PASS"), ([], "UNSUPPORTED"),
    (repeated([1], status="interrupted"), "INTERRUPTED"),
    ([result(status="failed", errors=[{"message": "no route"}])], "FAIL.*connect: no route"),
    ([result([], "mesh", details={"culprits": [{"text": "h3 is slow"}]})], "FAIL.*h3 is slow")])
def test_the_page_opens_with_the_verdict_and_the_culprits(results, opening):
    assert re.match(opening, opening_of(write(results)), re.DOTALL)


def test_the_page_opens_with_an_unmet_expectation(scratch):
    path = scratch / "plan.json"
    path.write_text((FIXTURES / "result.json").read_text().replace('"pass"', '"fail"'))
    assert re.match("FAIL.*'p99 < 30s' failed", opening_of(path), re.DOTALL)


def test_two_results_open_with_their_ratios():
    def trips(*times):
        return write(repeated(times, "round_trip", benchmark="latency"))

    assert re.match(r"FAIL.*REGRESSION.*round_trip p50 1.00 µs 3.00 µs 3.000",
                    opening_of(trips(1000, 1000, 1000), trips(3000, 3000, 3000)), re.DOTALL)
    assert "16.0 times as slow" in opening_of(trips(1000), trips(16_000))


def gigabits_through(messages, elapsed_ms, link_gigabits=10):
    """Each message is a megabit, and each interval 100 ms."""
    rate = 1000 * sum(messages) / elapsed_ms
    page = page_of(write([result(
        [], "bandwidth", {"size": 125_000}, elapsed_ns=elapsed_ms * 10**6,
        metrics={"messages_per_second": rate, "link_fraction": rate / 1000 / link_gigabits},
        details={"series": {"interval_ns": 10**8, "messages": messages}})]))
    spots = [re.fullmatch(r"(\S+) ms: (\S+) Gb/s", spot.findtext("title")).groups()
             for spot in page.iter("circle")]
    return [(float(time), float(rate)) for time, rate in spots]


def test_the_last_interval_is_drawn_at_its_true_length():
    assert gigabits_through([900, 900, 90], 220) == [(50, 9), (150, 9), (210, 4.5)]


def test_no_interval_is_faster_than_the_link():
    assert gigabits_through([0, 1800, 0, 1800], 400) == [(100, 9), (300, 9)]
    assert gigabits_through([900, 900, 120], 210) == [(50, 9), (155, 9.27)]
