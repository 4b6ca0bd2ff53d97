"""The manual's commands work as they are written."""

import shutil

import pytest

from support.manual import STRICT_SHELL, Cluster, examples, is_for_a_cluster, rehearsal_of
from support.paths import CHECKOUT
from support.process import run_command

pytestmark = [pytest.mark.full, pytest.mark.time_limit(900)]


@pytest.mark.newest
@pytest.mark.parametrize("example", [example for example in examples()
                                     if any(map(is_for_a_cluster, example.commands))], ids=str)
def test_on_a_cluster(example, scratch):
    Cluster(scratch).run(example)


@pytest.mark.boots
@pytest.mark.parametrize("command", [command for example in examples()
                                     for command in example.commands
                                     if not is_for_a_cluster(command)],
                         ids=lambda command: command[:40])
def test_in_the_checkout(command, scratch):
    if "portable" in command and not shutil.which("micromamba"):
        pytest.skip("the portable build needs micromamba")
    outcome = run_command(*STRICT_SHELL, rehearsal_of(command), cwd=CHECKOUT, deadline=880,
                          env={"SCRATCH": scratch})
    if "TEST_DEVICE_FAULTS" in command:
        assert "ibv_create_qp" in outcome.expect(1).stderr
    elif "--rate 3:1" in command:
        assert "host3/mlx5_1:1 is slow" in outcome.expect(1).stdout
    else:
        outcome.expect(0)
