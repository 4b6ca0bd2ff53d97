"""Far more connections than there are source ports, and the memory that they take."""

import json

import connect
import harness
from connect_scale import run_measured

COUNTS = (40_000, 1_000_000)


def measure() -> list[list[object]]:
    rows: list[list[object]] = []
    for count in COUNTS:
        document, peak = run_measured([*connect.our_command(count, "none"), "--json", "-"])
        result = json.loads(document)["results"][0]
        rows.append([count, result["metrics"]["completed"], result["metrics"]["batches"],
                     f"{result['elapsed_ns'] / count / 1000:.0f}", f"{peak / 1024:.1f}"])
    return rows


if __name__ == "__main__":
    print(harness.section(
        "Connections in batches",
        """Without QPs, on 6.1 with counted instructions, one run each. The memory is the peak
        resident size of the larger of the two processes.""",
        harness.table(["connections", "completed", "batches", "µs each", "MiB"],
                      harness.in_guest(measure, count_instructions=True, timeout=5400))))
