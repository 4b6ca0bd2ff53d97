"""A made-up server of eight GPUs and eight ports, sound and broken."""

import os
import platform

import pytest

from support.device import fail
from support.failure import assert_fails_well
from support.gpu import ACS_REDIRECTING, BRIDGE, Function, GpuServer
from support.tool import Server, free_port, run, run_ok, start

TOPICS = {"PCIe link", "GPU", "GPUDirect", "GPU distance", "ACS", "IOMMU", "BAR1"}
BRIEF = ("--size", "4K", "--iterations", 8, "--verify", "--wait", "event")


@pytest.fixture(autouse=True)
def show_rdma_cm(infiniband):
    """doctor looks no further on a host without it. It does not use it for these checks."""
    tree = infiniband.tree_of(1)
    (tree / "class/misc").unlink(missing_ok=True)
    (tree / "class/misc/rdma_cm").mkdir(parents=True)
    (tree / "dev/rdma_cm").touch()


def findings(device):
    checks = [check for check in run_ok("doctor", env=device.env).result["details"]["checks"]
              if check["name"] in TOPICS]
    return checks, [check for check in checks if check["status"] != "ok"]


def test_devices_shows_links_nodes_and_distances(infiniband):
    server = GpuServer()
    server.port(1).speed, server.port(1).lanes = 8, 8
    outcome = run_ok("devices", env=server.device(infiniband).env)
    ports = {port["name"]: port for port in outcome.document["devices"]}
    assert [ports[f"mlx5_{index}"]["nearest_gpu"] for index in range(8)] == [
        f"cuda:{index}" for index in range(8)]
    assert list(ports["mlx5_0"]["gpu_distances"].values()) == [
        "PIX", "PHB", "NODE", "NODE", *["SYS"] * 4]
    assert (ports["mlx5_3"]["numa_node"], ports["mlx5_4"]["numa_node"]) == (0, 1)
    assert ports["mlx5_0"]["pcie"]["ceiling_bits_per_second"] == pytest.approx(461e9, rel=0.001)
    assert "PCIe Gen3 x8 at 0000:14:00.0 (it can do Gen5 x16): about 57.6 Gb/s" in outcome.stdout
    assert ["cuda:7", server.gpu(7).address, "Test", "GPU"] in [
        line.split()[:4] for line in outcome.stdout.splitlines()]


def test_hwloc_finds_the_same_switches_in_sysfs(infiniband):
    listing = run_ok("devices", env=GpuServer().device(infiniband, from_xml=False).env).document
    port = next(port for port in listing["devices"] if port["name"] == "mlx5_2")
    assert list(port["gpu_distances"].values())[1:4] == ["NODE", "PIX", "PHB"]


@pytest.mark.parametrize("vendor, modes", [(0x10de, ["dmabuf"]),
                                           (0x1002, ["dmabuf", "rocm"])])
def test_a_sound_server_has_no_finding_even_while_its_gpus_idle(infiniband, vendor, modes):
    server = GpuServer(vendor)
    server.gpu(5).speed = 2.5
    checks, problems = findings(server.device(infiniband, modes=modes))
    assert ({check["name"] for check in checks}, problems) == (TOPICS, [])


def change(target, **fields):
    return lambda server: [setattr(target(server), name, value) for name, value in fields.items()]


def slow_slot(server):
    for function in server.bridge_above_port(2), server.port(2):
        function.speed = function.best_speed = 8


BROKEN = {
    "acs": (change(lambda server: server.bridge_above_port(3), acs_control=ACS_REDIRECTING), {},
            "ACS", "warning", "bridge 0000:52:01.0 sends traffic between mlx5_3 and cuda:3"),
    "acs_unread": (change(lambda server: server, is_root=False), {}, "ACS", "unknown", "only root"),
    "iommu": (change(lambda server: server.port(6), iommu="DMA-FQ"), {}, "IOMMU", "warning",
              "addresses of mlx5_6,"),
    "narrow_port": (change(lambda server: server.port(1), lanes=4), {}, "PCIe link", "warning",
                    "0000:14:00.0 runs at Gen5 x4, where both its ends can do Gen5 x16: "
                    "that carries about 115 Gb/s"),
    "slow_switch": (change(lambda server: server.switch(0), speed=16), {}, "PCIe link", "warning",
                    "0000:01:00.0 runs at Gen4 x16, where both its ends can do Gen5 x16: "
                    "that carries about 230 Gb/s"),
    "narrow_gpu": (change(lambda server: server.gpu(4), lanes=8), {}, "PCIe link", "warning",
                   "for mlx5_4 and cuda:4, the PCIe link of 0000:83:00.0 runs at Gen5 x8"),
    "slow_slot": (slow_slot, {}, "PCIe link", "warning",
                  "Gen3 x16: that carries about 115 Gb/s, and the port has 200"),
    "small_bar": (change(lambda server: server.gpu(2), bar_bytes=256 << 20), {}, "BAR1", "warning",
                  "cuda:2 has a window of only 256 MiB"),
    "missing_gpu": (lambda server: None, {"visible": range(7)}, "GPU distance", "warning",
                    "nearest to mlx5_7 is cuda:6"),
    "no_driver": (lambda server: None, {"visible": []}, "GPU", "warning",
                  "a GPU is at 0000:03:00.0, but could not start CUDA"),
    "no_registration": (lambda server: None, {"modes": []}, "GPUDirect", "warning",
                        "no dma-buf (the driver of mlx5_")}


