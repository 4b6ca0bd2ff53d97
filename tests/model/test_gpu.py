"""Traffic, registration and start-up in the memory of the test device's GPUs."""

import errno

import pytest

from support.device import delay, fail, flip
from support.failure import assert_fails_well
from support.gpu import GPU, with_gpus
from support.network import ADDRESS, DEVICE
from support.pairwise import pairwise
from support.perftest import DEBIAN_13, OURS, rows_of, run_pair, start, start_server
from support.stages import in_the_lab
from support.tool import run, run_ok

FULL = pytest.mark.full
FEW = ("--iterations", 24, "--verify", "--wait", "event")
OPERATIONS = ["send", "write", "write-imm", "read", "fetch-add", "cmp-swap"]
DIRECTIONS = ["host-gpu", "gpu-host", "gpu-gpu"]


def assert_verified(outcome, device, ends, way):
    for result in outcome.results:
        metrics = result["metrics"]
        assert metrics["client_verified"] + metrics["server_verified"] >= metrics["messages"] > 0
        assert metrics["client_corrupt"] == metrics["server_corrupt"] == 0
        for side, memory in zip(("client", "server"), ends):
            gpu = result["details"].get(f"{side}_gpu", {})
            assert (gpu.get("registration"),
                    gpu.get("address")) == ((way, GPU) if memory != "host" else (None, None))
    assert {record.role for record in device.records("gpu")} == {
        side for side, memory in zip(("client", "server"), ends) if memory != "host"}
    device.assert_clean()


@pytest.mark.parametrize("command, op, direction, way, kind", pairwise(
    ("bandwidth", "latency"), OPERATIONS, DIRECTIONS, ("dmabuf", "peermem"), ("cuda", "rocm"),
    allowed=lambda command, op, *_: (command, op) != ("latency", "write")))
def test_every_operation_is_verified(command, op, direction, way, kind):
    device = with_gpus(modes=[way] + ["rocm"] * (kind == "rocm"))
    ends = [kind if memory == "gpu" else "host" for memory in direction.split("-")]
    sizes = [] if op in ("fetch-add", "cmp-swap") else ["--size", "8,5000"]
    outcome = run_ok(command, "--op", op, *sizes, *FEW, "--memory", ends[0], "--peer-memory",
                     ends[1], env=device.env)
    assert_verified(outcome, device, ends, way)


@pytest.mark.parametrize("options", [
    "bandwidth --op send --qp-type ud --size 64", "bandwidth --op send --srq --qps 3 --threads 2",
    "bandwidth --op write --bidirectional --align 8",
    "bandwidth --op send --receive-depth 2 --size 64",
    "bandwidth --op write --qp-type uc --size 64", "latency --qp-type ud --qps 2",
    "latency --receive-depth 1",
    "latency --op write-imm --size 1M --qps 2 --iterations 80",
    in_the_lab("latency --op write-imm --qps 2 --join cm")])
def test_other_shapes_are_verified_on_a_gpu_that_needs_a_flush(options):
    device = with_gpus(modes=["peermem", "old-gpus"])
    command, *rest = options.split()
    assert_verified(run_ok(command, *FEW, *rest, "--memory", "cuda", env=device.env), device,
                    ("cuda", "cuda"), "peermem")


def test_a_damaged_byte_in_gpu_memory_is_found():
    device = with_gpus(flip(nth=5, offset=3, role="client"))
    outcome = run("bandwidth", "--op", "send", "--size", 64, "--warmup", 0, *FEW, "--memory",
                  "cuda", env=device.env)
    assert_fails_well(outcome, "message 4 on QP 0 is corrupt: the byte at offset 3", returncode=1)


@pytest.mark.parametrize("command, op", [
    ("latency", "send"), ("bandwidth", "write-imm")])
def test_copies_are_off_the_clock(command, op):
    device = with_gpus(*(delay(call, 0.2, onwards=True)
                         for call in ("cuMemcpyHtoD", "cuMemcpyDtoH")))
    outcome = run_ok(command, "--op", op, "--size", 8, *FEW, "--iterations", 3, "--warmup", 0,
                     "--memory", "cuda", env=device.env)
    assert outcome.result["elapsed_ns"] < 0.2e9
    device.assert_fired()


def test_a_dma_buf_comes_first_and_peer_memory_where_that_fails():
    def way(*faults):
        device = with_gpus(*faults, modes=["dmabuf", "peermem"])
        outcome = run_ok("resource", "mr", "--memory", "cuda", "--count", 2, env=device.env)
        assert f"cuda:0  Test GPU  {GPU}  CUDA 12.4" in outcome.stdout
        return outcome.result["parameters"]["gpu_registration"]

    assert way() == "dmabuf"
    assert way(fail("ibv_reg_dmabuf_mr", error=errno.EINVAL, onwards=True)) == "peermem"


@pytest.mark.parametrize("step, call", [("export", "cuMemGetHandleForAddressRange"),
                                        ("allocate", "cuMemAlloc"),
                                        ("create", "ibv_reg_dmabuf_mr"),
                                        ("free", "cuMemFree")])
def test_resource_times_each_step_by_itself(step, call):
    device = with_gpus(delay(call, 0.1, onwards=True))
    outcome = run_ok("resource", "mr", "--memory", "cuda", "--count", 3, "--pages", "dedicated",
                     env=device.env)
    steps = {one["name"]: one for one in outcome.result["steps"]}
    assert {name: one["count"] for name, one in steps.items()} == dict.fromkeys(
        ("allocate", "export", "create", "destroy", "free"), 3)
    assert [name for name, one in steps.items() if one["min_ns"] >= 0.1e9] == [step]
    device.assert_clean()


