"""The instructions that perftest's stand-in and perftest itself spend on a message."""

import functools

import harness
import perftest
from traffic_cost import bare, instant_device

ROUNDS = 3
# The first and the third have perftest's default of finding the peak.
FLAGS = ["-s 8 -n 20000", "-s 8 -n 1000000", "-s 65536 -n 5000", "-s 65536 -n 1000000"]
OPERATIONS = ["write", "read", "send", "atomic"]


def releases() -> dict[str, str]:
    """The directory of each one's programs. Call it on the host."""
    return {"ours": str(harness.BUILD / "libexec"), "4.5": "/usr/bin",
            "25.01": f"{harness.peer('perftest-25')}/bin"}


def cases() -> list[tuple[str, str]]:
    return [(op, flags) for op in OPERATIONS for flags in FLAGS
            if op != "atomic" or flags.startswith("-s 8 ")]


def cost(directory: str, op: str, flags: str) -> float:
    return 1e3 / perftest.row(f"{directory}/ib_{op}_bw", *flags.split(), env=instant_device(op))[4]


def measure(directories: dict[str, str]) -> dict[str, list[float]]:
    return harness.interleave(
        {f"{name} {op} {flags}": functools.partial(cost, directory, op, flags)
         for op, flags in cases() for name, directory in directories.items()}
        | {f"bare {every}": functools.partial(bare, "write", 1, every) for every in (1, 100)},
        ROUNDS, warm_up=0)


if __name__ == "__main__":
    COSTS = harness.medians(harness.in_guest(measure, releases(), count_instructions=True))
    ROWS: list[list[object]] = []
    for OP, ITS_FLAGS in cases():
        OWN, OLD, NEW = (COSTS[f"{name} {OP} {ITS_FLAGS}"] for name in releases())
        FLOOR = COSTS["bare 1" if "65536" in ITS_FLAGS else "bare 100"]
        ABOVE = f"**{(OWN - FLOOR) / (min(OLD, NEW) - FLOOR):.2f}**"
        ROWS.append([
            f"`ib_{OP}_bw {ITS_FLAGS}`", OWN, OLD, f"**{OWN / OLD:.2f}**", NEW,
            f"**{OWN / NEW:.2f}**", *(["", ""] if OP == "send" else [f"{FLOOR:.2f}", ABOVE])])
    print(harness.section(
        "The stand-in for perftest: its own cost",
        f"""`benchmarks/stand_in_cost.py`. The instructions for each message, from each program's
        own `MsgRate`, with the same flags and one request a post. The method is that of the tool's
        own cost above, so the test device's instructions are in every column. Up to 20,000 messages
        each post is timed for the peak, and at 65,536 B every request is signalled, so that the
        device's share is far larger. The last column takes the bare loop's cost off ours and off
        the cheaper perftest's. Medians of {ROUNDS} interleaved runs.""",
        harness.table(["", "stand-in", "perftest 4.5", "ratio", "perftest 25.01", "ratio",
                       "bare loop", "ratio above it"], ROWS)))
