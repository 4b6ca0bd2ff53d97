#!/usr/bin/python3
"""`rdmascope resource` beside a bare loop of the same calls."""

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


if __name__ == "__main__":
    print(harness.section(
        "Creating and destroying objects",
        f"""`benchmarks/resource_cost.py` runs `rdmascope resource KIND --count {COUNT} --iterations
        {ITERATIONS}` and a bare loop around the same calls, on Soft-RoCE with kernel 6.1 and
        counted instructions. Each figure is a call's mean in instructions, the kernel's included,
        as the median of {ROUNDS} interleaved runs. The other kinds cannot run there.""",
        kinds_table()))
