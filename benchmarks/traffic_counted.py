"""The comparison of traffic_soft_roce.py, without the host's noise."""

import harness
from traffic_soft_roce import measure, table

ROUNDS = 3

if __name__ == "__main__":
    print(harness.section(
        "Traffic on Soft-RoCE, with counted instructions",
        f"""The same, from {ROUNDS} pairs of runs. On the one CPU both tools wait for events in a
        SEND, and a ping-pong of WRITEs, which can only spin, is left out. A SEND's round trip is
        shorter in ours for a reason: perftest reads an event and arms its CQ again for every
        completion, four system calls a round trip on each end, where we poll before we sleep.""",
        table(harness.in_guest(measure, ROUNDS, True, count_instructions=True))))
