"""mesh over the TCP transport, on this host's loopback."""

import csv
import json
import re
import shlex
import shutil
import signal
import socket
import time
from types import SimpleNamespace

import pytest

from support.failure import assert_fails_well, assert_nothing_left
from support.mesh import culprits, endpoint_names, host_file, matrix, start_ranks, wait_for_flow
from support.outcome import find_step
from support.paths import EMULATED, CHECKOUT, RDMASCOPE
from support.process import run_command, wait_until
from support.tool import Server, free_port, run, run_ok, start, wait_for_listener
from support.wire import Wire

TCP = ("--transport", "tcp", "--connections", 5)
# Long enough to plant a fault in.
PACED = ("--transport", "tcp", "--rate", 50, "--duration", "500ms", "--timeout", "2s")
LOOPBACK = ("--bind", "127.0.0.1", "--allow-mesh", "127.0.0.1")


@pytest.mark.parametrize("pattern, rounds, pairs", [
    ("pairs", 6, {(a, b) for a in range(4) for b in range(4) if a != b}),
    ("all-to-all", 2, {(a, b) for a in range(4) for b in range(4) if a != b}),
    ("incast", 2, {(1, 0), (2, 0), (3, 0)}),
    ("fan-out", 2, {(0, 1), (0, 2), (0, 3)}),
    ("ring", 1, {(0, 1), (1, 2), (2, 3), (3, 0)}),
])
def test_each_pattern_gives_one_merged_result(pattern, rounds, pairs):
    ranks = start_ranks(4, *TCP, "--pattern", pattern, "--at-once", 2)
    root, *others = (rank.wait().expect(0) for rank in ranks.values())
    assert set(matrix(root.result)) == pairs
    assert all(figure > 0 for figure in matrix(root.result).values())
    assert root.metrics["rounds"] == rounds
    assert root.metrics["completed"] == root.step("full_connect")["count"] == 5 * len(pairs)
    assert sum(count for _, count in root.step("full_connect")["histogram"]) == 5 * len(pairs)
    assert "connections/s, by pair" in root.stdout
    assert [other.output for other in others] == [""] * 3
    assert_nothing_left(root)


def test_flows_of_a_round_share_its_time():
    root = start_ranks(3, *PACED, "--pattern", "all-to-all")[0].wait().expect(0)
    assert root.metrics["flows"] == 6
    assert root.result["elapsed_ns"] < 3 * 500e6
    assert root.metrics["connections_per_second"] == pytest.approx(
        root.metrics["completed"] / root.result["elapsed_ns"] * 1e9)


def test_a_flow_that_is_slow_only_once_blames_nobody():
    ranks = start_ranks(3, "--transport", "tcp", "--rate", 20, "--connections", 20,
                        "--pattern", "ring", "--slow-factor", 2)
    wait_for_flow(ranks[1])
    time.sleep(0.5)
    ranks[1].signal(signal.SIGSTOP)
    time.sleep(3)
    ranks[1].signal(signal.SIGCONT)
    root = ranks[0].wait()
    assert culprits(root.result) == []
    if "disturbed" in root.metrics:
        pytest.skip("this host is busy, which leaves the slow flow undecided")
    assert matrix(root.expect(0).result)[1, 2] < matrix(root.result)[2, 0] / 2
    assert root.metrics["repeated_flows"] > 0 and root.metrics["completed"] == 3 * 20


def test_sweeps_and_repetitions():
    ranks = start_ranks(2, "--transport", "tcp", "--connections", "1,3", "--repeat", 2)
    assert [(result["repetition"], find_step(result, "full_connect")["count"])
            for result in ranks[0].wait().expect(0).results] == [(0, 2), (0, 6), (1, 2), (1, 6)]


@pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="needs openmpi-bin")
def test_open_mpi_needs_no_option(scratch):
    outcome = run_command("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", 8,
                          RDMASCOPE, "mesh", *TCP, "--port", free_port(),
                          "--json", scratch / "r.json", json=scratch / "r.json").expect(0)
    assert len(matrix(outcome.result)) == 8 * 7
    assert outcome.stdout.count("mesh of connect") == 1


@pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="needs openmpi-bin")
@pytest.mark.skipif(EMULATED, reason="the emulated root has no libpmix")
def test_pmix_tells_the_size_of_the_job():
    outcome = run_command("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", 3,
                          "env", "-u", "OMPI_COMM_WORLD_RANK", RDMASCOPE, "mesh", *TCP,
                          "--root", f"127.0.0.1:{free_port()}", "--json", "-", json="-")
    assert outcome.expect(0).metrics["endpoints"] == 3


@pytest.mark.full
@pytest.mark.time_limit(300)
def test_256_ranks():
    ranks = start_ranks(256, *TCP, "--pattern", "pairs", "--rounds", 3, "--timeout", "60s")
    root = ranks[0].wait(280).expect(0)
    assert (root.metrics["endpoints"], root.metrics["completed"]) == (256, 3 * 128 * 5)
    assert "worst endpoints" in root.stdout


def test_a_rank_that_never_arrives_is_named():
    ranks = start_ranks(4, *TCP, "--timeout", "1s", missing=[2])
    root = ranks[0].wait()
    assert_fails_well(root, "rank 2: never arrived", returncode=1)
    assert culprits(root.result, "lost", "broken") == [("lost", "host", "rank 2")]
    assert root.metrics["completed"] == 6 * 5
    ranks[3].wait().expect(0)


def test_a_late_rank_leaves_quietly():
    port = free_port()
    ranks = start_ranks(3, *PACED, "--repeat", 3, missing=[2], port=port)
    wait_for_flow(ranks[1])
    start_ranks(3, *PACED, missing=[0, 1], port=port)[2].wait().expect(0)
    assert "rank 2: never arrived" in ranks[0].wait().expect(1).stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_a_rank_that_dies_is_named_and_the_rest_go_on(number):
    ranks = start_ranks(4, *PACED, "--pattern", "all-to-all")
    wait_for_flow(ranks[2])
    ranks[2].signal(number, descendants=number == signal.SIGSTOP)
    ranks[0].mark_fault()
    root = ranks[0].wait()
    assert_fails_well(root, "rank 2 on", returncode=1)
    assert [name.split()[1] for _, _, name in culprits(root.result, "lost", "broken")] == ["2"]
    assert all(figure for pair, figure in matrix(root.result).items() if 2 not in pair)
    assert len(matrix(root.result)) == 12


def test_ranks_end_when_the_root_dies():
    ranks = start_ranks(3, *PACED, "--repeat", 100)
    wait_for_flow(ranks[1])
    ranks[0].signal(signal.SIGKILL)
    ranks[1].mark_fault()
    assert_fails_well(ranks[1].wait(), "the root at")


def test_a_rank_without_a_root_says_so():
    assert_fails_well(start_ranks(2, *TCP, "--timeout", "500ms", missing=[0])[1].wait(),
                      "rank 1 on .* could not reach the root", "--root")


def test_a_rank_of_another_job_is_refused():
    port = free_port()
    root = start_ranks(2, *TCP, missing=[1], port=port)[0]
    wait_for_listener(root, port)
    with socket.create_connection(("127.0.0.1", port)):  # An idle caller holds nobody up.
        stranger = start_ranks(5, *TCP, missing=[0, 2, 3, 4], port=port)[1].wait()
        assert_fails_well(stranger, "no place for rank 1")
        start_ranks(2, *TCP, missing=[0], port=port)
        assert root.wait().expect(0).metrics["flows"] == 2


def test_callers_that_stall_after_the_handshake_hold_no_rank_up():
    port = free_port()
    root = start_ranks(2, *TCP, "--timeout", "60s", missing=[1], port=port)[0]
    wait_for_listener(root, port)
    nameless, offerless = (Wire(SimpleNamespace(address="127.0.0.1", port=port)).greet()
                           for _ in range(2))
    offerless.send("rank", rank=1, ranks=2, port=1)
    assert offerless.receive()["type"] == "mesh"
    start_ranks(2, *TCP, missing=[0], port=port)
    assert root.wait().expect(0).metrics["flows"] == 2
    assert "the mesh has ended" in nameless.receive()["reason"]["message"]


