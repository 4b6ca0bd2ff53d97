"""The manual names only what exists, and holds its commands where the lab's test finds them."""

import re

import pytest

from support.manual import RUN_ELSEWHERE, pages
from support.paths import CHECKOUT
from support.tool import run_ok

each_page = pytest.mark.parametrize("page", pages(), ids=lambda page: page.name)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


@each_page
def test_no_command_stands_outside_a_shell_block(page):
    assert re.findall(r"^    (?:rdmascope|lab/|scripts/|sudo).*", prose_of(page), re.M) == []


@each_page
def test_a_command_in_a_sentence_has_its_options(page):
    for command, rest in re.findall(r"`rdmascope ([a-z_]+)([^`]*)`", prose_of(page)):
        offered = run_ok(command, "--help", json=False).stdout
        assert [flag for flag in re.findall(r"--[a-z-]+", rest) if flag not in offered] == []


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                              for heading in headings]


@pytest.mark.parametrize("start, runner", RUN_ELSEWHERE.items())
def test_the_commands_that_build_and_install_are_run(start, runner):
    assert re.search(start.removeprefix("sudo "), (CHECKOUT / runner).read_text())
