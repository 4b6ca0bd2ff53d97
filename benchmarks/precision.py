"""A sweep that stops at --precision 1%, beside perftest's fixed count."""

import time

import harness
import perftest

SIZES = [8, 512, 4096, 65536]


def measure(directory: str) -> tuple[list[list[object]], float, float]:
    harness.rdmascope("bandwidth", "--iterations", 1)  # brings the program into the guest
    start = time.monotonic()
    results = harness.rdmascope("bandwidth", "--size", ",".join(map(str, SIZES)), "--precision",
                                "1%", "--depth", 128, "--batch", 1, "--signal-every", 1, "--inline",
                                0)["results"]
    own_seconds = time.monotonic() - start
    rows: list[list[object]] = []
    their_seconds = 0.0
    for size, result in zip(SIZES, results, strict=True):
        count, *_, millions = perftest.row(f"{directory}/ib_write_bw", "-s", size, "-Q", 1)[1:5]
        their_seconds += count / millions / 1e6
        metrics = result["metrics"]
        milliseconds = (result["elapsed_ns"] + metrics["dropped_warmup_ns"]) / 1e6
        rows.append([size, metrics["messages"], f"±{100 * metrics['precision']:.2f}%",
                     milliseconds, count / millions / 1e3,
                     f"**{metrics['messages_per_second'] / millions / 1e6:.3f}**"])
    return rows, own_seconds, their_seconds


if __name__ == "__main__":
    ROWS, OWN, THEIRS = harness.in_guest(measure, f"{harness.peer('perftest-25')}/bin",
                                         count_instructions=True)
    print(
        harness.section(
            "Stopping at a precision",
            f"""`benchmarks/precision.py`. WRITEs on Soft-RoCE with counted instructions, at depth
        128 with every request posted and signalled by itself, in one run of each. The whole command
        with `--precision 1%` took {OWN:.2f} s. perftest 25.01 spent {THEIRS:.2f} s on its default
        counts, without its set-up: a ratio of **{OWN / THEIRS:.2f}**. The time goes into
        allowing for rare stalls, and a point ends after 10 s in any case.""",
            harness.table(
                ["size", "messages", "within", "ms", "perftest's ms", "rate over perftest's"],
                ROWS)))
