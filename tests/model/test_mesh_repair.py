"""From a mesh's verdict to the repair: whom to drain, and how to see the fault again."""

import shlex

import pytest

from support.adapters import cable
from support.mesh import culprits, endpoint_names, host_file, matrix, start_servers
from support.tool import free_port, run

RATE = 8e6
FLOWS = ("--benchmark", "bandwidth", "--iterations", 8, "--warmup", 1, "--size", "4K", "--wait",
         "event")


class Cluster:
    """Five hosts on two rails, of which host3's second port is slow."""

    def __init__(self, model):
        self.model = model
        cable(model, hosts=range(1, 6), rails=(0, 1))
        for port in model.ports:
            port.slow_down(RATE)
        self.set_rate(RATE / 8)
        self.port = free_port()
        self.servers = start_servers(range(1, 6), self.port, allowed="any")

    def set_rate(self, rate):
        self.model.port(host=3, rail=1).slow_down(rate)
        self.model.update()

    def mesh(self, *arguments, hosts="host[1-5]", factor=3):
        return run("mesh", "--hosts", hosts, "--port", self.port, *FLOWS, "--slow-factor", factor,
                   *arguments)


@pytest.fixture
def cluster(model):
    return Cluster(model)


def test_a_bad_host_is_listed_shown_again_and_cleared_after_its_repair(cluster, scratch):
    bad = scratch / "bad"
    found = cluster.mesh("--pattern", "screen", "--bad-hosts", bad).expect(1)
    assert culprits(found.result) == [("slow", "endpoint", "host3/mlx5_1:1")], str(found)
    assert bad.read_text() == "host3\n"
    check = found.result["details"]["culprits"][0]["check"]
    assert check in found.stdout and "mlx5_1:1" in check
    run(*shlex.split(check)[1:]).expect(1)

    # It has been drained, and so has left the list.
    again = ("--suspects", bad, "--bad-hosts", bad)
    still = cluster.mesh(*again, hosts="host[1-2,4-5]").expect(1)
    names = endpoint_names(still.result)
    assert all("host3" in names[one] + names[other] for one, other in matrix(still.result))
    assert bad.read_text() == "host3\n"

    cluster.set_rate(RATE)
    run(*shlex.split(check)[1:]).expect(0)
    cluster.mesh(*again).expect(0)
    assert bad.read_text() == ""


def test_a_bad_partner_is_no_verdict_on_the_suspects(cluster):
    outcome = cluster.mesh("--suspects", "host2").expect(0)
    assert culprits(outcome.result) == []


def test_a_topology_gives_the_leaves(cluster, scratch):
    cluster.set_rate(RATE)
    topology = scratch / "topology"
    topology.write_text("SwitchName=a Nodes=host[1-2]\nSwitchName=b Nodes=host[3-4]\n")
    outcome = cluster.mesh("--pattern", "screen", "--topology", topology, factor=1000)
    details = outcome.expect(0).result["details"]
    named = [leaf for leaf in details["leaves"] if leaf["names"]]
    assert sorted(leaf["names"][0] for leaf in named) == ["a", "a", "b", "b"]
    assert all(leaf["out_bytes_per_second"] > 0 for leaf in named)
    assert "puts host5/mlx5_0:1, host5/mlx5_1:1 on no switch" in outcome.stderr
    topology.write_text("node1 a\n")
    assert "none of the mesh's ports" in cluster.mesh("--topology", topology).expect(2).stderr


def test_the_host_list_is_never_overwritten():
    path = host_file("host1", "host2")
    assert "--bad-hosts" in run("mesh", "--hosts", path, "--bad-hosts", path).expect(2).stderr
    assert path.read_text() == "host1\nhost2\n"


def test_the_share_of_the_ceiling_and_the_losses_can_be_bounded(cluster):
    def outcomes(*bounds):
        flags = [f"--expect={bound}" for bound in bounds]
        result = cluster.mesh("--rounds", 1, *flags, factor=1000)
        return [check["outcome"] for check in result.document["tool"]["plan"]["checks"]]

    assert outcomes("ceiling_fraction > 90%", "ceiling_fraction > 0%", "loss_events == 0") == [
        "fail", "pass", "pass"]


def test_a_flow_keeps_its_label_when_it_is_run_again(model):
    for port in model.ports:
        port.delay_seconds = 0.05 if port.host == 2 else 0.002
    start_servers(range(1, 5), port := free_port(), allowed="any")
    details = run("mesh", "--hosts", "host[1-4]", "--port", port, "--benchmark", "latency",
                  "--iterations", 3, "--wait", "event", "--pattern", "all-to-all", "--slow-factor",
                  3).expect(1).result["details"]
    labels = {(cell[0], cell[1]): label for cell, label in zip(details["matrix"]["cells"],
                                                               details["matrix"]["flow_labels"])}
    assert len(set(labels.values())) == 12
    assert {(one["client"], one["server"]): one["flow_label"] for one in details["later_runs"]
            if one["round"] == 1} == labels
