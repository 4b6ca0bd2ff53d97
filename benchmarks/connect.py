"""What `connect` reports, beside a bare loop of the same calls and beside cmtime."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness

BARE = harness.BUILD / "bare-connect"
CONNECTIONS = 1000
ROUNDS = {"6.1": 9, "6.12": 25}
QPS = {"real": "with QPs", "none": "without"}

Times = dict[str, dict[str, list[float]]]  # by kind of QP, contender and round


def our_command(connections: int, qp: str, threads: int = 1) -> list[str]:
    return [str(harness.RDMASCOPE), "connect", "--connections", str(connections), "--qp", qp,
            "--threads", str(threads), "--quiet"]


def bare_command(connections: int, qp: str) -> list[str]:
    return [str(BARE), harness.ADDRESS, str(connections), qp]


def ours(connections: int, qp: str, threads: int = 1) -> float:
    """Microseconds a connection, as are the other contenders' figures."""
    result = harness.rdmascope(*our_command(connections, qp, threads)[1:-1])["results"][0]
    assert result["metrics"]["completed"] == connections
    return float(result["elapsed_ns"]) / connections / 1000


def bare(connections: int, qp: str) -> float:
    return int(harness.output(*bare_command(connections, qp))) / connections / 1000


def cmtime(directory: str, threads: int = 1) -> dict[str, float]:
    """One run times both: with QPs, then without."""
    common = [Path(directory) / "bin/cmtime", "-c", CONNECTIONS, "-n", threads]
    with harness.background(*common, "-b", harness.ADDRESS, "-q", 0x400000):
        harness.wait_for_listener(7471)
        tables = harness.output(*common, "-s", harness.ADDRESS, "-q", 0x600000)
    totals = re.findall(r"^full connect\s*:?\s*\d+\s+(\d+)", tables, re.MULTILINE)
    return {qp: int(total) / CONNECTIONS for qp, total in zip(QPS, totals, strict=True)}


def both_ways(contender: Callable[[str], float]) -> dict[str, float]:
    return {qp: contender(qp) for qp in QPS}


def race(contenders: dict[str, Callable[[], dict[str, float]]], rounds: int) -> Times:
    runs = harness.interleave(contenders, rounds)
    return {qp: {name: [run[qp] for run in runs[name]] for name in runs} for qp in QPS}


def counted(peer: str | None, rounds: int) -> Times:
    times = race({"ours": partial(both_ways, partial(ours, CONNECTIONS)),
                  "bare": partial(both_ways, partial(bare, CONNECTIONS))}, rounds)
    for run in [cmtime(peer) for _ in range(3)] if peer else []:
        for qp, time in run.items():
            times[qp].setdefault("cmtime", []).append(time)
    return times


def system_calls(command: list[str]) -> int:
    with tempfile.NamedTemporaryFile("r") as summary:
        harness.output("strace", "-f", "-c", "-U", "calls,name", "-o", summary.name, *command)
        return int(summary.read().splitlines()[-1].split()[0])


def sleeps(command: list[str]) -> int:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return int(usage.ru_nvcsw)


def growth(count: Callable[[list[str]], int], command: Callable[[int, str], list[str]]) -> float:
    """What each further connection adds, which leaves start-up out."""
    return (count(command(1200, "real")) - count(command(200, "real"))) / 1000


def overheads() -> list[list[object]]:
    ours(1, "real"), bare(1, "real")
    rows: list[list[object]] = []
    for name, count, rounds in (("system calls", system_calls, 1), ("wake-ups", sleeps, 5)):
        runs = harness.interleave({"ours": partial(growth, count, our_command),
                                   "bare": partial(growth, count, bare_command)}, rounds, warm_up=0)
        rows.append([name, *harness.medians(runs).values()])
    return rows


def ratio_table(peer: str | None) -> str:
    rows = []
    for kernel, rounds in ROUNDS.items():
        runs = harness.in_guest(counted, peer, rounds, kernel=kernel, count_instructions=True)
        for qp in QPS:
            times = harness.medians(runs[qp])
            theirs = times.get("cmtime")
            rows.append([kernel, QPS[qp], f"{times['ours']:.1f}", f"{times['bare']:.1f}",
                         *harness.paired_ratio(runs[qp]["ours"], runs[qp]["bare"], decimals=3),
                         *([f"{theirs:.1f}", f"**{times['ours'] / theirs:.2f}**"] if theirs
                           else ["not installed", ""])])
    return harness.table(["kernel", "", "ours, µs", "bare loop", "ratio", "interval", "cmtime 53",
                          "ratio"], rows)


def main() -> None:
    directory = harness.peer("rdma-core-53")
    print(harness.section(
        "Connection set-up",
        f"""{CONNECTIONS:,} connections, phased, one thread on each end, queues of one request, with
        counted instructions. The figure is `elapsed_ns`, or cmtime's `full connect`, over the
        connections: the median of interleaved runs after one to warm up, {ROUNDS["6.1"]} on 6.1
        and {ROUNDS["6.12"]} on 6.12, whose scheduler moves single runs by 3%; cmtime has 3 runs.
        The bare loop (`benchmarks/bare_connect.cpp`) makes
        the same calls and times no step; unlike us it does not touch its heap beforehand, which
        costs it about 1%. cmtime spins while it waits, which on 6.1 takes half of the one CPU, and
        it leaves out `rdma_bind_addr`.""",
        ratio_table(str(directory) if directory else None)))
    print(harness.section(
        "System calls and wake-ups for each connection",
        """Both ends together, tear-down included, with QPs, on 6.1 with counted instructions: what
        1,000 further connections add to `strace -c` and, as the median of 5 other runs, to the
        voluntary context switches, which the scheduler moves by a third. Both make the same 50
        calls for a connection. The rest of ours are a look at the events after every 64 calls, the
        heap's growth, and the timers behind the deadlines, which tick for longer under strace.""",
        harness.table(["", "ours", "bare loop"],
                      harness.in_guest(overheads, count_instructions=True))))


if __name__ == "__main__":
    main()
