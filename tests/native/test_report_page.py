"""The HTML page, in Chromium."""

import pytest

from support import browser as chromium
from support.results import FIXTURES, hostile_copy
from support.tool import run_ok

pytestmark = [pytest.mark.full, pytest.mark.time_limit(300),
              pytest.mark.skipif(not chromium.PROGRAM, reason="needs chromium")]
RESULTS = [FIXTURES / "result.json", FIXTURES / "mesh.json"]

# Each text's colour, and the colour behind it.
COLOURS = """[...document.querySelectorAll('p, td, th, a, figcaption, text, span')].map(node => {
  const cell = node.closest('g.cell');
  const behind = cell ? getComputedStyle(cell.querySelector('rect')).fill
      : getComputedStyle(node.closest('figure, body')).backgroundColor;
  const style = getComputedStyle(node);
  return [node.tagName == 'text' ? style.fill : style.color, behind].map(
      colour => colour.match(/\\d+/g).map(Number));
})"""
CUT_OFF = """[...document.querySelectorAll('text')].filter(node => {
  const inner = node.getBoundingClientRect(), outer = node.closest('svg').getBoundingClientRect();
  return inner.left < outer.left - 1 || inner.right > outer.right + 1
      || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
}).map(node => node.textContent)"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    opened = chromium.Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


def luminance(colour):
    linear = [part / 3294.6 if part <= 10 else ((part / 255 + 0.055) / 1.055) ** 2.4
              for part in colour]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme, width", [("light", 1160), ("dark", 1160), ("dark", 400)])
def test_it_is_legible(browser, scratch, scheme, width):
    run_ok("report", *RESULTS, "--html", scratch / "page.html")
    browser.open(scratch / "page.html", scheme, width)
    pairs = {(luminance(ink), luminance(behind)) for ink, behind in browser.evaluate(COLOURS)}
    assert min((max(pair) + 0.05) / (min(pair) + 0.05) for pair in pairs) >= 4.5
    assert (browser.evaluate("getComputedStyle(document.body).backgroundColor")
            == "rgb(255, 255, 255)") == (scheme == "light")
    assert browser.evaluate(CUT_OFF) == []
    assert browser.evaluate("document.documentElement.scrollWidth") <= width


def test_it_loads_nothing_and_text_stays_text(browser, scratch):
    page = scratch / "page.html"
    run_ok("report", *(hostile_copy(path, scratch) for path in RESULTS), "--html", page)
    browser.open(page)
    assert [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")] == [
        page.as_uri()]
    assert browser.seen("Log.entryAdded") == []
    assert browser.evaluate("document.querySelectorAll('img, script, [onerror]').length") == 0
    assert "<img src=x onerror=alert(1)>" in browser.evaluate("document.body.innerText")
