"""Traffic through the libibverbs and libmlx5 of the newest rdma-core."""

import pytest

from support.gpu import with_gpus
from support.mesh import matrix, start_ranks
from support.paths import RDMASCOPE
from support.process import shell
from support.tool import Server, run_ok

pytestmark = pytest.mark.peers
CHECKED = ("--iterations", 40, "--warmup", 0, "--verify", "--wait", "event")


@pytest.fixture
def newest(peer):
    libraries = peer("rdma-core-65") / "lib"
    env = {"LD_LIBRARY_PATH": libraries}
    loaded = shell(f"{RDMASCOPE} devices 2>&1", env=env | {"LD_DEBUG": "libs"})
    assert all(f"calling init: {libraries}/{name}" in loaded
               for name in ("libibverbs.so", "libibverbs/libmlx5"))
    return env


def assert_verified(outcome):
    for result in outcome.results:
        metrics = result["metrics"]
        assert metrics["client_verified"] + metrics["server_verified"] >= metrics["messages"] == 40


@pytest.mark.parametrize("command", [
    "bandwidth --op send,write,write-imm,read,fetch-add,cmp-swap --size 8 --post builder",
    "bandwidth --op send,write,read --size 9001 --post list", "bandwidth --op send --srq --qps 3",
    "latency --qp-type ud --size 1,1001", "latency --op write-imm --qp-type uc"])
def test_every_operation_is_verified(newest, command):
    assert_verified(run_ok(*command.split(), *CHECKED, env=newest))


def test_a_gpu_s_dma_buf_between_infiniband_hosts(newest, infiniband):
    device = with_gpus()
    env = device.env | {"LD_LIBRARY_PATH": f"{newest['LD_LIBRARY_PATH']}:"
                                           f"{device.env['LD_LIBRARY_PATH']}"}
    outcome = run_ok("bandwidth", Server(host=2, env=env).peer, "--memory", "cuda", *CHECKED,
                     env=env)
    assert_verified(outcome)
    assert outcome.result["details"]["server_gpu"]["registration"] == "dmabuf"
    device.assert_clean()


def test_a_mesh(newest):
    root = start_ranks(2, "--benchmark", "latency", *CHECKED, env=newest)[0].wait().expect(0)
    assert [figure > 0 for figure in matrix(root.result).values()] == [True, True]