@pytest.mark.parametrize("join", ["manual", "pool", in_the_lab("cm")])
def test_startup_itemises_the_export(infiniband, join):
    device, options = with_gpus(), ("--join", join, "--device", "mlx5_0")
    for result in run_ok("startup", "--memory", "cuda", "--iterations", 1, *options,
                         env=device.env).results:
        names = [step["name"] for step in result["steps"]]
        assert "export_dmabuf" in names or result["parameters"]["join"] == "pool"
        assert result["details"]["client_gpu"]["memory"] == "cuda:0"
    device.assert_clean()


@pytest.mark.parametrize("settings, options, words", [
    ({"modes": []
      }, "bandwidth", "dma-buf: the driver of mlx5_0 registers none.*\n?.*peer memory: its module"),
    ({"gpu_bytes": 1 << 20}, "bandwidth --size 2M", "only 1 MiB is free"),
    ({"gpus": []}, "latency", "CUDA_VISIBLE_DEVICES"),
    ({}, "bandwidth --peer-memory cuda:1", "no GPU cuda:1"),
    ({}, "bandwidth --gpu-registration peermem", "modprobe nvidia-peermem"),
    ({"modes": ["dmabuf", "old-gpus"]}, "startup --join manual --process warm",
     "open kernel"),
    ({"gpu_bytes": 1 << 20}, "resource mr --pages dedicated", "is free on it")])
def test_what_the_gpu_cannot_do_exits_with_3(settings, options, words):
    outcome = run(*options.split(), "--memory", "cuda", env=with_gpus(**settings).env)
    assert_fails_well(outcome, words, returncode=3)
    assert not outcome.result["metrics"].get("messages")


@pytest.mark.parametrize("kind, words", [("cuda", "no CUDA driver"),
                                         ("rocm", "no ROCm runtime")])
def test_without_a_driver_nothing_falls_back_to_host_memory(kind, words):
    assert_fails_well(run("bandwidth", "--memory", kind), words, returncode=3)


def test_scatter_to_cqe_is_off_only_for_gpu_memory_and_refused_if_asked_for(model):
    device = with_gpus()
    run_ok("latency", *FEW, "--memory", "cuda,host", env=device.env)
    assert "off" in model.records("scatter") and model.records("scatter")[-2:] == ["on", "on"]
    device.assert_clean()
    outcome = run("latency", "--memory", "cuda", env=device.env | {"MLX5_SCATTER_TO_CQE": 1})
    assert_fails_well(outcome, "unset MLX5_SCATTER_TO_CQE")


def test_a_region_that_the_gpu_cannot_map_is_not_blamed_on_the_lock_limit():
    device = with_gpus(fail("ibv_reg_mr", nth=2, role="client"), modes=["peermem"])
    outcome = run("bandwidth", "--memory", "cuda", env=device.env)
    assert_fails_well(outcome, "BAR1", returncode=3)
    assert "ulimit" not in outcome.stderr


def test_azure_s_line_for_cuda():
    flags = f"-s 8388608 -x 0 -F --report_gbits --perform_warm_up --use_cuda=0 -d {DEVICE}"
    env = with_gpus(modes=["peermem", "instant"]).env  # It sends 40 GB.
    client = run_pair("ib_write_bw", flags, env=env)[1]
    line = next(line for line in client.output.splitlines() if "8388608" in line)
    assert float(line.split()[3]) == pytest.approx(client.metrics["bits_per_second"] / 1e9,
                                                   abs=0.006)
    assert client.result["details"]["client_gpu"]["registration"] == "peermem"


@FULL
def test_amd_s_line_for_rocm():
    device = with_gpus(modes=["dmabuf", "rocm"])
    flags = f"-d {DEVICE} --use_rocm=0 -x 3 --report_gbits -b -F -D 4 -s 8192 -q 8"
    client = run_pair("ib_send_bw", flags, env=device.env)[1]
    assert "bytes of GPU buffer" in client.stdout
    assert "error" not in client.output.lower() and "fail" not in client.output.lower()
    assert rows_of(client)[0][3] == pytest.approx(client.metrics["bits_per_second"] / 1e9,
                                                  abs=0.006)
    device.assert_clean()


@pytest.mark.two_cpus
@pytest.mark.peers
@pytest.mark.parametrize("program, common, flags", [
    ("ib_send_lat", "", f"--use_cuda_bus_id={GPU.upper()} --use_cuda_dmabuf"),
    ("ib_write_lat", "--write_with_imm", "--use_cuda 0"),
    in_the_lab("ib_write_lat", "--write_with_imm -R", "--use_cuda 0"),
    ("ib_read_bw", "-q 2", "--use_cuda 0")])
def test_a_stand_in_on_a_gpu_runs_against_perftest_on_the_host(program, common, flags):
    way = "peermem" if "-R" in common else "dmabuf"  # Soft-RoCE takes no dma-buf.
    device = with_gpus(modes=[way])
    server = start_server(OURS, program, f"-n 20 {common} {flags}", env=device.env)
    client = start(DEBIAN_13, program, "-n 20", common, "-p", server.port, ADDRESS).wait().expect(0)
    assert len(rows_of(client)) == 1
    assert server.wait().expect(0).result["details"]["server_gpu"]["registration"] == way
    device.assert_clean()
