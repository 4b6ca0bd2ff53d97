"""What timing one operation costs `rdmascope resource`, natively."""

import statistics

import harness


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
        "The cost of measuring",
        """`rdmascope resource noop --count 1000 --iterations 20`, natively: medians of 51 runs.""",
        own_cost_table()))
