#!/usr/bin/python3
"""Message rate, bandwidth and round trips on Soft-RoCE, beside perftest."""

import functools
import statistics
import sys

import harness
import perftest

OPERATIONS = ["write", "send", "read"]
# The size, and how many messages take about half a second in an emulated guest.
LOADS = [(8, 6000), (65536, 300)]
ROUND_TRIPS = 3000


def our_rate(op: str, size: int, messages: int) -> float:
    result = harness.rdmascope("bandwidth", "--op", op, "--size", size, "--iterations", messages,
                               "--depth", 128, "--batch", 1, "--signal-every", 100,
                               "--inline", 0)["results"][0]
    return float(result["metrics"]["messages_per_second"])


def their_rate(op: str, size: int, messages: int) -> float:
    return perftest.messages_per_second(f"ib_{op}_bw", size, "-n", messages, "-t", 128, "-Q", 100)


def our_round_trip(op: str) -> float:
    result = harness.rdmascope("latency", "--op", op, "--size", 8, "--iterations", ROUND_TRIPS,
                               "--inline", 0)["results"][0]
    return float(next(step for step in result["steps"] if step["name"] == "round_trip")["p50_ns"])


def their_round_trip(op: str) -> float:
    median_us = perftest.row(f"ib_{op}_lat", "-s", 8, "-n", ROUND_TRIPS)[4]
    return median_us * (1000 if op == "read" else 2000)


def measure(rounds: int) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {}
    for op in OPERATIONS:
        for size, messages in LOADS:
            samples |= harness.interleave(
                {f"{op} {size} {name}": functools.partial(rate, op, size, messages)
                 for name, rate in (("ours", our_rate), ("theirs", their_rate))}, rounds, warm_up=0)
        samples |= harness.interleave(
            {f"{op} trip {name}": functools.partial(trip, op)
             for name, trip in (("ours", our_round_trip), ("theirs", their_round_trip))},
            rounds, warm_up=0)
    return samples


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else 9
    samples = harness.in_guest(measure, rounds)
    figures = [("8", "8 B, messages/s", 1.0), ("65536", "64 KiB, Gb/s", 65536 * 8 / 1e9),
               ("trip", "8 B, median round trip, µs", 1e-3)]
    rows = []
    for key, figure, scale in figures:
        for op in OPERATIONS:
            ours, theirs = samples[f"{op} {key} ours"], samples[f"{op} {key} theirs"]
            pairs = sorted(own / peer for own, peer in zip(ours, theirs))
            own, peer = statistics.median(ours), statistics.median(theirs)
            rows.append([figure, op, own * scale, peer * scale, own / peer,
                         f"{pairs[0]:.2f} to {pairs[-1]:.2f}"])
    print(harness.section(
        "Traffic on Soft-RoCE",
        f"""`benchmarks/traffic_soft_roce.py`. Medians of {rounds} interleaved runs in the guest
        with two CPUs on kernel 6.1, beside perftest 4.5 with the same settings: depth 128, one
        request a post, every 100th signalled, nothing inline. perftest's SEND and WRITE latencies
        are doubled, since it halves them. The kernel does nearly all of this work, so the table
        shows that the two tools measure the same thing.""",
        harness.table(["figure", "op", "rdmascope", "perftest", "ratio", "single pairs"], rows)))


if __name__ == "__main__":
    main()
