"""The best rate of connections on two CPUs, beside cmtime's."""

from collections.abc import Callable
from functools import partial

import harness
from connect import CONNECTIONS, QPS, both_ways, cmtime, ours, race

THREADS = (1, 2)


def on_two_cpus(peer: str) -> dict[str, dict[str, float]]:
    contenders: dict[str, Callable[[], dict[str, float]]] = {}
    for threads in THREADS:
        contenders[f"ours {threads}"] = partial(
            both_ways, partial(ours, CONNECTIONS, threads=threads))
        contenders[f"cmtime {threads}"] = partial(cmtime, peer, threads)
    return race(contenders, rounds=3)


def rate_table(peer: str) -> str:
    rows = []
    for qp, times in harness.in_guest(on_two_cpus, peer, kernel="6.12").items():
        best = [min((time, name) for name, time in times.items() if name.startswith(tool))
                for tool in ("ours", "cmtime")]
        rows.append([QPS[qp], *(f"{1e6 / time:,.0f} ({name.split()[1]})" for time, name in best),
                     f"**{best[1][0] / best[0][0]:.2f}**"])
    return harness.table(["", "ours, a second (threads)", "cmtime 53", "ratio"], rows)


if __name__ == "__main__":
    if directory := harness.peer("rdma-core-53"):
        print(harness.section(
            "Connection rate on two CPUs",
            f"""{CONNECTIONS:,} connections on 6.12, each tool at its best of 1 and 2 threads:
            medians of 3 interleaved runs. Runs differ by about 20%, as the guest's clock is the
            host's here.""", rate_table(str(directory))))
