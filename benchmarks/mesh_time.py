"""How long a mesh of short flows takes, beside a script around perftest."""

import itertools
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import harness

HOSTS = range(1, 9)
SIZE = 4096
MESSAGES = 50
ROUNDS = 5
MESH = ("mesh", "--benchmark", "bandwidth", "--size", SIZE, "--iterations", MESSAGES, "--wait",
        "event", "--slow-factor", 1000000, "--timeout", "120s", "--quiet")

_ports = itertools.count(20000, 20)


def start_on(host: int, *command: object) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(["on-host", str(host), *map(str, command)], stdout=subprocess.DEVNULL)


def finish(processes: list["subprocess.Popen[bytes]"]) -> None:
    for process in processes:
        if process.wait() != 0:
            raise subprocess.CalledProcessError(process.returncode, process.args)


def wait_for_listener(process: "subprocess.Popen[bytes]", port: int) -> None:
    tables = [Path(f"/proc/{process.pid}/net/{name}") for name in ("tcp", "tcp6")]
    while not any(f":{port:04X} " in table.read_text() for table in tables):
        assert process.poll() is None
        time.sleep(0.02)


def tournament() -> list[list[tuple[int, int]]]:
    """The rounds of --pattern pairs."""
    turning = len(HOSTS) - 1
    rounds = [[(turn + 1, turning + 1),
               *(((turn + step) % turning + 1, (turn - step) % turning + 1)
                 for step in range(1, turning // 2 + 1))] for turn in range(turning)]
    return rounds + [[(server, client) for client, server in pairs] for pairs in rounds]


def perftest_script() -> None:
    for pairs in tournament():
        port = next(_ports)
        options = ("-x", 1, "-F", "-p", port, "-s", SIZE, "-n", MESSAGES)
        servers = [start_on(server, "ib_write_bw", "-d", f"rxe{server - 1}", *options)
                   for _, server in pairs]
        for process in servers:
            wait_for_listener(process, port)
        finish(servers + [start_on(client, "ib_write_bw", "-d", f"rxe{client - 1}", *options,
                                   f"host{server}") for client, server in pairs])


def mesh_of_servers(program: str, stack: ExitStack) -> Callable[[], None]:
    port = next(_ports)
    for host in HOSTS:
        wait_for_listener(stack.enter_context(harness.background(
            "on-host", host, program, "serve", "--port", port, "--allow-mesh", "any")), port)
    hosts = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "hosts"
    hosts.write_text(f"host[1-{len(HOSTS)}]:{port}\n")
    return lambda: finish([start_on(1, program, *MESH, "--hosts", hosts)])


def timed(work: Callable[[], None]) -> Callable[[], float]:
    def seconds() -> float:
        began = time.monotonic()
        work()
        return time.monotonic() - began

    return seconds


def measure() -> dict[str, list[float]]:
    with ExitStack() as stack:
        samples = harness.interleave({"ours": timed(mesh_of_servers(str(harness.RDMASCOPE), stack)),
                                      "script": timed(perftest_script)}, ROUNDS)
    return samples


if __name__ == "__main__":
    samples = harness.in_guest(measure, kernel="7", hosts=len(HOSTS))
    medians = harness.medians(samples)
    print(harness.section(
        "A mesh of short flows",
        f"""`mesh --pattern pairs --benchmark bandwidth --size 4K --iterations {MESSAGES} --wait
        event` among {len(HOSTS)} lab hosts whose servers are running, on Linux 7 with Soft-RoCE:
        56 flows in 14 rounds, from the root's start to its exit. The script runs `ib_write_bw` for
        the same flows in the same rounds, without the cost of ssh. The two take turns in one
        guest, once to warm up and then {ROUNDS} times, and no flow is run again. The target is a
        fifteenth of the script's time.""",
        harness.table(["", "median s", "rdmascope over it", "range"], [
            ["rdmascope", medians["ours"], "", ""],
            ["the script around `ib_write_bw`", medians["script"],
             *harness.paired_ratio(samples["ours"], samples["script"], 3)]])))
