"""Running perftest's programs, or their stand-ins, at either end, and reading what they print."""

import re
from pathlib import Path

import pytest

from .network import ADDRESS
from .old_tools import ours, wait_for_rdma_listener
from .paths import LAB_CACHE
from .process import Process
from .stages import in_the_lab
from .tool import free_port, wait_for_listener

BANDWIDTH = ["ib_write_bw", "ib_read_bw", "ib_send_bw", "ib_atomic_bw"]
LATENCY = ["ib_write_lat", "ib_read_lat", "ib_send_lat", "ib_atomic_lat"]
OURS, DEBIAN_12, DEBIAN_13 = "ours", "debian-12", "debian-13"
# A packaged perftest that is preempted while it calibrates its clock says this, prints inf or 0
# for its figures, and exits with 0. Only such a run is repeated.
FAILED_CALIBRATION = "Correlation coefficient r^2"

# The rows of perftest 25.01, each with the count of its numbers.
ROWS = [(" %-7d    %-10d       %-7.2f            %-7.2f\t\t     %-7.6f", 5),
        (" %-7d    %d           %-7.6f            %-7.6f            %-7.6f", 5),
        (" %-7d %d          %-7.2f        %-7.2f      %-7.2f  \t       %-7.2f     \t%-7.2f"
         "\t\t%-7.2f \t\t%-7.2f", 9),
        (" %-7d       %d            %-7.2f        %-7.2f", 4)]


def needs_cm(*words):
    return not {"-R", "-z"}.isdisjoint(" ".join(map(str, words)).split())


def case(*values, full=False):
    """One with rdma_cm among its flags runs in the lab, and there only in the full run."""
    if needs_cm(*values):
        return in_the_lab(*values)
    return pytest.param(*values, marks=[pytest.mark.full] * full)


def start(release, program, *words, **options):
    """`words` may hold several arguments each, with spaces between them."""
    arguments = " ".join(map(str, words)).split()
    if release == OURS:
        return ours(program, *arguments, **options)
    directory = Path("/usr/bin") if release == DEBIAN_12 else LAB_CACHE / "perftest-25/bin"
    return Process(directory / program, "-F", *arguments, **options)


def start_server(release, program, flags="", **options):
    """Gives the process once it listens, with its `port`."""
    port = free_port()
    server = start(release, program, "-p", port, flags, **options)
    if needs_cm(flags):
        wait_for_rdma_listener(server, port, options.get("host"))
    else:
        wait_for_listener(server, port)
    server.port = port
    return server


def start_pair(program, flags="", server=OURS, client=OURS, client_flags=None, **options):
    listening = start_server(server, program, flags, **options)
    return listening, start(client, program, "-p", listening.port,
                            flags if client_flags is None else client_flags, ADDRESS, **options)


def run_pair(*arguments, **options):
    """The outcomes of the server and of the client, which must both succeed."""
    for _ in range(3):
        server, client = start_pair(*arguments, **options)
        outcomes = [end.wait(100) for end in (client, server)][::-1]
        if not any(FAILED_CALIBRATION in outcome.stderr for outcome in outcomes):
            break
    assert [outcome.returncode for outcome in outcomes] == [0, 0], outcomes
    return outcomes


def rows_of(outcome):
    return [[float(word) for word in line.split()] for line in outcome.stdout.splitlines()
            if re.fullmatch(r"(\s+[\d.]+){4,}\s*", line)]


def layout_of(text):
    """The text without what differs between runs. A row must be in one of perftest's formats."""
    def without_figures(line):
        if not re.fullmatch(r"(\s+[\d.]+){4,}\s*", line):
            line = re.sub(r"^(\d+), \S+$", r"\1, SAMPLE", line)
            return re.sub(r"(QPN 0x|PSN 0x|RKey 0x|VAddr 0x)(\w{4}|\w{5,6}|\w{14})\b", r"\1", line)
        figures, cpu = re.fullmatch(r"(.*?)(\t    \d+\.\d\d)?", line).groups()
        numbers = tuple(map(float, figures.split()))
        assert figures in [form % numbers for form, count in ROWS if count == len(numbers)], line
        return f"{len(numbers)} figures for {numbers[0]:.0f} B{' and the CPU' if cpu else ''}"

    return [without_figures(line) for line in text.split("\n")]
