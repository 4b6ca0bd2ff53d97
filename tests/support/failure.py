"""What it means to fail well."""

import json
import re
import subprocess

from . import adapters
from .paths import HOSTS, IN_GUEST, ON_IWARP
from .process import session_members, wait_until

DEFAULT_TIMEOUT_SECONDS = 10
GRACE_SECONDS = 2
# What an emulated guest may take to load the program and to set a run up. With several hosts,
# each end opens every host's device to find its own.
START_SECONDS = 3 + HOSTS if IN_GUEST else 1
# The kernel's own management queue pair, on each Soft-RoCE device.
KERNEL_OBJECTS = {} if ON_IWARP else {"pd": 1, "cq": 1, "qp": 1}


def rdma_objects():
    """How many objects of each kind programs hold, over all devices: {"qp": 2, ...}."""
    held = adapters.current().objects() if adapters.current() else {}
    if not IN_GUEST:
        return held
    listing = subprocess.run(["rdma", "-j", "resource", "show"], capture_output=True, check=True,
                             timeout=60).stdout
    for device in json.loads(listing):
        for kind, count in device.items():
            if kind not in ("ifindex", "ifname") and count > KERNEL_OBJECTS.get(kind, 0):
                held[kind] = held.get(kind, 0) + count - KERNEL_OBJECTS.get(kind, 0)
    return held


def assert_nothing_left(outcome, seconds=10, rdma=True):
    """No descendant of the process remains, and no program holds an RDMA object."""
    wait_until(lambda: not session_members(outcome.session),
               lambda: f"processes {session_members(outcome.session)} to end", seconds)
    if rdma:
        wait_until(lambda: not rdma_objects(), lambda: f"the end of {rdma_objects()}", seconds)


def _timeout_of(command):
    match = re.search(r"--timeout[ =]([\d.]+)(ms|s|m)\b", " ".join(command))
    if not match:
        return DEFAULT_TIMEOUT_SECONDS
    return float(match[1]) * {"ms": 0.001, "s": 1, "m": 60}[match[2]]


def assert_fails_well(outcome, *patterns, returncode=None, server=None, rdma=True):
    """The run ended on time and non-zero, explained itself, kept its results and left nothing.

    On time is --timeout plus 2 s from the fault (Process.signal or mark_fault), or else from the
    end of start-up. Each of `patterns` is a regular expression that the output must match, in any
    case. `server` must go on serving. Pass rdma=False while a stopped peer still holds objects.
    """
    report = str(outcome)
    assert outcome.returncode > 0, report
    assert returncode in (None, outcome.returncode), report

    allowed = _timeout_of(outcome.command) + GRACE_SECONDS
    if outcome.seconds_since_fault is None:
        assert outcome.seconds <= allowed + START_SECONDS, report
    else:
        assert outcome.seconds_since_fault <= allowed, report

    for pattern in (r"cause: +\S", r"remedy: +\S", *patterns):
        assert re.search(pattern, outcome.output, re.IGNORECASE), f"no {pattern!r} in {report}"

    if "--json" in outcome.command:
        assert outcome.document is not None, f"no results were written by {report}"
        if "results" in outcome.document:
            assert any(result["status"] != "ok" for result in outcome.results), report

    assert_nothing_left(outcome, rdma=rdma)
    if server:
        server.assert_serves()
