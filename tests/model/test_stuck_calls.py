"""A call that never returns, in each process that makes calls."""

import signal

import pytest

from support.device import Device, delay
from support.failure import assert_fails_well
from support.mesh import culprits, host_file
from support.process import wait_until
from support.stages import in_the_lab
from support.tool import Server, run, run_ok, start

FOR_EVER = 1000
FULL = pytest.mark.full


@pytest.mark.parametrize("command, call, role", [
    ("bandwidth --threads 2", "ibv_reg_mr", "server"),
    ("latency --iterations 3", "ibv_modify_qp", "client"),
    ("latency --iterations 3", "ibv_destroy_qp", "server"),
    ("startup --join manual --process warm", "ibv_create_qp", "server"),
    ("startup --join manual --process fresh", "ibv_reg_mr", "client"),
    ("devices", "ibv_open_device", "client"),
    in_the_lab("connect --connections 3", "rdma_listen", "server"),
    in_the_lab("connect --connections 3", "ibv_create_qp", "server"),
    in_the_lab("connect --connections 3", "ibv_modify_qp", "client"),
    in_the_lab("check", "ibv_create_cq", "server"),
    in_the_lab("resource mr --destroy crash", "ibv_reg_mr", "server"),
    in_the_lab("doctor", "ibv_open_device", "client"),
    in_the_lab("ucmatose", "ibv_open_device", "client"),
    in_the_lab("cmtime", "ibv_open_device", "client")])
def test_it_ends_on_time_and_is_named(command, call, role):
    device = Device(delay(call, FOR_EVER, role=role))
    process = start(*command.split(), "--timeout", "1s", env=device.env, json=command != "devices")
    wait_until(lambda: device.records("fired"), "the call")
    process.mark_fault()
    assert_fails_well(process.wait(), "did not finish", "dmesg", returncode=1)


def test_the_points_before_it_are_kept():
    device = Device(delay("ibv_create_srq", FOR_EVER))
    outcome = run("resource", "pd", "srq", "cq", "--timeout", "1s", env=device.env).expect(1)
    assert [(one["parameters"]["kind"], one["status"]) for one in outcome.results] == [
        ("pd", "ok"), ("srq", "failed")]
    assert "pd" in outcome.stdout


def test_a_signal_does_not_wait_for_it():
    device = Device(delay("ibv_create_srq", FOR_EVER))
    process = start("resource", "pd", "srq", "--timeout", "1m", env=device.env)
    wait_until(lambda: device.records("fired"), "the call")
    process.signal(signal.SIGINT)
    outcome = process.wait().expect(130)
    assert outcome.seconds_since_fault < 2
    assert [one["status"] for one in outcome.results] == ["ok", "interrupted"]


@FULL
def test_slow_calls_that_return_are_samples():
    device = Device(delay("ibv_create_srq", 0.7, onwards=True))
    outcome = run_ok("resource", "srq", "--count", 3, "--timeout", "1s", env=device.env)
    assert outcome.step("create")["min_ns"] >= 700e6


@FULL
def test_a_mesh_names_the_member():
    device = Device(delay("ibv_reg_mr", FOR_EVER))
    sound, stuck = Server("--allow-mesh", "any"), Server("--allow-mesh", "any", env=device.env)
    outcome = run("mesh", "--hosts", host_file(sound.peer, stuck.peer), "--pattern", "ring",
                  "--benchmark", "latency", "--wait", "event", "--timeout", "3s").expect(1)
    assert "did not finish" in outcome.stderr
    assert [name for _, _, name in culprits(outcome.result, "lost")] == [stuck.peer]
    stuck.assert_serves()
