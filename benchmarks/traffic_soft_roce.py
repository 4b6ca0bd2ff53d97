"""Message rate, bandwidth and round trips on Soft-RoCE, beside perftest."""

import statistics
from functools import partial

import harness
import perftest

OPERATIONS = ["write", "send", "read"]
# The size, and how many messages take about a third of a second in an emulated guest.
LOADS = [(8, 4000), (65536, 200)]
ROUND_TRIPS = 2000
FIGURES = [("8", "8 B, messages/s", 1.0), ("65536", "64 KiB, Mb/s", 65536 * 8 / 1e6),
           ("trip", "8 B, median round trip, µs", 1e-3)]

Samples = dict[str, dict[str, list[float]]]


def our_rate(op: str, size: int, messages: int, sleeps: bool) -> float:
    result = harness.rdmascope("bandwidth", "--op", op, "--size", size, "--iterations", messages,
                               "--depth", 128, "--batch", 1, "--signal-every", 100, "--inline", 0,
                               "--wait", "event" if sleeps else "poll")["results"][0]
    return float(result["metrics"]["messages_per_second"])


def their_rate(op: str, size: int, messages: int, sleeps: bool) -> float:
    return perftest.messages_per_second(f"ib_{op}_bw", size, "-n", messages, "-t", 128, "-Q", 100,
                                        *["-e"] * sleeps)


def our_round_trip(op: str, sleeps: bool) -> float:
    result = harness.rdmascope("latency", "--op", op, "--size", 8, "--iterations", ROUND_TRIPS,
                               "--inline", 0, "--wait", "event" if sleeps else "poll")["results"][0]
    return float(next(step for step in result["steps"] if step["name"] == "round_trip")["p50_ns"])


def their_round_trip(op: str, sleeps: bool) -> float:
    median_us = perftest.row(f"ib_{op}_lat", "-s", 8, "-n", ROUND_TRIPS, *["-e"] * sleeps)[4]
    return median_us * (1000 if op == "read" else 2000)


def measure(rounds: int, has_one_cpu: bool) -> Samples:
    """Two ends that poll cannot share one CPU. So there a SEND's sleep, and a WRITE's cannot."""
    samples: Samples = {}
    for op in OPERATIONS:
        sleeps = has_one_cpu and op == "send"
        for size, messages in LOADS:
            samples[f"{op} {size}"] = harness.interleave(
                {"ours": partial(our_rate, op, size, messages, sleeps),
                 "theirs": partial(their_rate, op, size, messages, sleeps)}, rounds, warm_up=0)
        if not (has_one_cpu and op == "write"):
            samples[f"{op} trip"] = harness.interleave(
                {"ours": partial(our_round_trip, op, sleeps),
                 "theirs": partial(their_round_trip, op, sleeps)}, rounds, warm_up=0)
    return samples


def table(samples: Samples) -> str:
    rows = []
    for key, figure, scale in FIGURES:
        for op in OPERATIONS:
            if not (runs := samples.get(f"{op} {key}")):
                continue
            rows.append([figure, op, *(f"{statistics.median(runs[name]) * scale:,.1f}"
                                       for name in ("ours", "theirs")),
                         *harness.paired_ratio(runs["ours"], runs["theirs"])])
    return harness.table(["figure", "op", "rdmascope", "perftest", "ratio", "interval"], rows)


if __name__ == "__main__":
    ROUNDS = 41
    print(harness.section(
        "Traffic on Soft-RoCE",
        f"""On 6.1 with two CPUs, both ends polling, beside perftest 4.5 with the same settings:
        depth 128, one request a post, every 100th signalled, nothing inline. perftest's SEND and
        WRITE latencies are doubled, since it halves them. {ROUNDS} pairs of runs, in alternating
        order. The kernel does nearly all of this work, so the table shows that the two tools
        measure the same thing.""",
        table(harness.in_guest(measure, ROUNDS, False))))
