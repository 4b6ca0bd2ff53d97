"""The best rate of connections on two CPUs, beside cmtime's."""

import statistics
from collections.abc import Callable
from functools import partial

import harness
from connect import CONNECTIONS, QPS, Times, both_ways, cmtime, ours, race

THREADS = (1, 2)
ROUNDS = 15


def on_two_cpus(peer: str) -> Times:
    contenders: dict[str, Callable[[], dict[str, float]]] = {}
    for threads in THREADS:
        contenders[f"ours {threads}"] = partial(
            both_ways, partial(ours, CONNECTIONS, threads=threads))
        contenders[f"cmtime {threads}"] = partial(cmtime, peer, threads)
    return race(contenders, ROUNDS)


def at_its_best(tool: str, times: dict[str, list[float]]) -> tuple[list[float], str]:
    """The runs at the best count of threads, and their cell."""
    median, threads = min((statistics.median(times[f"{tool} {count}"]), count) for count in THREADS)
    return times[f"{tool} {threads}"], f"{1e6 / median:,.0f} ({threads})"


def rate_table(peer: str) -> str:
    rows = []
    for qp, times in harness.in_guest(on_two_cpus, peer, kernel="6.12").items():
        our_times, our_rate = at_its_best("ours", times)
        their_times, their_rate = at_its_best("cmtime", times)
        rows.append([QPS[qp], our_rate, their_rate, *harness.paired_ratio(their_times, our_times)])
    return harness.table(["", "ours, a second (threads)", "cmtime 53", "ratio", "interval"], rows)


if __name__ == "__main__":
    if directory := harness.peer("rdma-core-53"):
        print(harness.section(
            "Connection rate on two CPUs",
            f"""{CONNECTIONS:,} connections on 6.12, each tool at its best of 1 and 2 threads, in
            {ROUNDS} interleaved rounds.""", rate_table(str(directory))))
