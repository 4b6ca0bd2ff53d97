"""mesh with traffic: among ranks of one host, between hosts, and under Open MPI."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from support.failure import assert_fails_well, assert_nothing_left, rdma_objects
from support.mesh import (assert_loss_costs_one_timeout, culprits, matrix, serve_on, start_mesh,
                          start_ranks)
from support.paths import RDMASCOPE
from support.process import Process, scratch_directory, shell, wait_until
from support.tool import run

FULL = pytest.mark.full
LATENCY = ("--benchmark", "latency", "--wait", "event")
BANDWIDTH = ("--benchmark", "bandwidth", "--size", "1K", "--wait", "event")


def mpirun(hosts, *arguments):
    """Starts on host 1, with a rank on each of `hosts`."""
    path = scratch_directory() / "result.json"
    return Process("mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none",
                   "--mca", "plm_rsh_agent", "lab-ssh", "--mca", "plm_rsh_no_tree_spawn", 1,
                   "--host", ",".join(f"host{host}" for host in hosts), "-n", len(hosts),
                   RDMASCOPE, "mesh", *arguments, "--json", path, json=path,
                   env={"TMPDIR": path.parent})


@pytest.mark.parametrize("arguments, figure, count, expected", [
    (LATENCY, "round_trip_p50_ns", None, 20), (BANDWIDTH, "bytes_per_second", "bytes", 20 * 1024),
], ids=["latency", "bandwidth"])
def test_each_benchmark_runs(arguments, figure, count, expected):
    root = start_ranks(3, *arguments, "--iterations", 20, "--pattern", "fan-out")[0].wait()
    assert root.expect(0).result["details"]["matrix"]["figure"] == figure
    assert [value > 0 for value in matrix(root.result).values()] == [True, True]
    assert (root.metrics[count] if count else root.step("round_trip")["count"]) == 2 * expected
    assert root.document["hosts"][0]["device"]["name"] == "mlx5_0"
    assert_nothing_left(root)


def test_no_rank_has_the_device():
    outcome = start_ranks(2, "--connections", 3, "--device", "absent0")[0].wait()
    assert_fails_well(outcome, "rank 0 on host1, rank 1 on host1: .*absent0", returncode=3)


def test_interrupting_leaves_no_rdma_object():
    ranks = start_ranks(2, *BANDWIDTH, "--duration", "100s")
    wait_until(lambda: rdma_objects().get("qp", 0) >= 2, "the flow")
    ranks[0].signal(signal.SIGTERM)
    outcome = ranks[0].wait().expect(143)
    assert outcome.result["status"] == "interrupted"
    assert_nothing_left(outcome)


@pytest.mark.parametrize("hosts, rounds", [
    pytest.param([2, 2, 2, 3, 4, 4, 4, 4], 1, id="three-hosts", marks=FULL),
    pytest.param([2, 4, 5, 3, 6, 7, 8, 1], 2, id="eight-hosts")])
def test_eight_ranks_of_open_mpi_name_the_slow_host(model, hosts, rounds):
    for port in model.ports:
        port.delay_seconds = 0.05 if port.host == 3 else 0.002
    # Rank 0 is not on mpirun's host, so only PMIx can say where the root is.
    outcome = mpirun(hosts, *LATENCY, "--iterations", 3, "--warmup", 1, "--rounds", rounds,
                     "--slow-factor", 3).wait().expect(1)
    assert sorted(one["host"] for one in outcome.result["details"]["endpoints"]) == sorted(
        f"host{host}" for host in hosts)
    assert culprits(outcome.result)[:1] == [("slow", "host", "host3")], str(outcome)
    assert re.search(r"host3 \(rank \d\) is slow", outcome.stdout)
    assert outcome.step("round_trip")["count"] == rounds * 4 * 3


@FULL
def test_a_rank_killed_under_open_mpi_is_named(model):
    job = mpirun([1, 2, 3], *LATENCY, "--rate", 10, "--duration", "100s", "--pattern", "ring")
    wait_until(lambda: rdma_objects().get("qp", 0) >= 6, "the flows")
    on_host_3 = set(map(int, shell("ip netns pids host3").split()))
    for pid in on_host_3:  # Other tests' processes are there too.
        with contextlib.suppress(OSError):
            if (Path(f"/proc/{pid}/comm").read_text() == "rdmascope\n" and
                    bytes(model.directory) in Path(f"/proc/{pid}/environ").read_bytes()):
                os.kill(pid, signal.SIGKILL)
    outcome = job.wait()
    assert outcome.returncode != 0
    assert culprits(outcome.result, "lost") == [("lost", "host", "rank 2 on host3")], str(outcome)


@pytest.mark.parametrize("arguments", [LATENCY, (*BANDWIDTH, "--depth", 1)],
                         ids=lambda arguments: arguments[1])
def test_traffic_over_ipv6_names_the_slow_host(model, arguments):
    for port in model.ports:
        port.delay_seconds = 0.05 if port.host == 2 else 0.002
    outcome = run("mesh", "--hosts", serve_on(1, 2, 3, 4, address="[2001:db8::{}]"), *arguments,
                  "--iterations", 3, "--warmup", 1, "--pattern", "ring",
                  "--slow-factor", 3).expect(1)
    assert culprits(outcome.result)[0] == ("slow", "host", "2001:db8::2"), str(outcome)
    assert outcome.result["details"]["endpoints"][1]["address"] == "2001:db8::2"


@pytest.mark.parametrize("arguments, dead, named", [
    (BANDWIDTH, (1, 2, 3, 4), []), pytest.param(LATENCY, (1, 2, 3, 4), [], marks=FULL),
    *(pytest.param(arguments, (3,), [("broken", "host", "host3")], marks=FULL)
      for arguments in (BANDWIDTH, LATENCY))])
def test_packets_that_vanish_in_mid_run_cost_one_timeout(model, arguments, dead, named):
    def cut_cables():
        for host in dead:
            model.port(host).is_dead = True
        model.update()

    assert_loss_costs_one_timeout(arguments, cut_cables, named)


@FULL
def test_packets_that_never_pass_cost_no_timeout_for_each_pair(model):
    model.port(host=3).is_dead = True
    outcome = start_mesh(*BANDWIDTH, "--iterations", 4, "--timeout", "20s",
                         hosts=range(1, 7)).wait().expect(1)
    assert culprits(outcome.result, "broken", "lost") == [("broken", "host", "host3")], str(outcome)
    assert (outcome.metrics["flows"], outcome.metrics["failed_flows"]) == (30, 10)
    assert outcome.stderr.count("no probe passed") == 1 and outcome.seconds < 40


def test_ranks_open_all_their_memory_only_with_leave():
    odp = (*BANDWIDTH, "--iterations", 4, "--odp", "implicit")
    assert "--allow-implicit-odp" in start_ranks(2, *odp)[0].wait().expect(1).stderr
    assert "refused" not in start_ranks(2, *odp, "--allow-implicit-odp")[0].wait().stderr
