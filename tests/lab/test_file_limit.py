"""Whichever call finds no descriptor left, the error names the limit: the libraries do not."""

import errno

import pytest

from support.device import Device, fail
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
@pytest.mark.two_cpus
def test_each_limit_below_the_one_that_is_enough(command, lowest):
    for limit in range(lowest, 40):
        outcome = run(*command.split(), json=False, ulimits=[f"-n {limit}"])
        if outcome.returncode == 0:
            break
        assert outcome.returncode == 1, str(outcome)
        assert f"only {limit} files (RLIMIT_NOFILE)" in outcome.output, str(outcome)
    assert limit > lowest, "even the lowest limit was enough"
    outcome.expect(0)


@pytest.mark.parametrize("command, call", [("connect", "rdma_create_event_channel"),
                                           ("resource pd", "ibv_open_device")])
def test_a_node_that_is_there_is_not_called_missing(command, call):
    """The libraries say ENOENT if another thread frees a descriptor before their second try."""
    device = Device(fail(call, error=errno.ENOENT, onwards=True, role="client"))
    outcome = run(*command.split(), env=device.env).expect(1)
    device.assert_fired()
    assert "RLIMIT_NOFILE" in outcome.output and "is missing" not in outcome.output, str(outcome)
