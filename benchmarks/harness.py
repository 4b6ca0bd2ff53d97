"""What the scripts in this folder share. Each script prints one section of docs/performance.md.

    def measure(connections: int) -> dict[str, list[float]]:    # runs in the guest
        return harness.interleave({"ours": lambda: ..., "peer": lambda: ...}, rounds=5)

    if __name__ == "__main__":
        medians = harness.medians(harness.in_guest(measure, 1000, count_instructions=True))
        print(harness.section("Heading", "The method.", harness.table(["a", "b"], [[1, 2]])))
"""

import inspect
import json
import math
import os
import runpy
import signal
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

CHECKOUT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RDMASCOPE_BUILD") or CHECKOUT / "build/release").resolve()
RDMASCOPE = BUILD / "rdmascope"
ADDRESS = "192.0.2.1"
NO_MICROMAMBA = 3

T = TypeVar("T")


def in_guest(function: Callable[..., T], *arguments: object, kernel: str = "6.1",
             cpus: int | None = None, count_instructions: bool = False, hosts: int = 1,
             memory: str = "4G", timeout: int = 1800) -> T:
    """Calls a top-level function in a fresh guest. Arguments and value travel as JSON.

    Whatever the guest prints goes to standard error, which keeps the Markdown clean.
    """
    options = ["--kernel", kernel, "--hosts", str(hosts), "--memory", memory,
               "--timeout", str(timeout)]
    options += ["--cpus", str(cpus)] if cpus else []
    options += ["--count-instructions"] if count_instructions else []
    with tempfile.TemporaryDirectory() as directory:
        answer = Path(directory) / "answer.json"
        subprocess.run([CHECKOUT / "lab/run", *options, "--share", directory, "/usr/bin/python3",
                        Path(__file__).resolve(), Path(inspect.getfile(function)).resolve(),
                        function.__name__, json.dumps(arguments), answer],
                       stdout=sys.stderr, check=True)
        value: T = json.loads(answer.read_text())
    return value


def peer(name: str) -> Path | None:
    """The directory of a peer of lab/peers, or None without micromamba. Call it on the host."""
    done = subprocess.run([CHECKOUT / "lab/peers", name], stdout=subprocess.PIPE, text=True)
    if done.returncode == NO_MICROMAMBA:
        return None
    done.check_returncode()
    return Path(done.stdout.strip())


def output(*command: object, env: Mapping[str, str] | None = None,
           timeout: float | None = None) -> str:
    """The standard output of a command that must succeed.

    The guest's own timeout bounds it. One given here polls, which a counting clock would see.
    """
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True,
                          env={**os.environ, **(env or {})}, timeout=timeout, check=True).stdout


def rdmascope(*arguments: object, env: Mapping[str, str] | None = None) -> Any:
    """The JSON document of one successful run."""
    return json.loads(output(RDMASCOPE, *arguments, "--quiet", "--json", "-", env=env))


@contextmanager
def background(*command: object, env: Mapping[str, str] | None = None
               ) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a server for the length of the block, dropping its standard output."""
    # In this session: in its own, a spinning server can get a scheduler group's whole share.
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                          env={**os.environ, **(env or {})}, preexec_fn=os.setpgrp) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for_listener(port: int, rdma_cm: bool = False) -> None:
    """Waits until a TCP port, or an rdma_cm port, listens."""
    listing = ["rdma", "resource", "show", "cm_id"] if rdma_cm else ["ss", "-ltn"]
    for _ in range(600):
        if any("LISTEN" in row and f":{port} " in row for row in output(*listing).splitlines()):
            return
        time.sleep(0.1)
    raise TimeoutError(f"nothing listens on port {port}")


def interleave(contenders: Mapping[str, Callable[[], T]], rounds: int, warm_up: int = 1
               ) -> dict[str, list[T]]:
    """Runs each contender once a round, in a rotating order, so that drift favours none."""
    names = list(contenders)
    samples: dict[str, list[T]] = {name: [] for name in names}
    for round_number in range(-warm_up, rounds):
        first = round_number % len(names)
        for name in names[first:] + names[:first]:
            sample = contenders[name]()
            if round_number >= 0:
                samples[name].append(sample)
    return samples


def medians(samples: Mapping[str, Sequence[float]]) -> dict[str, float]:
    return {name: statistics.median(values) for name, values in samples.items()}


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float],
                 decimals: int = 2) -> list[str]:
    """Two cells: the median of the pairs' ratios, and the sign test's 95% interval for it.

    With fewer than 9 pairs that is their whole range.
    """
    ratios = sorted(a / b for a, b in zip(numerators, denominators, strict=True))
    count, left_out = len(ratios), 0
    while sum(math.comb(count, k) for k in range(left_out + 2)) <= 0.025 * 2 ** count:
        left_out += 1
    return [f"**{statistics.median(ratios):.{decimals}f}**",
            f"{ratios[left_out]:.{decimals}f} to {ratios[-1 - left_out]:.{decimals}f}"]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table. Whole numbers get separators, and others two decimals."""
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.2f}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    lines = [f"| {' | '.join(map(cell, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def section(heading: str, method: str, *blocks: str) -> str:
    """A heading, a paragraph of method, then tables or further paragraphs as they are."""
    paragraph = textwrap.fill(" ".join(method.split()), 100, break_on_hyphens=False)
    return "\n\n".join([f"## {heading}", paragraph, *blocks]) + "\n"


def _answer(script: str, function: str, arguments: str, answer: str) -> None:
    """The guest's half of in_guest."""
    sys.path.insert(0, str(Path(script).parent))
    value = runpy.run_path(script, run_name="in_guest")[function](*json.loads(arguments))
    Path(answer).write_text(json.dumps(value))


if __name__ == "__main__":
    _answer(*sys.argv[1:])
