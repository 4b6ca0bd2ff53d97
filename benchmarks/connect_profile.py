"""Where the time of a connection without QPs goes, by `connect --profile`."""

from collections import Counter

import harness

CONNECTIONS = 10_000
SET_UP = ("create_id", "bind_addr", "resolve_", "init_qp", "rtr_qp", "rts_qp", "cm_connect",
          "establish")


def measure() -> list[list[object]]:
    result = harness.rdmascope("connect", "--connections", CONNECTIONS, "--qp", "none",
                               "--profile", "/dev/null")["results"][0]
    profile = result["details"]["profile"]
    samples: Counter[str] = Counter()
    for line in profile["stacks"]:
        stack, _, count = line.rpartition(" ")
        if stack.startswith(SET_UP):
            samples["the kernel" if stack.endswith(("_[k]", "]")) else
                    "rdmascope" if stack.endswith(";rdmascope") else "the libraries"] += int(count)
    each = {name: count * profile["period_ns"] / CONNECTIONS / 1000
            for name, count in samples.most_common()}
    rest = result["elapsed_ns"] / CONNECTIONS / 1000 - sum(each.values())
    return [*([f"the client, in {name}", time] for name, time in each.items()),
            ["the server, the kernel's workers, and the client between its steps", rest]]


if __name__ == "__main__":
    print(harness.section(
        "Where a connection's time goes",
        f"""`benchmarks/connect_profile.py`. {CONNECTIONS:,} connections without QPs, on 6.12 with
        counted instructions, under `--profile`, which itself adds to each row. rdmascope's own row
        is the timing and recording of each step, and the server does the same for its steps.
        Together that is more than 1% of a connection this cheap, which is why the rows without QPs
        stay further above the bare loop.""",
        harness.table(["", "µs a connection"],
                      harness.in_guest(measure, kernel="6.12", count_instructions=True))))
