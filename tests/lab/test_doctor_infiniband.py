"""doctor on InfiniBand without IPoIB, as the test device plays it."""

import pytest

from support.tool import Server, run, run_ok


@pytest.mark.newest
@pytest.mark.full
def test_infiniband_needs_no_ipoib(infiniband):
    env = infiniband.device().env
    alone = run_ok("doctor", env=env)
    peer = Server(host=2, env=env).peer
    outcome = run_ok("doctor", peer, env=env)
    for result in alone.result, outcome.result:
        assert {check["status"] for check in result["details"]["checks"]} == {"ok"}, str(outcome)
    found = {check["name"]: check for check in outcome.result["details"]["checks"]}
    assert found["route"]["finding"].endswith("by LID")
    assert found["rdma_cm"]["finding"].endswith("by GID")

    outcome = run("doctor", peer, "--device", "mlx5_0", "--peer-device", "mlx5_1", "--timeout",
                  "2s", env=env).expect(1)
    assert "InfiniBand packets do not arrive" in outcome.stderr, str(outcome)
    assert not any(word in outcome.stderr for word in ("4791", "firewall", "IPoIB"))
