"""More connections than there are source ports."""

from typing import Any

import harness

CONNECTIONS = 100_000


def measure() -> Any:
    return harness.rdmascope("connect", "--connections", CONNECTIONS, "--qp", "none")["results"][0]


if __name__ == "__main__":
    result = harness.in_guest(measure, count_instructions=True)
    print(harness.section(
        "Connections in batches",
        f"""Of {CONNECTIONS:,} connections without QPs, on 6.1 with counted instructions,
        {result["metrics"]["completed"]:,} completed, in {result["metrics"]["batches"]} batches, at
        {result["elapsed_ns"] / CONNECTIONS / 1000:.0f} µs each."""))
