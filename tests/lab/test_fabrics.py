"""A screen on generated fabrics of real routers and bridges. Each boots a guest of its own."""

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
