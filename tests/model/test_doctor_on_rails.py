"""doctor --hosts and run cluster on InfiniBand rails."""

import pytest

from support.adapters import cable
from support.mesh import culprits
from support.tool import run

HOSTS = ("--hosts", "host[1-4]", "--launch", "lab-ssh")


@pytest.fixture
def rails(model):
    cable(model, hosts=range(1, 5), rails=(0, 1))
    return model


def test_sound_rails_pass(rails):
    outcome = run("doctor", *HOSTS).expect(0)
    assert (outcome.metrics["endpoints"], outcome.metrics["lost"]) == (8, 0)


def test_swapped_cables_are_named(rails):
    first, second = rails.port(host=3, rail=0), rails.port(host=3, rail=1)
    first.name, second.name = second.name, first.name
    assert culprits(run("doctor", *HOSTS).expect(1).result) == [("miscabled", "host", "host3")]


@pytest.mark.full
def test_a_dead_port_is_named(rails):
    rails.port(host=2, rail=1).is_dead = True
    outcome = run("doctor", *HOSTS).expect(1)
    assert culprits(outcome.result) == [("broken", "endpoint", "host2/mlx5_1:1")], str(outcome)


@pytest.mark.parametrize("crossing, returncode", [("0", 0), ("1", 1)])
def test_nccl_must_not_cross_rails_that_do_not_reach_each_other(rails, crossing, returncode):
    outcome = run("doctor", *HOSTS, "--job", "nccl", env={"NCCL_CROSS_NIC": crossing})
    check, = outcome.expect(returncode).result["details"]["checks"]
    assert check["remedy"] == "export NCCL_IB_HCA==mlx5_0:1,mlx5_1:1 NCCL_CROSS_NIC=0"


@pytest.mark.full
@pytest.mark.time_limit(300)
def test_adapters_that_are_all_under_their_ceilings_are_not_accepted(model):
    cable(model, hosts=(1, 2, 3), rails=(0,))
    for port in model.ports:
        port.slow_down(2e8)
    outcome = run("run", "cluster", "--hosts", "host[1-3]", "--launch", "lab-ssh", deadline=280)
    examination, bandwidth, _ = outcome.expect(1).document["results"]
    assert culprits(examination) == [] and len(culprits(bandwidth, "slow")) == 3, str(outcome)
    assert "of its ceiling, with more QPs too" in " ".join(outcome.output.split())
