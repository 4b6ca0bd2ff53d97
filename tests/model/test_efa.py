"""EFA and its SRD, as the test device plays it."""

import pytest

from support.device import Device, fail_completion, flip
from support.failure import assert_fails_well
from support.mesh import host_file
from support.tool import Server, run, run_ok

RETRIES_RAN_OUT = 12


@pytest.mark.parametrize("command", [
    "bandwidth --op write", "latency --op send",
    "bandwidth --op send --bidirectional", "bandwidth --op read", "bandwidth --op write-imm",
    "latency --op read", "latency --op write", "latency --op write-imm"])
def test_every_operation_is_verified(command):
    device = Device(modes=["strict", "efa"], max_inline=32)
    outcome = run_ok(*command.split(), "--qp-type", "srd", "--size", "8,8K", "--iterations", 10,
                     "--warmup", 0, "--qps", 2, "--verify", env=device.env)
    device.assert_clean()
    for result in outcome.results:
        metrics = result["metrics"]
        assert metrics["messages"] == (20 if "bidirectional" in command else 10)
        assert metrics["client_verified"] + metrics["server_verified"] >= metrics["messages"]
        assert result["parameters"]["signal_every"] == 1


@pytest.mark.parametrize("options, lacks, said", [
    ("--op write", "write", "has no WRITEs"),
    ("--size 2M", "", "max_rdma_size"),
    ("--join cm", "", "no connection manager"),
])
def test_what_the_efa_lacks_is_named(options, lacks, said):
    device = Device(modes=["efa"], efa_lacks=lacks)
    assert_fails_well(run("bandwidth", "--qp-type", "srd", *options.split(), env=device.env), said,
                      returncode=3)


def test_another_device_has_no_srd():
    assert_fails_well(run("bandwidth", "--qp-type", "srd"), "has no SRD", returncode=3)


@pytest.mark.parametrize("benchmark", ["bandwidth", "latency"])
def test_efa_carries_datagrams_that_are_all_signalled(benchmark):
    device = Device(modes=["strict", "efa"], max_inline=32)
    outcome = run_ok(benchmark, "--qp-type", "ud", "--size", 64, "--iterations", 40, "--verify",
                     "--signal-every", 8, env=device.env)
    device.assert_clean()
    assert outcome.result["parameters"]["signal_every"] == 1
    assert outcome.metrics["messages"] == 40
    assert "signals every send" in outcome.stderr


@pytest.fixture
def efa(model):
    model.update()
    for host in 1, 2, 3:
        (model.tree_of(host) / "class/infiniband/mlx5_0/node_type").write_text("7: unspecified\n")
    return lambda *faults, **limits: Device(*faults, modes=["strict", "efa"], max_inline=32,
                                            **limits)


@pytest.mark.parametrize("command, lacks, op", [
    ("bandwidth", "", "write"), ("bandwidth", "write", "send"), ("latency", "write", "send"),
    ("bandwidth --churn qp --duration 50ms", "", "write")])
def test_traffic_needs_no_option(efa, command, lacks, op):
    device = efa(efa_lacks=lacks)
    parameters = run_ok(*command.split(), env=device.env).result["parameters"]
    assert (parameters["qp_type"], parameters["op"]) == ("srd", op)
    device.assert_clean()


@pytest.mark.parametrize("command, completed", [
    ("resource qp", 100), ("check", 1), ("check --connections 7 --threads 2 --messages 40", 7)])
def test_the_other_benchmarks_use_srd(efa, command, completed):
    device = efa()
    assert run_ok(*command.split(), env=device.env).metrics["completed"] == completed
    device.assert_clean()


def test_check_finds_damage(efa):
    outcome = run("check", "--connections", 2, env=efa(flip(3, 5, role="server")).env)
    assert_fails_well(outcome, returncode=1)
    assert (outcome.metrics["corrupt"], outcome.metrics["completed"]) == (1, 1)


def test_startup_times_every_way_that_needs_no_cm(efa):
    device = efa()
    results = run_ok("startup", "--iterations", 2, env=device.env).results
    measured = [result for result in results if result["status"] == "ok"]
    assert [result["parameters"]["join"] for result in measured] == ["manual", "pool"] * 2
    assert all("create_ah" in [step["name"] for step in result["steps"]] for result in measured)
    device.assert_clean()


@pytest.mark.parametrize("options", [(), ("--benchmark", "bandwidth", "--duration", "20ms")])
def test_a_mesh_needs_no_option(efa, options):
    device = efa()
    hosts = host_file(*(Server("--allow-mesh", "any", host=host, env=device.env).peer
                        for host in (1, 2, 3)))
    outcome = run_ok("mesh", "--hosts", hosts, *options)
    assert (outcome.metrics["flows"], outcome.metrics["failed_flows"]) == (6, 0)
    assert not device.violations()


def test_doctor_sends_messages_and_fails_when_they_are_lost(efa):
    peer = Server(host=2, env=efa().env).peer
    checks = run_ok("doctor", peer, env=efa().env).result["details"]["checks"]
    assert [check["finding"] for check in checks[-3:-1]] == [
        "8 B sent and acknowledged", "4096 B sent and acknowledged"]
    lost = run("doctor", peer, env=efa(fail_completion(RETRIES_RAN_OUT, nth=1)).env).expect(1)
    assert "security group" in lost.output


@pytest.mark.parametrize("command, said", [
    ("bandwidth --qp-type rc", "--qp-type srd or ud"), ("latency --op fetch-add", "over SRD"),
    ("connect", "has no rdma_cm")])
def test_what_needs_rc_or_the_cm_is_refused(efa, command, said):
    assert_fails_well(run(*command.split(), env=efa().env), said, returncode=3)


def test_efa_makes_address_handles():
    device = Device(modes=["efa"])
    assert run_ok("resource", "ah", "--count", 2, env=device.env).metrics["completed"] == 2
    device.assert_clean()
