#!/usr/bin/python3
"""`rdmascope resource` beside a bare loop of the same calls, and its own cost natively."""

import functools
import statistics

import harness

KINDS = ["uctx", "pd", "mr", "mw", "channel", "cq", "qp", "srq", "ah", "cmid"]
STEPS = ["create", "destroy"]
COUNT = 200
ITERATIONS = 10
ROUNDS = 5


def ours(kind: str) -> list[float]:
    document = harness.rdmascope("resource", kind, "--count", COUNT, "--iterations", ITERATIONS,
                                 "--quiet")
    means = {step["name"]: step["mean_ns"] for step in document["results"][0]["steps"]}
    return [means[step] for step in STEPS]


def bare(kind: str) -> list[float]:
    printed = harness.output(harness.BUILD / "bare-resource", kind, COUNT, ITERATIONS)
    return [float(word) for word in printed.split()]


def measure_kinds() -> dict[str, dict[str, list[list[float]]]]:
    return {kind: harness.interleave({"ours": functools.partial(ours, kind),
                                      "bare": functools.partial(bare, kind)}, ROUNDS)
            for kind in KINDS}


def kinds_table() -> str:
    rows = []
    for kind, samples in harness.in_guest(measure_kinds, count_instructions=True).items():
        row: list[object] = [kind]
        for step in range(len(STEPS)):
            mine, yardstick = (statistics.median(run[step] for run in samples[name])
                               for name in ("ours", "bare"))
            row += [round(mine), round(yardstick), f"{mine / yardstick:.3f}"]
        rows.append(row)
    return harness.table(["kind", "create", "bare", "ratio", "destroy", "bare", "ratio"], rows)


def own_cost_table() -> str:
    runs = [harness.rdmascope("resource", "noop", "--count", 1000, "--iterations", 20)
            for _ in range(51)]
    results = [run["results"][0] for run in runs]
    whole = statistics.median(1e9 / result["metrics"]["creates_per_second"] for result in results)
    on_clock = statistics.median(result["steps"][0]["p50_ns"] for result in results)
    reading = statistics.median(run["hosts"][0]["clock"]["reading_ns"] for run in runs)
    return harness.table([runs[0]["hosts"][0]["cpu"], ""], [
        ["a timed empty operation, with its recording", f"{whole:.1f} ns"],
        ["the part of it that is on the clock", f"{on_clock:.0f} ns"],
        ["one reading of the clock", f"{reading:.1f} ns"],
    ])


if __name__ == "__main__":
    print(harness.section(
        "Creating and destroying objects",
        f"""`benchmarks/resource_cost.py` runs `rdmascope resource KIND --count {COUNT} --iterations
        {ITERATIONS}` and a bare loop around the same calls, on Soft-RoCE with kernel 6.1 and
        counted instructions. Each figure is a call's mean in instructions, the kernel's included,
        as the median of {ROUNDS} interleaved runs. The other kinds cannot run there.""",
        kinds_table(),
        "Natively, `rdmascope resource noop --count 1000 --iterations 20` shows the cost of\n"
        "measuring (medians of 51 runs):",
        own_cost_table()))
