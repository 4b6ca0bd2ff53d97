"""scripts/test --full keeps the verdicts of the tree that it tested. These stages only log."""

import shutil

import pytest

from support.paths import CHECKOUT
from support.process import run_command, shell

STAGES = """
stages=(build first lab beside last) stages_beside_the_lab=(beside) packages=()
prepare_beside_the_lab() { :; }
perform() { echo "$1" >>build/ran; eval "${ACTS:-:}"; }
"""


@pytest.fixture
def full_run(scratch):
    """Gives the exit status and the stages that ran. `acts` is shell code that each stage runs."""
    (scratch / "scripts").mkdir()
    shutil.copy(CHECKOUT / "scripts/test", scratch / "scripts")
    (scratch / "scripts/stages").write_text(STAGES)
    shell("git init -q; echo /build/ >.gitignore; mkdir build; ln -s /bin/true scripts/setup",
          cwd=scratch)

    def run(*stages, acts=""):
        (scratch / "build/ran").write_text("")
        outcome = run_command(scratch / "scripts/test", "--full", *stages, env={"ACTS": acts})
        return outcome.returncode, set((scratch / "build/ran").read_text().split()) - {"build"}

    return run


def test_a_run_that_was_cut_off_goes_on_where_it_stopped(full_run):
    assert full_run(acts='[ $1 != last ] || kill -KILL $$') == (
        -9, {"first", "lab", "beside", "last"})
    assert full_run() == (0, {"last"})
    assert full_run() == (0, set())
    assert full_run("lab") == (0, {"lab"})


def test_a_failure_is_not_kept_and_replaces_a_pass(full_run):
    assert full_run(acts="[ $1 != beside ]")[0] == 1
    assert full_run() == (0, {"beside"})
    assert full_run("first", acts="[ $1 != first ]")[0] == 1
    assert full_run() == (0, {"first"})


def test_another_tree_has_its_own_verdicts(full_run, scratch):
    full_run()
    (scratch / "new.cpp").touch()
    assert full_run(acts="[ $1 != last ] || echo edited >new.cpp")[1] == {
        "first", "lab", "beside", "last"}
    (scratch / "new.cpp").write_text("")
    assert full_run() == (0, {"last"})


def test_nothing_is_tested_after_a_failed_build(full_run):
    assert full_run(acts="false") == (1, set())