@pytest.mark.parametrize("case", BROKEN)
def test_each_broken_server_gets_its_own_diagnosis(infiniband, case):
    damage, settings, name, status, words = BROKEN[case]
    damage(server := GpuServer())
    problems = findings(server.device(infiniband, **settings))[1]
    assert {(check["name"], check["status"]) for check in problems} == {(name, status)}
    assert words in problems[0]["finding"] and problems[0]["remedy"]
    assert len(problems) == 1 or case == "no_registration"


def test_peer_memory_is_enough(infiniband):
    server = GpuServer()
    server.has_peer_memory = True
    checks, problems = findings(server.device(infiniband, modes=["peermem"]))
    assert not problems and any(check["finding"] == "the drivers offer peer memory"
                                for check in checks)


def test_each_port_of_a_node_takes_the_gpu_beside_it(infiniband):
    device = GpuServer().device(infiniband, visible=range(7, -1, -1))
    outcome = run_ok("bandwidth", "--device", "all", "--memory", "cuda", *BRIEF, env=device.env)
    ports = sorted(outcome.result["details"]["ports"], key=lambda port: port["device"])[:8]
    assert [(port["device"], port["details"]["client_gpu"]["memory"],
             port["details"]["server_gpu"]["distance"]) for port in ports] == [
                 (f"mlx5_{index}:1", f"cuda:{7 - index}", "PIX") for index in range(8)]
    assert "nearer" not in outcome.stderr
    device.assert_clean()


def test_a_far_pair_gets_a_warning(infiniband):
    outcome = run_ok("bandwidth", "--device", "mlx5_0", "--memory", "cuda:6", *BRIEF,
                     env=GpuServer().device(infiniband).env)
    (warning,) = (warning for warning in outcome.result["warnings"] if "nearer" in warning)
    assert "on the client" in warning and "(SYS)" in warning and "cuda:0 is nearer (PIX)" in warning


@pytest.mark.parametrize("rate, is_near", [(8, False), (26, True)])
def test_a_bandwidth_near_the_link_s_ceiling_says_so(infiniband, rate, is_near):
    """No data moves, so the pace sets the figure: 26 messages of 8 MiB are 1.74 Gb/s."""
    server = GpuServer()
    server.port(0).speed, server.port(0).lanes = 2.5, 1
    outcome = run_ok("bandwidth", "--device", "mlx5_0", "--size", "8M", "--rate", rate,
                     env=server.device(infiniband, modes=["instant"]).env)
    assert outcome.metrics["pcie_ceiling_bits_per_second"] == pytest.approx(1.83e9, rel=0.01)
    assert sum("that PCIe carries" in warning
               for warning in outcome.result["warnings"]) == 2 * is_near


def test_a_mesh_takes_the_gpu_beside_each_port(infiniband):
    device = GpuServer().device(infiniband)
    peers = ",".join(Server("--allow-mesh", "any", host=host, env=device.env).peer
                     for host in (1, 2))
    outcome = run_ok("mesh", "--hosts", peers, "--benchmark", "bandwidth", "--memory", "cuda",
                     "--size", "4K", "--iterations", 8, "--verify", "--wait", "event")
    assert {name: gpu["memory"] for name, gpu in outcome.result["details"]["gpus"].items()} == {
        f"host{host}/mlx5_{rail}:1": f"cuda:{rail}" for host in (1, 2) for rail in range(8)}
    device.assert_clean()


def gpus_of(result):
    return [(gpu["memory"], gpu["registration"], gpu["distance"])
            for gpu in (result["details"]["client_gpu"], result["details"]["server_gpu"])]


