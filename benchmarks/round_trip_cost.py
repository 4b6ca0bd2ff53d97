"""The instructions of the tool itself that a round trip holds."""

import re
import tempfile
import time
from contextlib import ExitStack

import harness
import perftest
from traffic_cost import instant_device

MESSAGES = 1000


def our_sample(env: dict[str, str]) -> float:
    result = harness.rdmascope("latency", "--op", "read", "--size", 8, "--inline", 0,
                               "--iterations", MESSAGES, env=env)["results"][0]
    return float(result["steps"][0]["p50_ns"])


def their_sample(directory: str, env: dict[str, str]) -> float:
    """-C gives cycles, each of which is an instruction here."""
    return perftest.row(f"{directory}/ib_read_lat", "-s", 8, "-n", MESSAGES, "-C", env=env)[4]


def bare(what: str) -> list[object]:
    return [harness.BUILD / "bare-traffic", what, 16, 1, 1, MESSAGES]


def answer_time(*commands: list[object]) -> float:
    """Each receive completes at once, so a server need never end. The quicker end counts."""
    with tempfile.NamedTemporaryFile("r") as log, ExitStack() as running:
        env = instant_device("send", "time-answers") | {"TEST_DEVICE_LOG": log.name}
        for command in commands:
            running.enter_context(harness.background(*command, env=env))
            time.sleep(1)
        answers = re.findall(r" answer (\d+)", log.read())
    return min(map(float, answers))


def measure(directory: str) -> list[list[object]]:
    env = instant_device("read")
    send_lat: list[object] = [f"{directory}/ib_send_lat", "-d", "rxe0", "-x", 1, "-F", "-s", 8]
    figures = {
        "the client's sample of a READ": (our_sample(env), their_sample(directory, env),
                                          float(harness.output(*bare("ping"), env=env))),
        "the server's answer to a SEND": (
            answer_time([harness.RDMASCOPE, "latency", "--inline", 0, "--iterations", MESSAGES]),
            answer_time(send_lat, [*send_lat, harness.ADDRESS]), answer_time(bare("answer")))}
    return [[
        name,
        round(own),
        round(theirs), f"**{own / theirs:.2f}**",
        round(floor), f"**{(own - floor) / (theirs - floor):.2f}**"]
            for name, (own, theirs, floor) in figures.items()]


if __name__ == "__main__":
    print(
        harness.section(
            "The tool's own cost in a round trip",
            """`benchmarks/round_trip_cost.py`, with counted instructions, over the device that
        takes no time. The first row is the median that each tool reports. The second runs from a
        poll that finds a message to the post of its answer, and is timed by the device. The bare
        loop makes only the calls, so it is mostly the device's own instructions, which are in every
        column. Our sample holds one reading of the clock more than the other two, which ends the
        step `post`.""",
            harness.table([
                "", "rdmascope", "perftest 25.01", "ratio", "bare loop", "ratio above the bare loop"
            ],
                          harness.in_guest(measure, f"{harness.peer('perftest-25')}/bin",
                                           count_instructions=True))))
