"""The instructions that rdmascope, a bare loop and perftest themselves spend on a message."""

import functools
from collections.abc import Callable

import harness
import perftest

MESSAGES = 1_600_000
DEPTH = 256
ROUNDS = 3
# The batch, and the signalling interval. perftest's own defaults come first.
SETTINGS = [(1, 100), (32, 32), (128, 128)]
OPERATIONS = ["write", "read", "send"]

Costs = dict[str, float]


def instant_device(op: str, *modes: str) -> dict[str, str]:
    return {
        "LD_PRELOAD": str(harness.BUILD / "librdmascope-test-device.so"), "TEST_DEVICE_MODES":
        " ".join(["instant-receives" if op == "send" else "instant",
                  *modes]), "TEST_DEVICE_LOG": "/dev/null"}


def device_for(op: str, post: str) -> dict[str, str]:
    """Both tools take ibv_wr_* on a device that says it is a ConnectX."""
    return instant_device(op, *["connectx"] * (post == "builder"))


def ours(op: str, post: str, batch: int, every: int) -> Costs:
    result = harness.rdmascope("bandwidth", "--op", op, "--size", 8, "--iterations", MESSAGES,
                               "--depth", DEPTH, "--batch", batch, "--signal-every", every,
                               "--inline", 0, env=device_for(op, post))["results"][0]
    assert result["parameters"]["post"] == post
    metrics = result["metrics"]
    return {
        "ours": metrics["client_cpu_ns"] / MESSAGES, "receiver":
        metrics["server_cpu_ns"] / MESSAGES, "our rate": 1e9 / metrics["messages_per_second"]}


def bare(op: str, batch: int, every: int) -> float:
    return float(harness.output(harness.BUILD / "bare-traffic", op, DEPTH, batch, every, MESSAGES,
                                env=instant_device(op)))


def all_three(directory: str, op: str, post: str, batch: int, every: int) -> Costs:
    if post == "builder":
        directory = "/usr/bin"
    rate = perftest.messages_per_second(f"{directory}/ib_{op}_bw", 8, "-n", MESSAGES, "-t", DEPTH,
                                        "-l", batch, "-Q", every, env=device_for(op, post))
    return ours(op, post, batch, every) | {
        "bare": bare(op, batch, every), "perftest": 1e9 / rate}


def median_costs(measure_once: Callable[[], Costs]) -> Costs:
    runs = [measure_once() for _ in range(ROUNDS)]
    return harness.medians({name: [run[name] for run in runs] for name in runs[0]})


def measure(directory: str) -> list[list[object]]:
    rows: list[list[object]] = []
    for op in OPERATIONS:
        for batch, every in SETTINGS:
            listed, built = (median_costs(
                functools.partial(all_three, directory, op, post, batch, every))
                             for post in ("list", "builder"))
            rows.append([
                op, batch, listed["ours"], listed["bare"],
                f"**{listed['ours'] / listed['bare']:.2f}**",
                f"**{listed['our rate'] / listed['perftest']:.2f}**", built["ours"],
                f"**{built['our rate'] / built['perftest']:.2f}**"])
    return rows


if __name__ == "__main__":
    print(
        harness.section(
            "The tool's own cost per message",
            f"""`benchmarks/traffic_cost.py`. The instructions for each of {MESSAGES:,} messages of
        8 B at depth {DEPTH}, in the guest whose clock counts instructions. The last of a batch is
        signalled, or every 100th of single requests. The test device completes each request as it
        is posted, and its own instructions are in every column. The bare loop
        (`benchmarks/bare_loops.h`) posts a ready-made list for each completion, and does nothing
        else. The ratios to perftest, run with `-N`, are of the two tools' rates, so for a SEND they
        hold the receiver, which shares the one CPU. Both tools use `ibv_wr_*` when the device says
        that it is a ConnectX, which crashes perftest 25.01 on Soft-RoCE, so that column is beside
        4.5. Medians of {ROUNDS} runs.""",
            harness.table([
                "op", "batch", "`ibv_post_send`", "bare loop", "ratio", "over 25.01",
                "`ibv_wr_*`", "over 4.5"],
                          harness.in_guest(measure, f"{harness.peer('perftest-25')}/bin",
                                           count_instructions=True))))
