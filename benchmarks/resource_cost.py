"""`rdmascope resource` beside a bare loop of the same calls."""

import statistics

import harness

KINDS = ["uctx", "pd", "mr", "mw", "channel", "cq", "qp", "srq", "ah", "cmid"]
STEPS = ["create", "destroy"]
# The kernel frees in the background, on its tick. With one count, an iteration can fall in step
# with the tick, which then always lands in the same half.
COUNTS = (67, 101, 149, 211, 307)
ITERATIONS = 20


def ours(kind: str, count: int) -> list[float]:
    document = harness.rdmascope("resource", kind, "--count", count, "--iterations", ITERATIONS)
    means = {step["name"]: step["mean_ns"] for step in document["results"][0]["steps"]}
    return [means[step] for step in STEPS]


def bare(kind: str, count: int) -> list[float]:
    printed = harness.output(harness.BUILD / "bare-resource", kind, count, ITERATIONS)
    return [float(word) for word in printed.split()]


def measure_kinds() -> dict[str, dict[str, list[list[float]]]]:
    ours("pd", 1), bare("pd", 1)
    return {kind: {"ours": [ours(kind, count) for count in COUNTS],
                   "bare": [bare(kind, count) for count in COUNTS]} for kind in KINDS}


def kinds_table() -> str:
    rows = []
    for kind, samples in harness.in_guest(measure_kinds, count_instructions=True).items():
        mine, yardstick = ([statistics.mean(step) for step in zip(*samples[name])]
                           for name in ("ours", "bare"))
        row: list[object] = [kind]
        for own, other in zip(mine, yardstick):
            row += [round(own), round(other), f"{own / other:.3f}"]
        rows.append([*row, f"**{sum(mine) / sum(yardstick):.3f}**"])
    return harness.table(["kind", "create", "bare", "ratio", "destroy", "bare", "ratio", "both"],
                         rows)


if __name__ == "__main__":
    print(harness.section(
        "Creating and destroying objects",
        f"""`rdmascope resource KIND --iterations {ITERATIONS}` and a bare loop around the same
        calls (`benchmarks/bare_resource.cpp`), on Soft-RoCE with kernel 6.1 and counted
        instructions. Each figure is a call's mean in instructions, the kernel's included, over runs
        of {", ".join(map(str, COUNTS))} objects. The other kinds cannot run there.""",
        kinds_table()))
