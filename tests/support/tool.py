"""Running rdmascope. Every function takes the options of process.Process."""

import itertools
import random
import signal
import socket
from collections import deque
from pathlib import Path

import pytest

from . import adapters
from .paths import IN_GUEST, RDMASCOPE
from .process import DEADLINE_SECONDS, Process, scratch_directory, wait_until

WRITES_JSON = {"connect", "resource", "latency", "bandwidth", "check", "startup", "mesh", "run",
               "registration",
               "devices", "doctor", "compare"}
TCP_LISTEN = "0A"

# Nothing else listens in the guest, and the kernel never hands out ports this low.
_guest_ports = itertools.count(20000, 20)
# A mesh takes the 16 ports that start at the one that it is given.
_HOST_PORTS = range(20000, 32000, 16)
_claims = deque()


def start(*arguments, json=True, **options):
    """Starts rdmascope, adding `--json FILE` if the command has it, unless json is False."""
    words = [str(argument) for argument in arguments]
    # A busy host makes some flows slow, which must fail only a test that gives its own factor.
    if words[:1] == ["mesh"] and "--slow-factor" not in words:
        words[1:1] = ["--slow-factor", "1000"]
    destination = None
    if json and "--json" in words[:-1]:
        destination = words[words.index("--json") + 1]
    elif json and words and words[0] in WRITES_JSON and "--json" not in words:
        destination = scratch_directory() / "result.json"
        words += ["--json", destination]
    return Process(RDMASCOPE, *words, json=destination, **options)


def run(*arguments, deadline=DEADLINE_SECONDS, **options):
    """Runs rdmascope to its end and returns the Outcome, whatever its status."""
    return start(*arguments, **options).wait(deadline)


def run_ok(*arguments, **options):
    """Like run, and it must exit with 0, or have missed only its rate on a busy host."""
    return run(*arguments, **options).expect_success()


def free_port():
    if IN_GUEST:
        return next(_guest_ports)
    for port in random.SystemRandom().sample(_HOST_PORTS, 100):
        if _claim(port):
            return port
    pytest.fail(f"found no free port in {_HOST_PORTS}")


def _claim(port):
    """Keeps tests that run beside this one off the port, which stays unbound for a while yet."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0rdmascope-test-port-{port}")
        with socket.socket() as probe:
            probe.bind(("", port))
    except OSError:
        claim.close()
        return False
    _claims.append(claim)
    if len(_claims) > 40:  # More than any one test takes.
        _claims.popleft().close()
    return True


def wait_for_listener(process, port):
    """Waits until `port` listens in the process's namespace, without connecting to it."""
    def listens():
        if not process.running:
            pytest.fail(f"ended before it listened: {process.wait()}")
        try:
            rows = [row.split() for table in Path(f"/proc/{process.pid}/net").glob("tcp*")
                    for row in table.read_text().splitlines()]
        except OSError:
            return False
        return any(row[1].endswith(f":{port:04X}") and row[3] == TCP_LISTEN for row in rows)

    wait_until(listens, f"a listener on port {port}")


class Server(Process):
    """`rdmascope serve` on a free port, ready for clients. Give them its `peer` or `peer6`."""

    def __init__(self, *arguments, port=None, host=None, **options):
        self.port = port or free_port()
        has_hosts = IN_GUEST or adapters.current()
        self.address = f"192.0.2.{host or 1}" if has_hosts else "127.0.0.1"
        self.address6 = f"2001:db8::{host or 1}" if has_hosts else "::1"
        self.peer = f"{self.address}:{self.port}"
        self.peer6 = f"[{self.address6}]:{self.port}"
        super().__init__(RDMASCOPE, "serve", "--port", self.port, *arguments, host=host, **options)
        wait_for_listener(self, self.port)

    def wait_for_session(self):
        """Waits until it serves a client, and returns the id of that session's process."""
        return wait_until(self.children, "the server to start a session")[0]

    def assert_serves(self, **options):
        run_ok("connect", self.peer, "--transport", "tcp", "--connections", 1, **options)

    def stop(self):
        """Ends it as an operator would, and returns its Outcome."""
        self.signal(signal.SIGTERM)
        return self.wait()
