"""What coordinating a mesh costs its root, as the ranks grow. Runs on the host, over TCP."""

import json
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass

import harness

RANKS = (64, 256, 1024)
FAR_RANKS = 10_000
FEW_ROUNDS = 1
MANY_ROUNDS = 9


@dataclass
class Cost:
    cpu_seconds: float
    peak_bytes: int


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def coordinate(ranks: int, rounds: int) -> Cost:
    command = [str(word) for word in (
        harness.RDMASCOPE, "mesh", "--transport", "tcp", "--connections", 10, "--rounds", rounds,
        "--timeout", "120s", "--slow-factor", 1000000, "--quiet",
        "--root", f"127.0.0.1:{free_port()}", "--ranks", ranks)]
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        root = stack.enter_context(
            harness.background(*command, "--rank", 0, "--json", f"{directory}/result.json"))
        for rank in range(1, ranks):
            stack.enter_context(harness.background(*command, "--rank", rank))
        _, status, usage = os.wait4(root.pid, 0)
        if status != 0:
            raise subprocess.CalledProcessError(status, command)
        with open(f"{directory}/result.json") as file:
            assert json.load(file)["results"][0]["metrics"]["flows"] == ranks // 2 * rounds
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def row(ranks: int) -> list[float]:
    few, many = coordinate(ranks, FEW_ROUNDS), coordinate(ranks, MANY_ROUNDS)
    more_flows = ranks // 2 * (MANY_ROUNDS - FEW_ROUNDS)
    return [ranks, few.cpu_seconds,
            (many.cpu_seconds - few.cpu_seconds) / more_flows * 1e3, many.peak_bytes / 2**20]


def extrapolated(smaller: list[float], larger: list[float]) -> list[object]:
    """Along the line through two rows."""
    reach = (FAR_RANKS - larger[0]) / (larger[0] - smaller[0])
    cpu, memory = (larger[at] + reach * (larger[at] - smaller[at]) for at in (1, 3))
    return [f"{FAR_RANKS:,}, extrapolated", cpu, larger[2], memory]


if __name__ == "__main__":
    rows = [row(ranks) for ranks in RANKS]
    print(harness.section(
        "The root of a mesh",
        f"""`mesh --transport tcp --connections 10` in disjoint pairs, with every rank on one host
        of {os.cpu_count()} CPUs, for {FEW_ROUNDS} round and for {MANY_ROUNDS}.  CPU time and
        memory are those of rank 0's process, which also runs its own flows. The cost of a flow is
        the difference between the two runs.""",
        harness.table(["ranks", "one round, root's CPU s",
                       "each further flow, root's CPU ms", "root's peak MiB"],
                      [*rows, extrapolated(*rows[-2:])])))
