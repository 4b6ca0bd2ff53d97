"""Drives the test device (docs/test-device.md) and reads what it recorded.

    device = Device(fail("ibv_create_qp", nth=3, role="server"), modes=["strict"])
    outcome = run("connect", env=device.env)
    device.assert_fired()
    device.assert_clean()
"""

import errno
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from .paths import TEST_TOOLS
from .process import scratch_directory

LIBRARY = TEST_TOOLS / "librdmascope-test-device.so"

CM_EVENTS = {
    "ADDR_ERROR": 1, "ROUTE_ERROR": 3, "CONNECT_ERROR": 6, "UNREACHABLE": 7, "REJECTED": 8,
    "DISCONNECTED": 10, "DEVICE_REMOVAL": 11, "ADDR_CHANGE": 14, "TIMEWAIT_EXIT": 15,
}


def fault(call: str, action: str, nth: int = 1, onwards: bool = False, role: str = "") -> str:
    """Strikes the `nth` call of each process, and with `onwards` every later one too."""
    return f"{role + '/' if role else ''}{call}#{nth}{'+' if onwards else ''}={action}"


def fail(call: str, nth: int = 1, error: int = errno.ENOMEM, onwards: bool = False,
         role: str = "") -> str:
    return fault(call, f"fail:{error}", nth, onwards, role)


def delay(call: str, seconds: float, nth: int = 1, onwards: bool = False, role: str = "") -> str:
    return fault(call, f"delay:{round(seconds * 1e9)}", nth, onwards, role)


def spin(call: str, seconds: float, nth: int = 1, role: str = "") -> str:
    """A delay that keeps the CPU busy."""
    return fault(call, f"spin:{round(seconds * 1e9)}", nth, role=role)


def send_signal(call: str, number: int, nth: int = 1, role: str = "") -> str:
    """The process signals itself just before the call."""
    return fault(call, f"signal:{int(number)}", nth, role=role)


def swallow(call: str, nth: int = 1, onwards: bool = True, role: str = "") -> str:
    """The call reports success and does nothing; a completion is never delivered."""
    return fault(call, "swallow", nth, onwards, role)


def reject(nth: int = 1, onwards: bool = False) -> str:
    """The server's rdma_accept rejects the request, and reports success."""
    return fault("rdma_accept", "reject", nth, onwards)


def inject_event(event: str, nth: int = 1, role: str = "") -> str:
    """Before the `nth` real event, the channel's oldest id gets this one."""
    return fault("rdma_get_cm_event", f"inject:{CM_EVENTS[event]}", nth, role=role)


def replace_event(event: str, nth: int = 1, role: str = "") -> str:
    """The `nth` event arrives as this one, with status -ETIMEDOUT."""
    return fault("rdma_get_cm_event", f"replace:{CM_EVENTS[event]}", nth, role=role)


def flip(nth: int, offset: int, role: str = "") -> str:
    """Inverts one byte of the `nth` work request that has a payload."""
    return fault("message", f"flip:{offset}", nth, role=role)


def fail_completion(status: int, nth: int = 1, queue: str = "send", role: str = "") -> str:
    """Gives the `nth` "send" or "recv" completion this ibv_wc_status, and flushes its QP."""
    return fault(f"{queue}_completion", f"status:{status}", nth, role=role)


class Record(NamedTuple):
    role: str
    pid: int
    kind: str
    text: str


class Device:
    """The settings for one run, and its log."""

    def __init__(self, *faults: str, modes: Iterable[str] = (), **limits: object) -> None:
        """`limits` are the other variables: max_inline=32 sets TEST_DEVICE_MAX_INLINE."""
        assert LIBRARY.exists(), f"build the target rdmascope-test-device: no {LIBRARY}"
        self.log = scratch_directory() / "device.log"
        self.log.touch()
        self.log.chmod(0o666)  # The run may be another user's.
        self.faults = faults
        self.env = {
            "LD_PRELOAD": str(LIBRARY),
            "TEST_DEVICE_LOG": str(self.log),
            "TEST_DEVICE_FAULTS": " ".join(faults),
            "TEST_DEVICE_MODES": " ".join(modes),
            **{f"TEST_DEVICE_{key.upper()}": str(value) for key, value in limits.items()},
        }

    def records(self, kind: str) -> list[Record]:
        lines = (line.split(" ", 3) for line in self.log.read_text().splitlines())
        return [Record(role, int(pid), kind, text) for role, pid, its, text in lines if its == kind]

    def violations(self) -> list[str]:
        return [f"{record.role}: {record.text}" for record in self.records("violation")]

    def leaks(self) -> list[str]:
        """What a process left to the kernel when it closed a context or exited."""
        return [f"{record.role}: {record.text}" for record in self.records("leak")]

    def calls(self, role: str = "client") -> Counter[str]:
        """How often each call that can fail was made. Needs the mode "trace"."""
        return Counter(record.text for record in self.records("call") if record.role == role)

    def assert_fired(self) -> None:
        silent = set(self.faults) - {record.text for record in self.records("fired")}
        assert self.faults and not silent, f"faults that never fired: {sorted(silent)}"

    def assert_clean(self) -> None:
        problems = self.violations() + [f"leak in the {leak}" for leak in self.leaks()]
        assert not problems, "\n".join(problems)