@pytest.mark.parametrize("whole_job", [False, True])
def test_an_interrupted_mesh_keeps_its_samples(whole_job):
    ranks = start_ranks(3, *PACED, "--pattern", "ring", "--duration", "60s")
    wait_for_flow(ranks[1])
    with pytest.raises(pytest.fail.Exception):
        wait_until(lambda: not ranks[0].running, "an early end", 1.5)
    for rank in ranks.values() if whole_job else [ranks[0]]:
        rank.signal(signal.SIGINT, descendants=whole_job)
    root = ranks[0].wait().expect(130)
    assert root.seconds_since_fault < 2
    assert root.result["status"] == "interrupted"
    assert root.step("full_connect")["count"] > 0
    assert culprits(root.result) == []
    assert_nothing_left(ranks[2].wait(5))


def test_a_host_file_drives_servers():
    servers = [Server(*LOOPBACK) for _ in range(3)]
    path = host_file("\ufeff# rack 1\r", "\r", *(f"{one.peer} slots=8\r" for one in servers))
    for _ in range(2):
        outcome = run_ok("mesh", "--hosts", path, *TCP)
        assert outcome.metrics["completed"] == 6 * 5
    assert [server.stderr for server in servers] == [""] * 3


def test_a_server_that_is_not_there_is_named():
    absent = f"127.0.0.1:{free_port()}"
    servers = [Server(*LOOPBACK) for _ in range(2)]
    path = host_file(servers[0].peer, absent, servers[1].peer)
    outcome = run("mesh", "--hosts", path, *TCP, "--timeout", "1s")
    assert_fails_well(outcome, "rdmascope serve", server=servers[0])
    assert culprits(outcome.result, "lost", "broken") == [("lost", "host", absent)]
    assert outcome.metrics["completed"] == 2 * 5


def test_a_count_of_slots_is_no_port():
    port = free_port()
    for address in "127.0.0.2", "127.0.0.3":
        Server("--bind", address, "--allow-mesh", "127.0.0.0/8", port=port)
    path = host_file("127.0.0.2:3", "127.0.0.3:3", "127.0.0.4:3")
    outcome = run("mesh", "--hosts", path, "--port", port, *TCP, "--timeout", "1s")
    assert_fails_well(outcome, r"127.0.0.4:3: could not", r"count\s+of\s+slots", returncode=1)
    assert outcome.metrics["completed"] == 2 * 5


def test_ranks_may_start_long_before_the_root_under_kubernetes():
    port, env = free_port(), {"KUBERNETES_SERVICE_HOST": "unused"}
    early = start_ranks(2, *TCP, "--timeout", "2s", missing=[0], port=port, env=env)[1]
    time.sleep(3)
    start_ranks(2, *TCP, missing=[1], port=port)[0].wait().expect(0)
    early.wait().expect(0)


