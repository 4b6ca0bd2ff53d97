"""The instructions that rdmascope and perftest themselves spend on a message."""

import functools
import sys

import harness
import perftest

MESSAGES = 1_600_000
DEPTH = 128
# The batch, and the signalling interval. perftest's own defaults come first.
SETTINGS = [(1, 100), (32, 32)]
OPERATIONS = ["write", "send", "read"]
BATCHES = [1, 4, 16, 32, 64, 128]


def instant_device(op: str) -> dict[str, str]:
    return {"LD_PRELOAD": str(harness.BUILD / "librdmascope-test-device.so"),
            "TEST_DEVICE_MODES": "instant-receives" if op == "send" else "instant",
            "TEST_DEVICE_LOG": "/dev/null"}


def ours(op: str, *options: object) -> float:
    result = harness.rdmascope("bandwidth", "--op", op, "--size", 8, "--iterations", MESSAGES,
                               *options, env=instant_device(op))["results"][0]
    return 1e9 / float(result["metrics"]["messages_per_second"])


def measure(rounds: int) -> dict[str, list[float]]:
    contenders = {}
    for op in OPERATIONS:
        for batch, every in SETTINGS:
            contenders[f"{op} {batch} ours"] = functools.partial(
                ours, op, "--depth", DEPTH, "--batch", batch, "--signal-every", every,
                "--inline", 0)
            contenders[f"{op} {batch} perftest"] = functools.partial(theirs, op, batch, every)
        contenders[f"{op} default"] = functools.partial(ours, op)
    for batch in BATCHES:
        contenders[f"batch {batch}"] = functools.partial(
            ours, "write", "--depth", DEPTH, "--batch", batch)
    return harness.interleave(contenders, rounds, warm_up=0)


def theirs(op: str, batch: int, every: int) -> float:
    return 1e9 / perftest.messages_per_second(
        f"ib_{op}_bw", 8, "-n", MESSAGES, "-t", DEPTH, "-l", batch, "-Q", every,
        env=instant_device(op))


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else 3
    cost = harness.medians(harness.in_guest(measure, rounds, count_instructions=True))
    rows: list[list[object]] = []
    for op in OPERATIONS:
        for batch, every in SETTINGS:
            own, peer = cost[f"{op} {batch} ours"], cost[f"{op} {batch} perftest"]
            rows.append([op, batch, every, own, peer, own / peer])
        rows.append([op, "default", "default", cost[f"{op} default"], "", ""])
    print(harness.section(
        "The tool's own cost per message",
        f"""`benchmarks/traffic_cost.py`. The instructions for each of {MESSAGES:,}
        messages of 8 B at depth {DEPTH}, in the guest whose clock counts instructions. The test
        device completes each request as it is posted, and its own instructions are in both columns.
        A SEND's receiver shares the one CPU, so those rows hold its instructions too.
        Medians of {rounds} interleaved runs, beside perftest 4.5 with `-N`.""",
        harness.table(["op", "batch", "signal every", "rdmascope", "perftest", "ratio"], rows),
        harness.table(["WRITE, by batch", *map(str, BATCHES)],
                      [["instructions", *(cost[f"batch {batch}"] for batch in BATCHES)]])))


if __name__ == "__main__":
    main()
