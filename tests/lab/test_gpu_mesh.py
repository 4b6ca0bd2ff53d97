"""A mesh of two made-up GPU servers."""

import pytest

from support.gpu import GpuServer
from support.tool import Server, run_ok


@pytest.mark.full
@pytest.mark.newest
@pytest.mark.time_limit(240)
def test_a_mesh_takes_the_gpu_beside_each_port(infiniband):
    device = GpuServer().device(infiniband)
    peers = ",".join(Server("--allow-mesh", "any", host=host, env=device.env).peer
                     for host in (1, 2))
    outcome = run_ok("mesh", "--hosts", peers, "--benchmark", "bandwidth", "--memory", "cuda",
                     "--size", "4K", "--iterations", 8, "--verify", "--wait", "event", deadline=220)
    assert {name: gpu["memory"] for name, gpu in outcome.result["details"]["gpus"].items()} == {
        f"host{host}/mlx5_{rail}:1": f"cuda:{rail}" for host in (1, 2) for rail in range(8)}
    device.assert_clean()
