"""Fails each set-up call in turn: every one must give a clear error and leak nothing."""

import errno
import re

import pytest

from support.device import Device, fail
from support.failure import assert_fails_well
from support.tool import run, run_ok

HARDWARE = ["strict", "stand-ins", "paging"]
TEAR_DOWN = re.compile("destroy|dealloc|dereg|close|disconnect")
CONNECT = ["connect", "--connections", 1, "--warmup", 0, "--timeout", "3s"]
FULL = pytest.mark.full


def set_up_calls(command, role):
    """Each set-up call of a clean run, as its name and which of that name it is."""
    device = Device(modes=["trace", *HARDWARE])
    run_ok(*command, env=device.env)
    device.assert_clean()
    return [(call, nth) for call, times in device.calls(role).items() if not TEAR_DOWN.search(call)
            for nth in range(1, times + 1)]


def assert_each_fails_well(command, calls, role="client"):
    assert calls
    problems = []
    for call, nth in calls:
        print(f"failing {call} #{nth}", flush=True)
        device = Device(fail(call, nth, errno.EIO, role=role), modes=HARDWARE)
        try:
            outcome = run(*command, env=device.env)
            device.assert_fired()
            assert_fails_well(outcome, call, "Input/output error", returncode=1)
            device.assert_clean()
        except AssertionError as problem:
            problems.append(f"{call} #{nth}: {problem}")
    assert not problems, "\n\n".join(problems)


def resource(arguments):
    return ["resource", *arguments.split(), "--count", 2, "--warmup", 0]


def test_resource_finding_and_opening_the_device():
    assert_each_fails_well(resource("pd"), set_up_calls(resource("pd"), "client"))


@pytest.mark.parametrize("arguments", [
    "flow", "cq --devx",
    *(pytest.param(arguments, marks=FULL) for arguments in (
        "uctx", "mr", "mr --odp explicit --prefetch", "rereg --change pd", "mw", "channel", "cq",
        "qp", "srq", "ah", "cmid", "xrcd", "xrcd --destroy ioctl", "wq", "rqit",
        "qp --threads 2 --contexts each")),
])
def test_resource_making_each_kind(arguments):
    common = set_up_calls(resource("mw"), "client") if arguments != "mw" else []
    own = [call for call in set_up_calls(resource(arguments), "client") if call not in common]
    if "ioctl" in arguments:
        own = own[:own.index(("ioctl", 2))]  # The later ones are the destroys.
    assert_each_fails_well(resource(arguments), own)


@FULL
@pytest.mark.time_limit(600)
@pytest.mark.parametrize("role", ["client", "server"])
@pytest.mark.parametrize("qp", ["real", "none"])
def test_connect(role, qp):
    command = [*CONNECT, "--qp", qp]
    assert_each_fails_well(command, set_up_calls(command, role), role)
