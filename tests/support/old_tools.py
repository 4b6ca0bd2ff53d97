"""Running a stand-in, or the packaged tool that it stands in for, as either end."""

import re

from .paths import OLD_TOOLS
from .process import Process, scratch_directory, shell, wait_until


def ours(name, *arguments, **options):
    """Starts the stand-in by its link, as a script would, with --json."""
    destination = scratch_directory() / "result.json"
    return Process(OLD_TOOLS / name, *arguments, "--json", destination, json=destination, **options)


def wait_for_rdma_listener(process, port, host=None):
    def listens():
        assert process.running, process.wait()
        return re.search(rf"LISTEN.*:{port}\b", shell("rdma resource show cm_id", host=host))

    wait_until(listens, f"an RDMA listener on port {port}")


def tables_of(output):
    """cmtime's tables: for each its heading's words, and its rows as {label: numbers}."""
    tables = []
    for line in output.splitlines():
        if line.startswith("step "):
            tables.append((line.split(), {}))
        elif tables and (row := re.fullmatch(r"([a-z ]+?) *:?((?: +[\d.]+){4,})", line)):
            tables[-1][1][row[1]] = [float(number) for number in row[2].split()]
    return tables