@pytest.mark.parametrize("options", ["", "--op send --size 100", "--regions 3 --working-set 5M",
                                     "--align 64 --op read"])
def test_data_direct_is_the_default_where_a_port_has_it(infiniband, options):
    (server := GpuServer()).make_grace(has_data_direct=True)
    device = server.device(infiniband, modes=["dmabuf", "grace"])
    outcome = run_ok("bandwidth", "--device", "mlx5_2", "--memory", "cuda", *BRIEF,
                     *options.split(), env=device.env)
    assert gpus_of(outcome.result) == [("cuda:2", "data-direct", "PIX")] * 2
    assert "data-direct" in outcome.stdout and device.records("registration")
    device.assert_clean()


def test_the_regions_of_a_buffer_share_an_ordinary_dma_buf(infiniband):
    device = GpuServer().device(infiniband, modes=["dmabuf", "trace"])

    def exports(regions):
        before = device.calls()["cuMemGetHandleForAddressRange"]
        run_ok("bandwidth", "--device", "mlx5_2", "--memory", "cuda", *BRIEF, "--regions", regions,
               env=device.env)
        return device.calls()["cuMemGetHandleForAddressRange"] - before

    assert exports(8) == exports(1) > 0


def test_data_direct_is_shown_and_can_be_done_without(infiniband):
    (server := GpuServer()).make_grace(has_data_direct=True)
    device = server.device(infiniband, modes=["dmabuf", "grace"])
    on_gpu = ("--device", "mlx5_2", "--memory", "cuda")
    outcome = run_ok("bandwidth", *on_gpu, *BRIEF, "--gpu-registration", "dmabuf", env=device.env)
    assert gpus_of(outcome.result) == [("cuda:2", "dmabuf", "C2C")] * 2
    assert not device.records("registration")
    for command in "resource mr --count 2", "startup --join manual --iterations 1":
        for result in run_ok(*command.split(), *on_gpu, env=device.env).results:
            assert result["parameters"]["gpu_registration"] == "data-direct"
    assert f"Data Direct to GPU memory at {server.direct['mlx5_2']}" in run_ok(
        "devices", env=device.env).stdout
    checks, problems = findings(device)
    assert not problems and any("Data Direct" in check["finding"] for check in checks)
    device.assert_clean()
    device.env["TEST_DEVICE_FAULTS"] = fail("mlx5dv_reg_dmabuf_mr", onwards=True)
    assert "without what NCCL would use" in run_ok("latency", *on_gpu, *BRIEF,
                                                   env=device.env).stderr


def test_with_grace_a_gpu_is_near_and_its_narrow_link_carries_nothing(infiniband):
    (server := GpuServer()).make_grace(has_data_direct=False)
    device = server.device(infiniband, modes=["dmabuf", "grace"])
    outcome = run_ok("bandwidth", "--device", "mlx5_0", "--memory", "cuda:2", "--peer-memory",
                     "cuda:6", *BRIEF, env=device.env)
    assert [gpu[2] for gpu in gpus_of(outcome.result)] == ["C2C", "SYS"]
    assert ["server" in text for text in outcome.result["warnings"] if "nearer" in text] == [True]
    assert outcome.metrics["pcie_ceiling_bits_per_second"] == pytest.approx(461e9, rel=0.001)
    assert not findings(device)[1]
    assert_fails_well(run("latency", "--memory", "cuda", "--gpu-registration", "data-direct",
                          env=device.env), "the port has none", returncode=3)


@pytest.mark.parametrize("in_a_mesh", [False, True])
def test_only_the_ports_of_a_run_take_turns_for_gpus(infiniband, in_a_mesh):
    """The first four ports are equally far from both GPUs."""
    device = GpuServer().device(infiniband, visible=[4, 5])
    peers = [Server("--allow-mesh", "any", host=host, env=device.env).peer for host in (1, 2)]
    options = ("--device", "mlx5_0,mlx5_2", "--memory", "cuda", *BRIEF)
    if in_a_mesh:
        outcome = run_ok("mesh", "--hosts", ",".join(peers), "--benchmark", "bandwidth", *options)
        taken = [gpu["memory"] for _, gpu in sorted(outcome.result["details"]["gpus"].items())]
    else:
        ports = run_ok("bandwidth", peers[1], *options, env=device.env).result["details"]["ports"]
        taken = [port["details"][end]["memory"] for end in ("client_gpu", "server_gpu")
                 for port in ports]
    assert taken == ["cuda:0", "cuda:1"] * 2


