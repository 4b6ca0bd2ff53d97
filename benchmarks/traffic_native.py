"""The loop of `bandwidth` on real CPUs, where cache misses and shared lines count."""

import functools

import harness
from traffic_cost import SETTINGS

ROUNDS = 21
MESSAGES = 64_000_000


def rate(loop: str, threads: int, batch: int, every: int) -> float:
    return float(
        harness.output(harness.BUILD / "native-loops", loop, threads, batch, every, MESSAGES))


def row(batch: int, every: int) -> list[object]:
    runs = harness.interleave(
        {
            f"{loop} {threads}": functools.partial(rate, loop, threads, batch, every)
            for loop in ("ours", "bare") for threads in (1, 2)}, ROUNDS)
    return [
        batch, 1e9 / harness.medians(runs)["ours 1"],
        *harness.paired_ratio(runs["bare 1"], runs["ours 1"]),
        *harness.paired_ratio(runs["ours 2"], runs["ours 1"]),
        harness.paired_ratio(runs["bare 2"], runs["bare 1"])[0]]


if __name__ == "__main__":
    print(
        harness.section(
            "The loop on real CPUs",
            f"""`benchmarks/traffic_native.py`. The same loops for WRITEs, outside any guest, over a
        queue that completes each request as it is posted. Each thread is pinned and sends
        {MESSAGES:,} messages, in {ROUNDS} interleaved rounds. The last column shows what this
        host's two CPUs give to threads that share nothing.""",
            harness.table([
                "batch", "ns a message", "over the bare loop", "interval",
                "two threads' rate over one's", "interval", "the bare loop's"],
                          [row(*setting) for setting in SETTINGS])))
