"""Many sessions against one server, a third of them killed."""

import glob
import os
import signal
from pathlib import Path

from .failure import rdma_objects
from .paths import IN_GUEST
from .process import wait_until
from .tool import Server, run_ok, start

SETTLING_SESSIONS = 3
# One page for every fourth session would show. The allocator's own steps do not.
MEMORY_SLACK_KIB = 128
ASAN_HOLDS_NOTHING_BACK = ("quarantine_size_mb=0:thread_local_quarantine_size_kb=0:"
                           "detect_stack_use_after_return=0")


def _footprint(server):
    wait_until(lambda: not server.children(), "the sessions to end")
    if IN_GUEST:
        wait_until(lambda: not rdma_objects(), lambda: f"the end of {rdma_objects()}")
    process = Path(f"/proc/{server.pid}")
    wait_until(lambda: not any(path.read_text() for path in process.glob("task/*/children")),
               "the sessions to be reaped")
    status = dict(line.split(":") for line in (process / "status").read_text().splitlines())
    return int(status["RssAnon"].split()[0]), len(os.listdir(process / "fd")), status["Threads"]


def _is_under_way(session):
    if IN_GUEST:
        return rdma_objects().get("qp", 0) > 0
    # A TCP run waits on an epoll set.
    try:
        return any("eventpoll" in os.readlink(link) for link in glob.glob(f"/proc/{session}/fd/*"))
    except FileNotFoundError:
        return False


def _kill_one(server, long_run, kills_client):
    wait_until(lambda: not server.children(), "the sessions to end")
    client = start(long_run[0], server.peer, *long_run[1:], json=False)
    session = server.wait_for_session()
    wait_until(lambda: _is_under_way(session), "the run to begin")
    os.kill(client.pid if kills_client else session, signal.SIGKILL)
    assert client.wait().returncode == (-signal.SIGKILL if kills_client else 1)


def assert_stays_flat(sessions, short_run, long_run):
    """Each run is a command and its options. Clients and sessions are killed in turn."""
    # Few enough seats that one which is never given back would show.
    server = Server("--max-sessions", 4, env={"ASAN_OPTIONS": ASAN_HOLDS_NOTHING_BACK})
    before = None
    for number in range(SETTLING_SESSIONS + sessions):
        if number == SETTLING_SESSIONS:
            before = _footprint(server)
        if number % 3 == 2:
            _kill_one(server, long_run, kills_client=number % 2 == 0)
        else:
            run_ok(short_run[0], server.peer, *short_run[1:], json=False)
    after = _footprint(server)
    print(f"KiB, descriptors and threads: {before} before, {after} after")
    assert after[0] - before[0] <= MEMORY_SLACK_KIB
    assert after[1:] == before[1:]
