"""One command in one guest. The two sides talk through files in a shared control directory."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from . import CHECKOUT, LAB, LabError, cache, qemu, tools

TIMED_OUT = 124
MOST_BOOTS = 3
BOOT_SECONDS = 300
STOP_GRACE_SECONDS = 5
POWER_OFF_GRACE_SECONDS = 30
PASSED_VARIABLES = ("CI", "NO_COLOR", "COLUMNS", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")


@dataclass(frozen=True)
class Job:
    command: list[str]
    build: Path
    shares: list[Path]
    hosts: int
    timeout: float
    iwarp_module: Path | None  # with it, the guest has Soft-iWARP in place of Soft-RoCE


class _BootFailed(LabError):
    """The guest died or hung before the command started, so booting again repeats nothing."""


def run(machine: qemu.Machine, job: Job) -> int:
    """Runs the job, copying its output to ours as it comes, and returns its exit status."""
    for boot in range(1, MOST_BOOTS):
        try:
            return _boot_and_run(machine, job)
        except _BootFailed as failure:
            tools.say(str(failure))
            tools.say(f"booting again ({boot + 1} of at most {MOST_BOOTS})")
    return _boot_and_run(machine, job)


def _boot_and_run(machine: qemu.Machine, job: Job) -> int:
    shares = _outermost([CHECKOUT, Path.cwd(), *job.shares])
    with tempfile.TemporaryDirectory(prefix="rdmascope-lab-") as directory:
        control = Path(directory)
        (control / "shares").write_text("".join(f"{share}\n" for share in shares))
        (control / "job").write_text(_describe(machine, job))
        (control / "boot").write_bytes((LAB / "guest/boot").read_bytes())
        with open(control / "qemu-log", "wb") as log:
            for name in ("stdout", "stderr"):
                (control / name).touch()
            guest = qemu.start(machine, control, shares, log)
        try:
            return _Supervisor(guest, control).wait(job.timeout)
        finally:
            guest.kill()
            guest.wait()


def _outermost(paths: list[Path]) -> list[Path]:
    """Drops what lies inside another share, and /, which would cover the guest's own mounts."""
    unique = {path.resolve() for path in paths} - {Path("/")}
    return sorted(path for path in unique if unique.isdisjoint(path.parents))


def _describe(machine: qemu.Machine, job: Job) -> str:
    """The shell fragment that guest/boot reads."""
    variables = {name: value for name, value in os.environ.items()
                 if name in PASSED_VARIABLES or name.startswith("RDMASCOPE_")}
    variables |= {
        "PATH": f"{job.build}:{LAB}/guest/bin:{tools.SYSTEM_PATH}",
        "HOME": "/root",
        "LANG": "C.UTF-8",
        "RDMASCOPE_BUILD": str(job.build),
        "RDMASCOPE_LAB_CACHE": str(cache.directory()),
        "RDMASCOPE_LAB_HOSTS": str(job.hosts),
        "RDMASCOPE_LAB_FABRIC": "iwarp" if job.iwarp_module else "roce",
    }
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    lines += [f"checkout={shlex.quote(str(CHECKOUT))}",
              f"modules={shlex.quote(str(machine.kernel.modules))}",
              f"iwarp_module={shlex.quote(str(job.iwarp_module or ''))}",
              f"directory={shlex.quote(os.getcwd())}",
              f"counted={int(machine.clock is qemu.Clock.COUNTED)}",
              f"set -- {shlex.join(job.command)}"]
    return "\n".join(lines) + "\n"


class _Supervisor:
    """Relays a guest's output until it ends, and ends it on a signal or at the deadline."""

    def __init__(self, guest: "subprocess.Popen[bytes]", control: Path) -> None:
        self._guest = guest
        self._control = control
        self._streams = [(open(control / "stdout", "rb"), sys.stdout.buffer),
                         (open(control / "stderr", "rb"), sys.stderr.buffer)]
        self._signal = 0
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._note_signal)

    def wait(self, timeout: float) -> int:
        began = time.monotonic()
        status = self._control / "status"
        started = self._control / "started"
        while self._relay() and not status.exists():
            if self._signal:
                self._stop()
                return 128 + self._signal
            elapsed = time.monotonic() - began
            if elapsed > timeout:
                self._stop()
                tools.say(f"stopped the guest after {timeout:g} s; --timeout allows more")
                return TIMED_OUT
            if elapsed > BOOT_SECONDS and not started.exists():
                self._guest.kill()
        self._relay_for(POWER_OFF_GRACE_SECONDS)
        if status.exists():
            return int(status.read_text())
        if started.exists():
            raise LabError(f"the guest ended before the command did:\n{self._end_of_logs()}")
        # A panic ends QEMU with 0, and a crash with a signal. A refusal would only come again.
        if self._guest.wait() > 0:
            raise LabError(f"QEMU could not start the guest:\n{self._end_of_logs()}")
        raise _BootFailed(f"the guest died or hung while booting:\n{self._end_of_logs()}")

    def _note_signal(self, number: int, _frame: FrameType | None) -> None:
        self._signal = number

    def _relay(self) -> bool:
        """Copies what is new, and says whether the guest still runs."""
        time.sleep(0.05)
        running = self._guest.poll() is None
        for source, sink in self._streams:
            sink.write(source.read())
            sink.flush()
        return running

    def _relay_for(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._relay() and time.monotonic() < deadline:
            pass

    def _stop(self) -> None:
        """Lets a command that has started write its results before the guest goes."""
        if (self._control / "listening").exists() and self._guest.stdin:
            self._guest.stdin.write(b"stop\n")
            self._relay_for(STOP_GRACE_SECONDS)

    def _end_of_logs(self) -> str:
        logs = [self._control / "qemu-log", self._control / "console"]
        text = "".join(log.read_text(errors="replace") for log in logs if log.exists())
        return "\n".join(text.splitlines()[-60:])