def test_rocm_prefers_peer_memory_and_never_measures_the_host_s(infiniband):
    device = GpuServer(0x1002).device(infiniband, modes=["dmabuf", "rocm"])

    def bandwidth(modes, *options):
        return run("bandwidth", "--memory", "rocm", *BRIEF, *options,
                   env=dict(device.env, TEST_DEVICE_MODES=f"strict rocm {modes}"))

    for modes, way in ("", "dmabuf"), ("peermem", "peermem"), ("peermem no-p2p", "peermem"):
        assert bandwidth(modes).expect(0).result["parameters"]["gpu_registration"] == way
    for outcome in bandwidth("no-p2p"), bandwidth("no-p2p peermem", "--gpu-registration", "dmabuf"):
        assert_fails_well(outcome, "moves it into the host's memory", returncode=3)


def test_rocm_takes_no_dma_buf_under_a_kernel_that_would_move_it(infiniband):
    device = GpuServer(0x1002).device(infiniband, modes=["dmabuf", "rocm"])
    boot = ("unshare", "--mount", "sh", "-c", "mount -t tmpfs none /boot && echo "
            f'CONFIG_PCI_P2PDMA=y >/boot/config-{platform.release()} && exec "$@"', "sh")
    assert_fails_well(run("resource", "mr", "--memory", "rocm", prefix=boot, env=device.env),
                      "without CONFIG_DMABUF_MOVE_NOTIFY", returncode=3)


@pytest.mark.parametrize("lanes, findings_expected", [(16, 0), (8, 1)])
def test_an_amd_gpu_s_link_is_that_of_its_own_bridge(infiniband, lanes, findings_expected):
    server = GpuServer(0x1002)
    slot, gpu = server.switch(3).children[0], server.gpu(3)
    bridge = Function(0x58, 0, BRIDGE, 0x1002, 0, [Function(0x59, 0, BRIDGE, 0x1002, 0, [gpu])],
                      speed=2.5, lanes=lanes)
    slot.children, gpu.bus, gpu.lanes = [bridge], 0x5a, 4
    server.gpu = lambda index, usual=server.gpu: gpu if index == 3 else usual(index)
    problems = findings(server.device(infiniband, modes=["dmabuf", "rocm"]))[1]
    assert ["0000:58:00.0 runs at Gen5 x8" in check["finding"]
            for check in problems] == [True] * findings_expected


def test_a_gpu_in_exclusive_mode_and_a_missing_fabric_manager_are_named(infiniband):
    device = GpuServer().device(infiniband, modes=["dmabuf", "exclusive"])
    on_gpu = ("latency", "--device", "mlx5_0", "--memory", "cuda", *BRIEF)
    assert_fails_well(run(*on_gpu, env=device.env), "exclusive mode", "--peer-memory", returncode=3)
    run_ok(*on_gpu, "--peer-memory", "cuda:1", env=device.env)
    device.env["TEST_DEVICE_FAULTS"] = fail("cuInit", error=802, onwards=True)
    assert_fails_well(run(*on_gpu, env=device.env), "nvidia-fabricmanager", returncode=3)


@pytest.mark.parametrize("whose, status", [("hidden", "ok"), ("function", "ok"),
                                           ("own", "warning")])
def test_doctor_passes_over_the_nodes_of_other_pods(infiniband, whose, status):
    infiniband.update()
    tree = infiniband.tree_of(1)
    (tree / "dev/uverbs107").unlink()
    if whose == "hidden":
        (tree / "class/infiniband/mlx5_7").rename(tree / "elsewhere")
    if whose == "function":
        (tree / "class/infiniband/mlx5_7/device/physfn").mkdir()
    checks = run("doctor").result["details"]["checks"]
    assert [check["status"] for check in checks if check["name"] == "device nodes"] == [status]


@pytest.mark.parametrize("launcher, is_short", [({"SLURM_PROCID": 0}, False), ({}, True)])
def test_a_rank_that_srun_bound_to_one_cpu_takes_more(infiniband, launcher, is_short):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is only one CPU")
    common = ("mesh", "--port", free_port(), "--root", "host1", "--ranks", 2, "--device",
              "mlx5_0,mlx5_1", "--benchmark", "latency", *BRIEF)
    start(*common, "--rank", 1, host=2, json=False)
    root = run_ok(*common, *(() if launcher else ("--rank", 0)), env=launcher,
                  prefix=("taskset", "-c", min(os.sched_getaffinity(0))))
    assert ("only 1 CPU for its 2 ports" in str(root.result["warnings"])) == is_short