def test_the_output_ends_with_the_verdict_and_the_csv_has_each_flow(scratch):
    root = start_ranks(4, *TCP, "--timeout", "1s", "--csv", scratch / "flows.csv", missing=[2],
                       prefix=["sh", "-c", 'exec "$@" 2>&1', "sh"])[0].wait().expect(1)
    assert root.stdout.splitlines()[-2:] == ["Verdict: rank 2: never arrived",
                                             "FAIL: 0 of 1 result measured, with 1 culprit"]
    with open(scratch / "flows.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["step"] == "flow"]
    names = endpoint_names(root.result)
    assert {(names.index(row["flow.client"]), names.index(row["flow.server"])):
            float(row["flow.value"]) for row in rows} == matrix(root.result)


def test_the_help_shows_the_chosen_benchmarks_defaults():
    for benchmark in "latency", "bandwidth":
        own, of_mesh = (re.search(r"--size SIZE[^(]*\(default\s+([^;]*)", run_ok(*words).stdout)[1]
                        for words in ([benchmark, "--help"],
                                      ["mesh", "--help", "--benchmark", benchmark]))
        assert own == of_mesh


def test_a_screen_gives_each_rank_both_roles():
    root = start_ranks(6, *TCP, "--pattern", "screen", "--slow-factor", 1000)[0].wait().expect(0)
    assert root.metrics["rounds"] <= 14 and root.metrics["repeated_flows"] == 0
    assert [set(ends) for ends in zip(*matrix(root.result))] == [set(range(6))] * 2


def test_servers_outlive_the_root():
    servers = [Server(*LOOPBACK) for _ in range(2)]
    root = start("mesh", "--hosts", host_file(*(one.peer for one in servers)), *PACED,
                 "--duration", "60s")
    wait_for_flow(servers[1])
    root.signal(signal.SIGKILL)
    wait_until(lambda: not any(server.children() for server in servers), "the sessions' end", 5)
    servers[0].assert_serves()


def test_a_server_joins_no_mesh_unless_allowed():
    path = host_file(*(Server("--bind", "127.0.0.1").peer for _ in range(2)))
    outcome = run("mesh", "--hosts", path, *TCP)
    assert_fails_well(outcome, "--allow-mesh", returncode=1)
    assert outcome.metrics["flows"] == 0


def test_a_server_reaches_only_the_allowed_hosts():
    strict = Server("--bind", "127.0.0.1", "--allow-mesh", "192.0.2.0/24")
    target = Server(*LOOPBACK)
    outcome = run("mesh", "--hosts", host_file(strict.peer, target.peer), *TCP)
    assert_fails_well(outcome, "may not reach 127.0.0.1", "--allow-mesh")
    assert matrix(outcome.result)[0, 1] is None
    assert matrix(outcome.result)[1, 0] > 0
    assert outcome.metrics["completed"] == 5


def test_a_servers_limits_hold_for_the_flows_that_it_starts():
    servers = [Server(*LOOPBACK, "--max-connections", 7), Server(*LOOPBACK), Server(*LOOPBACK)]
    outcome = run("mesh", "--hosts", host_file(*(one.peer for one in servers)), *TCP,
                  "--pattern", "fan-out")
    assert_fails_well(outcome, "--max-connections")


def test_a_token_guards_the_whole_mesh(scratch):
    token = scratch / "token"
    token.write_text("a secret of some length\n")
    token.chmod(0o600)
    path = host_file(*(Server(*LOOPBACK, "--token-file", token).peer for _ in range(2)))
    assert run_ok("mesh", "--hosts", path, *TCP, "--token-file", token).metrics["flows"] == 2
    assert_fails_well(run("mesh", "--hosts", path, *TCP), "token")
    assert start_ranks(2, *TCP, "--token-file", token)[0].wait().expect(0).metrics["flows"] == 2


@pytest.mark.parametrize("arguments, named", [
    ([], "--hosts"),
    (["--benchmark", "resource"], "--benchmark"),
    (["--pattern", "star"], "--pattern"),
    (["--op", "read"], "--op"),
    (["--transport", "tcp,rdma"], "--transport"),
    (["--slow-factor", "1"], "--slow-factor"),
    (["--hosts", "/nonexistent"], "/nonexistent"),
    (["--hosts", "hosts.txt"], "could not read the host file"),
    (["--launch", "ssh"], "--hosts"),
    (["--hosts", "/"], "host file"),
    (["--hosts", "/dev/null", "--cpus", "0"], "--cpus"),
    (["--hosts", "/dev/null", "--root", "a"], "--root"),
    (["--rank", "1", "--ranks", "2"], "--root"),
    (["--rank", "0", "--ranks", "2", "--json", "/nonexistent/r.json"], "/nonexistent/r.json"),
    (["--rank", "2", "--ranks", "2"], "--rank"),
])
def test_a_wrong_command_line_is_named(arguments, named):
    assert named in run("mesh", *arguments, prefix=["env", "-i"]).expect(2).stderr


def test_the_examples_give_options_that_exist():
    job = re.search(r"command: (\[.*?\])", (CHECKOUT / "packaging/mesh-job.yaml").read_text(), re.S)
    batch = (CHECKOUT / "packaging/mesh.sbatch").read_text().replace("\\\n", "")
    for words in json.loads(job[1])[1:], shlex.split(batch.partition(" rdmascope ")[2]):
        # It looks for a launcher only once it has read them all.
        assert "found no launcher" in run(*words, prefix=["env", "-i"]).expect(2).stderr
