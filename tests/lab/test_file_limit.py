"""Whichever call finds no descriptor left, the error names the limit: the libraries do not."""

import pytest

from support.tool import run

FULL = pytest.mark.full


@pytest.mark.parametrize("command, lowest", [
    ("bandwidth --iterations 3 --size 8 --join cm", 11),
    *(pytest.param(command, 4, marks=FULL) for command in [
        "connect --connections 2 --threads 2",
        "startup --iterations 1",
        "resource cmid --count 2 --threads 2",
        "devices",
    ]),
])
def test_each_limit_below_the_one_that_is_enough(command, lowest):
    for limit in range(lowest, 40):
        outcome = run(*command.split(), "--timeout", "2s", json=False, ulimits=[f"-n {limit}"])
        if outcome.returncode == 0:
            break
        assert outcome.returncode == 1, str(outcome)
        assert f"only {limit} files (RLIMIT_NOFILE)" in outcome.output, str(outcome)
    assert limit > lowest, "even the lowest limit was enough"
    outcome.expect(0)
