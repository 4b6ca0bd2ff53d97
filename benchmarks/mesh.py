"""What coordinating a mesh costs its root, as the members grow. Runs on the host, over TCP."""

import json
import multiprocessing
import os
import resource
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import partial

import harness
import simulated_members

FLOWS = ("--transport", "tcp", "--connections", 10)
MESH = (harness.RDMASCOPE, "mesh", *FLOWS, "--pattern", "ring", "--timeout", "120s",
        "--slow-factor", 1000000, "--quiet")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def lead(members: int, *arguments: object) -> list[float]:
    """The seconds, CPU seconds and peak MiB of a root, whose every flow must work."""
    with tempfile.TemporaryDirectory() as directory:
        began = time.monotonic()
        subprocess.run([str(word) for word in (
            "/usr/bin/time", "-o", f"{directory}/cost", "-f", "%U %S %M", *MESH, *arguments,
            "--json", f"{directory}/result.json")], check=True, timeout=600)
        seconds = time.monotonic() - began
        with open(f"{directory}/result.json") as result, open(f"{directory}/cost") as cost:
            assert json.load(result)["results"][0]["metrics"]["completed"] == 10 * members
            user, system, peak_kib = map(float, cost.read().split())
    return [seconds, user + system, peak_kib / 1024]


def real_ranks(ranks: int) -> list[object]:
    job = ("--root", f"127.0.0.1:{free_port()}", "--ranks", ranks)
    with ExitStack() as stack:
        for rank in range(1, ranks):
            stack.enter_context(harness.background(*MESH, *job, "--rank", rank))
        cost = lead(ranks, *job, "--rank", 0)
    return [f"{ranks:,} real ranks", *cost]


def simulated_servers(servers: int) -> list[object]:
    port = free_port()
    with harness.background(harness.RDMASCOPE, "serve", "--bind", "127.0.0.1", "--port", port,
                            "--allow-mesh", "127.0.0.1", "--open"):
        harness.wait_for_listener(port)
        answers = simulated_members.record(port, "connect", {"transport": "tcp", "connections": 10})
    listener = simulated_members.listen()
    members = multiprocessing.Process(target=simulated_members.serve,
                                      args=(listener, partial(simulated_members.Member, answers)))
    members.start()
    try:
        return [f"{servers:,} simulated servers",
                *lead(servers, "--hosts", f"127.0.[1-{servers // 100}].[1-100]",
                      "--port", listener.getsockname()[1], "--open")]
    finally:
        members.kill()


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    rows = [real_ranks(256), real_ranks(2048), simulated_servers(1000), simulated_servers(10_000)]
    print(harness.section(
        "The root of a mesh",
        f"""One round of `mesh --pattern ring --transport tcp --connections 10`, with every member
        on one host of {os.cpu_count()} CPUs. The figures are for the root's whole life, from
        finding its members to writing the result. A simulated server has a TCP connection of its
        own, and replays the answers of a real one. The targets at 10,000
        are 5 s of CPU time and 150 MiB.""",
        harness.table(["members", "seconds", "root's CPU s", "root's peak MiB"], rows)))
