"""Child processes with deadlines. None outlives the test that started it."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from .outcome import Outcome, parse_document
from .paths import IN_GUEST

DEADLINE_SECONDS = 60

# The adapter model that commands run on, while a test has one.
model = None
_started = []
_directories = []


def before_start(command):
    """Sees the words of each Process. A fixture may replace it."""


def wait_until(condition, what, seconds=30):
    """Polls until `condition()` is true, and returns its value. `what` may be a function."""
    deadline = time.monotonic() + seconds
    pause = 0.05 if IN_GUEST else 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {seconds} s for {what() if callable(what) else what}")
        time.sleep(pause)
    return value


def scratch_directory():
    """A directory that any user may write, removed after the test."""
    directory = Path(tempfile.mkdtemp(prefix="rdmascope-test-"))
    directory.chmod(0o777)
    _directories.append(directory)
    return directory


def session_members(session):
    """The ids of the live processes in a session."""
    members = []
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        try:
            if os.getsid(pid) == session and not _has_ended(pid):
                members.append(pid)
        except (ProcessLookupError, FileNotFoundError):
            pass  # It has just ended.
    return members


def _has_ended(pid):
    # A zombie turns to X while it is being reaped.
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "ZX"


class Process:
    """Any command, in the background and in a session of its own.

    host:    the lab host to run on, from 1
    user:    run as an ordinary user
    ulimits: arguments of the shell's ulimit, such as ["-l 64", "-S -n 64"]
    prefix:  a wrapper, such as ["unshare", "-n"]
    env:     more variables, which the command sees and the wrappers do not
    json:    the file in which it leaves a JSON document, or "-" for its standard output
    """

    def __init__(self, *command, host=None, user=False, ulimits=(), prefix=(), env=None,
                 json=None, cwd=None):
        wrappers = ["on-host", host] if host else []
        wrappers += prefix
        if ulimits:
            settings = "".join(f"ulimit {limit} && " for limit in ulimits)
            wrappers += ["sh", "-c", settings + 'exec "$@"', "sh"]
        if user:
            wrappers += ["as-user"]
        if model:
            model.update()
            env = dict(env or {})
            libraries = env.get("LD_PRELOAD"), model.environment["LD_PRELOAD"]
            env |= model.environment | {"LD_PRELOAD": ":".join(filter(None, libraries))}
        if env:
            wrappers += ["env", *(f"{name}={value}" for name, value in env.items())]
        self.command = [str(word) for word in (*wrappers, *command)]
        before_start(self.command)
        self._json = json

        self._directory = scratch_directory()
        self._fault_time = None
        with open(self._directory / "stdout", "w") as stdout, \
                open(self._directory / "stderr", "w") as stderr:
            self._child = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=stdout,
                                           stderr=stderr, cwd=cwd, start_new_session=True)
        self._start_time = time.monotonic()
        self.pid = self._child.pid
        _started.append(self)

    @property
    def stdout(self):
        return (self._directory / "stdout").read_text(errors="replace")

    @property
    def stderr(self):
        return (self._directory / "stderr").read_text(errors="replace")

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def running(self):
        return self._child.poll() is None

    def children(self):
        """The ids of its descendants, such as a server's sessions."""
        return [pid for pid in session_members(self.pid) if pid != self.pid]

    def wait_for_output(self, text, seconds=30):
        wait_until(lambda: text in self.output, lambda: f"{text!r} in:\n{self.output}", seconds)

    def mark_fault(self):
        """Says that a fault has just been planted: assert_fails_well counts from now."""
        self._fault_time = time.monotonic()

    def signal(self, number, descendants=False):
        self.mark_fault()
        for pid in (self.pid, *(self.children() if descendants else ())):
            _signal_if_there(pid, number)

    def wait(self, deadline=DEADLINE_SECONDS):
        """Its Outcome. The test fails if it still runs after `deadline` seconds."""
        try:
            self._child.wait(deadline)
        except subprocess.TimeoutExpired:
            self.kill()
            pytest.fail(f"{' '.join(self.command)} hung for {deadline} s:\n{self.output[-4000:]}")
        now = time.monotonic()
        since_fault = None if self._fault_time is None else now - self._fault_time
        return Outcome(self.command, self._child.returncode, self.stdout, self.stderr,
                       now - self._start_time, since_fault, self.pid, self._document())

    def kill(self):
        """Ends it and all its descendants."""
        for pid in session_members(self.pid):
            _signal_if_there(pid, signal.SIGKILL)
        self._child.wait(DEADLINE_SECONDS)

    def _document(self):
        if self._json == "-":
            return parse_document(self.stdout) if self.stdout else None
        if self._json and Path(self._json).is_file():
            return parse_document(Path(self._json).read_text())
        return None


def _signal_if_there(pid, number):
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        pass


def run_command(*command, deadline=DEADLINE_SECONDS, **options):
    """Runs any command to its end, whatever its status. Takes the options of Process."""
    return Process(*command, **options).wait(deadline)


def shell(script, **options):
    """Runs a shell script that must succeed, and returns its standard output."""
    return run_command("sh", "-ec", script, **options).expect(0).stdout


def clean_up():
    while _started:
        _started.pop().kill()
    while _directories:
        shutil.rmtree(_directories.pop(), ignore_errors=True)
