"""The test device itself: each of its checks can fail, and each of its faults strikes."""

import re

import pytest

from support.device import Device, fail_completion, flip, inject_event, replace_event
from support.paths import TEST_TOOLS
from support.process import Process, run_command
from support.stages import in_the_lab
from support.tool import free_port, wait_for_listener

RETRIES_EXCEEDED = 12


def misuse(act, device):
    return run_command(TEST_TOOLS / "rdmascope-test-misuse", act, env=device.env)


@pytest.mark.parametrize("act, complaint", [
    ("send-slots", "send queue overflow"),
    ("cq-overrun", "CQ overrun"),
    ("inline", "17 bytes inline"),
    ("atomic", "8 aligned bytes"),
    ("read-depth", "READ depth 17"),
    ("order", "destroyed a pd that"),
    ("cq-event", "ibv_destroy_cq before 1 events"),
    in_the_lab("cm-event", "rdma_destroy_id before"),
    in_the_lab("private-data", "57 bytes of private data"),
    ("wq-order", "destroyed a wq that"),
    ("xrcd", "ibv_open_xrcd"),
    ("flow", "ibv_create_flow"),
])
def test_a_broken_rule_is_recorded(act, complaint):
    device = Device(modes=["strict", "stand-ins"])
    misuse(act, device).expect(0)
    assert complaint in device.violations()[0]


@pytest.mark.parametrize("act, fault, seen", [
    ("write", flip(1, 3), "status 0, opcode 1, local 00, remote ff"),
    ("read", flip(1, 3), "status 0, opcode 2, local ff, remote 00"),
    ("write-extended", flip(2, 3), "id 2, opcode 1, remote ff"),
    ("write", fail_completion(RETRIES_EXCEEDED), "status 12, opcode 128"),
    in_the_lab("cm-event", inject_event("DEVICE_REMOVAL"), "DEVICE_REMOVAL"),
    in_the_lab("cm-event", replace_event("ADDR_ERROR"), "ADDR_ERROR"),
])
@pytest.mark.soft_roce_too
def test_a_fault_strikes(act, fault, seen):
    device = Device(fault, modes=["strict"])
    assert seen in misuse(act, device).expect(0).stdout
    device.assert_fired()


def test_leaks_and_calls_are_listed():
    device = Device(flip(2, 0), modes=["strict", "trace"])
    misuse("write", device).expect(0)
    assert not device.violations()
    assert "client: 1 qp" in device.leaks()
    assert device.calls()["ibv_modify_qp"] == 3
    with pytest.raises(AssertionError, match="never fired"):
        device.assert_fired()


def test_extended_posts_can_be_absent_or_instant():
    misuse("write-extended", Device(modes=["no-wr"])).expect(3)
    assert "id 2, opcode 1" in misuse("write-extended", Device(modes=["instant"])).stdout


def test_a_misspelt_setting_ends_the_run():
    misuse("write", Device(modes=["strcit"])).expect(125)
    misuse("write", Device("ibv_alloc_pd=fail")).expect(125)


@pytest.mark.full
@pytest.mark.parametrize("program", ["ib_write_bw", "ib_read_bw", "ib_send_bw"])
@pytest.mark.parametrize("mode, messages", [("strict", 500), ("instant-receives", 200000)])
def test_perftest_runs_on_it(program, mode, messages):
    device, port = Device(modes=[mode]), free_port()
    command = [program, "-x", 1, "-F", "-s", 8, "-n", messages, "-p", port]
    server = Process(*command, env=device.env)
    wait_for_listener(server, port)
    client = run_command(*command, "192.0.2.1", env=device.env).expect(0)
    assert re.search(rf"^ 8 +{messages} ", client.stdout, re.MULTILINE)
    assert not device.violations()
