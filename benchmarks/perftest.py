"""Runs Debian's perftest in the guest, for the scripts that measure traffic beside it."""

import itertools
from collections.abc import Mapping

import harness

_ports = itertools.count(18600)


def row(program: object, *options: object, env: Mapping[str, str] | None = None) -> list[float]:
    """The numbers in the client's one row of results. A bare name is Debian 12's program."""
    port = next(_ports)
    command = [program, "-d", "rxe0", "-x", 1, "-F", "-p", port, *options]
    with harness.background(*command, env=env):
        harness.wait_for_listener(port)
        lines = harness.output(*command, harness.ADDRESS, env=env).splitlines()
    heading = next(index for index, line in enumerate(lines) if "#bytes" in line)
    return [float(word) for word in lines[heading + 1].split()]


def messages_per_second(program: str, size: int, *options: object,
                        env: Mapping[str, str] | None = None) -> float:
    """-N leaves out the peak, for which perftest would read the clock at every request."""
    millions = row(program, "-s", size, "-N", *options, env=env)[4]
    return millions * 1e6
