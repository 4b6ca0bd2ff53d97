"""A screen and doctor on generated fabrics of real routers and bridges. Each boots a guest."""

import json

import pytest

from support.paths import BUILD, CHECKOUT
from support.process import run_command

pytestmark = [pytest.mark.boots, pytest.mark.time_limit(600)]


@pytest.mark.parametrize("seed", [4, pytest.param(1, marks=pytest.mark.full),
                                  pytest.param(2, marks=pytest.mark.full)])
def test_exactly_the_planted_parts_are_named(scratch, seed):
    run_command(CHECKOUT / "tests/fabrics/screen-in-lab", seed, scratch,
                env={"RDMASCOPE_BUILD": BUILD}, deadline=550).expect(0)
    score = run_command(BUILD / "fabrics", "score", seed, scratch / f"{seed}.json").expect(0)
    assert json.loads(score.stdout)["exact"] == 1


@pytest.mark.full
@pytest.mark.parametrize("seed", [2, 9])
def test_doctor_names_an_uplink_that_is_dead_or_narrow(scratch, seed):
    run_command(CHECKOUT / "tests/fabrics/screen-in-lab", seed, scratch, "doctor",
                env={"RDMASCOPE_BUILD": BUILD}, deadline=550).expect(0)
    score = run_command(BUILD / "fabrics", "score", seed, scratch / f"{seed}.json").expect(0)
    assert json.loads(score.stdout)["exact"] == 1


@pytest.mark.full
@pytest.mark.parametrize("seed", [4, 8, 9, 12, 16, 24, 26, 31, 33,
                                  6044, 6055, 6086, 7025, 8005, 8075])
def test_the_true_cause_is_stated_between_generated_hosts(scratch, seed):
    run_command(CHECKOUT / "tests/fabrics/examine-in-lab", seed, scratch,
                env={"RDMASCOPE_BUILD": BUILD}, deadline=550).expect(0)
    run_command(BUILD / "fabrics", "hosts-score", scratch, seed, 1).expect(0)
