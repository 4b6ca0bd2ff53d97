"""The adapter model itself: its rules can be broken, and what is planted in it is so."""

import pytest

from support.adapters import cable
from support.failure import assert_fails_well, rdma_objects
from support.network import ADDRESS
from support.paths import TEST_TOOLS
from support.perftest import DEBIAN_12, rows_of, start, start_server
from support.process import Process, run_command, shell, wait_until
from support.tool import Server, run, run_ok

MISUSE = TEST_TOOLS / "rdmascope-test-misuse"
EVENTS = ("--wait", "event", "--warmup", 0)


@pytest.mark.parametrize("act, complaint", [
    ("no-doorbell", "got no doorbell"), ("cq-overrun-for-real", "CQ overrun"),
    ("read-depth", "a READ depth above the limit")])
def test_a_broken_rule_is_a_violation(model, act, complaint):
    run_command(MISUSE, act).expect(0)
    assert complaint in model.take_violations()[0]


@pytest.mark.parametrize("act, seen", [
    ("doorbell", "status 0, opcode 1, local 00, remote 00\n" * 2), ("beyond-region", "status 10,")])
def test_a_wqe_that_is_rung_for_completes(act, seen):
    assert run_command(MISUSE, act).expect(0).stdout.startswith(seen)


def test_objects_are_counted_until_their_process_ends():
    holder = Process("ibv_rc_pingpong", "-g", 1, "-p", 0)
    wait_until(lambda: rdma_objects().get("qp") == 1, "a queue pair")
    holder.kill()
    wait_until(lambda: rdma_objects() == {}, "its end")


def test_each_host_sees_its_own_adapters(model):
    model.port(host=2).name = "second0"
    assert [shell("ls /sys/class/infiniband; ibv_devinfo -l | tail -n +2", host=host).split()
            for host in (1, 2)] == [["mlx5_0"] * 2, ["second0"] * 2]


@pytest.mark.parametrize("slow_host, direction, operation", [
    (1, "send_rate", "write"), (2, "receive_rate", "send"), (2, "send_rate", "read")])
def test_a_rate_holds_however_many_qps_share_it(model, slow_host, direction, operation):
    setattr(model.port(slow_host), direction, 10e6)
    outcome = run_ok("bandwidth", Server(host=2).peer, "--op", operation, "--size", "16K",
                     "--qps", 3, "--iterations", 60, *EVENTS)
    assert 6e6 < outcome.metrics["bits_per_second"] <= 10e6


def test_a_delay_is_in_each_crossing_and_does_not_limit_the_rate(model):
    model.port(host=2).delay_seconds = 0.2
    server = Server(host=2)
    for result in run_ok("latency", server.peer, "--op", "send,read", "--iterations", 1,
                         *EVENTS).results:
        assert 0.4e9 <= result["steps"][0]["min_ns"] < 0.8e9
    outcome = run_ok("bandwidth", server.peer, "--size", 8, "--iterations", 50, *EVENTS)
    assert 0.2e9 <= outcome.result["elapsed_ns"] < 2e9


def test_a_dead_cable_leaves_its_port_active_and_passes_nothing(model):
    model.port(host=2).is_dead = True
    assert run_ok("devices", host=2).document["devices"][0]["state"] == "active"
    assert_fails_well(run("bandwidth", Server(host=2).peer, "--ack-timeout", 10), "retry",
                      returncode=1)


def test_the_packaged_perftest_measures_the_planted_rate(model):
    cable(model, hosts=(1, 2), rails=[0])
    model.port(host=1, rail=0).slow_down(100e6)
    flags = "-n 100 --report_gbits"
    server = start_server(DEBIAN_12, "ib_write_bw", flags)
    client = start(DEBIAN_12, "ib_write_bw", flags, "-p", server.port, ADDRESS, host=2)
    assert 0 < rows_of(client.wait().expect(0))[0][3] <= 0.1
