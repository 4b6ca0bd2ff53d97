"""doctor where there is no RDMA."""

from pathlib import Path

import pytest

from support.failure import assert_fails_well
from support.tool import free_port, run

pytestmark = pytest.mark.skipif(any(Path("/sys/class/infiniband").glob("*")),
                                reason="this host has an RDMA device")


def statuses(outcome):
    return {check["name"]: check["status"] for check in outcome.result["details"]["checks"]
            if check["side"] == "client"}


def test_explains_how_to_get_soft_roce():
    outcome = run("doctor")
    assert_fails_well(outcome, "modprobe rdma_rxe", "rdma link add", returncode=3)
    assert list(statuses(outcome)) == ["device", "memlock", "cgroup", "CPU quota", "open files",
                                       "huge pages", "CPU governor"]


def test_still_tries_the_control_channel(server):
    outcome = run("doctor", server.peer)
    assert_fails_well(outcome, "peer: device", returncode=3, server=server)
    assert statuses(outcome)["control channel"] == "ok"
    assert statuses(outcome)["route"] == "skipped"


def test_no_server_fails_the_first_rung():
    outcome = run("doctor", f"127.0.0.1:{free_port()}", "--timeout", "300ms")
    assert_fails_well(outcome, "rdmascope serve --port")
    assert statuses(outcome)["control channel"] == "failed"
    assert "memlock" in statuses(outcome)


def test_warns_of_few_open_files():
    outcome = run("doctor", ulimits=["-n 64"])
    assert statuses(outcome)["open files"] == "warning"
    assert "64 open files" in outcome.stdout
