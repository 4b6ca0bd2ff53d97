"""Shows that the memory of a run does not grow with its iterations."""

import os
import subprocess

import harness
from traffic_cost import instant_device

COMMANDS = ["bandwidth --op write --size 8", "latency --op read"]
ITERATIONS = [10_000, 10_000_000]
RUNS = 5


def peak_kib(command: str, iterations: int) -> int:
    words = [str(harness.RDMASCOPE), *command.split(), "--iterations", str(iterations), "--quiet"]
    # GNU time starts it from a small process, so that Python's own peak is not inherited.
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *words], capture_output=True, text=True,
                          env={**os.environ, **instant_device("write")}, check=True)
    return int(done.stderr.splitlines()[-1])


def least_peak_kib(command: str, iterations: int) -> int:
    return min(peak_kib(command, iterations) for _ in range(RUNS))


def measure() -> list[list[object]]:
    return [[f"`{command}`", *(least_peak_kib(command, count) for count in ITERATIONS)]
            for command in COMMANDS]


if __name__ == "__main__":
    print(harness.section(
        "Memory against iterations",
        f"""`benchmarks/traffic_memory.py`. The peak resident memory in KiB, with the test device
        completing requests at once. It is the least of {RUNS} runs, since at any length they differ
        by a MiB or more.""",
        harness.table(["run", *(f"{count:,} messages" for count in ITERATIONS)],
                      harness.in_guest(measure))))
