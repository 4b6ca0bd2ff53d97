"""check: its verdict, and that each kind of trouble changes it."""

import re

import pytest

from support.device import Device, fail, fail_completion, flip, reject, swallow
from support.failure import assert_fails_well, assert_nothing_left
from support.tool import run, run_ok


@pytest.mark.two_cpus
def test_many_connections_pass_in_one_line():
    device = Device(modes=["strict", "trace"])
    outcome = run_ok("check", "--connections", 11, "--messages", 40, "--size", 1001, "--migrate",
                     "--tos", 32, "--threads", 2, env=device.env)
    assert outcome.measured == {"completed": 11, "failed": 0, "messages": 880, "corrupt": 0}
    assert len(re.findall("^PASS: 11 of 11 connections", outcome.stdout, re.MULTILINE)) == 1
    for role in ("client", "server"):
        assert device.calls(role)["rdma_migrate_id"] >= 11
        assert device.calls(role)["rdma_set_option"] > 0
    device.assert_clean()
    assert_nothing_left(outcome)


@pytest.mark.parametrize("option, messages", [("--messages", 0), ("--size", 40)])
def test_nothing_to_send_still_connects(option, messages):
    device = Device(modes=["strict"])
    outcome = run_ok("check", "--connections", 2, option, 0, env=device.env)
    assert outcome.measured == {"completed": 2, "failed": 0, "messages": messages, "corrupt": 0}
    device.assert_clean()


@pytest.mark.parametrize("role", ["client", "server"])
def test_a_flipped_byte_fails_its_connection(role):
    device = Device(flip(nth=2, offset=77, role=role))
    outcome = run("check", "--connections", 3, env=device.env)
    assert_fails_well(outcome, r"message \d on connection \d is corrupt", "offset 77", "FAIL",
                      returncode=1)
    assert outcome.measured == {"completed": 2, "failed": 1, "messages": 60, "corrupt": 1}


@pytest.mark.parametrize("fault, pattern, completed", [
    (reject(nth=2), "reject", 2),
    (swallow("rdma_disconnect", role="client"), "disconnect", 0),
    (fail_completion(status=10, nth=1, role="server"), "remote access error", 0),
    pytest.param(fail("ibv_create_qp", nth=3, role="client"), "ibv_create_qp", 2,
                 marks=pytest.mark.full),
])
def test_trouble_fails_the_check(fault, pattern, completed):
    device = Device(fault)
    outcome = run("check", "--connections", 3, "--timeout", "1s", env=device.env)
    device.assert_fired()
    assert_fails_well(outcome, pattern, "FAIL", returncode=1)
    assert outcome.metrics["completed"] + outcome.metrics["failed"] == 3
    assert completed <= outcome.metrics["completed"] <= 2


@pytest.mark.full
@pytest.mark.two_cpus
def test_a_thousand_connections(server):
    outcome = run_ok("check", server.peer6, "--connections", 1000, "--messages", 2)
    assert outcome.measured == {"completed": 1000, "failed": 0, "messages": 4000, "corrupt": 0}
