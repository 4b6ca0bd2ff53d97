"""How the cost of `connect` grows with the number of connections."""

import json
import subprocess
from typing import Any

import connect
import harness

COUNTS = (1_000, 10_000)


def run_measured(command: list[str]) -> tuple[str, int]:
    """Its output, and the most KiB that its larger process held."""
    process = subprocess.Popen(["/usr/bin/time", "-f", "%M", *command], text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    output, report = process.communicate()
    assert process.returncode == 0, report
    return output, int(report.split()[-1])


def measure() -> list[dict[str, Any]]:
    connect.ours(1, "real"), connect.bare(1, "real")
    points = []
    for count in COUNTS:
        document, our_peak = run_measured([*connect.our_command(count, "real"), "--json", "-"])
        elapsed, bare_peak = run_measured(connect.bare_command(count, "real"))
        result = json.loads(document)["results"][0]
        points.append({"ours": result["elapsed_ns"] / count / 1000, "our_peak": our_peak,
                       "bare": int(elapsed) / count / 1000, "bare_peak": bare_peak,
                       "steps": {step["name"]: step["mean_ns"] / 1000 for step in result["steps"]
                                 if step["side"] == "client"}})
    return points


def main() -> None:
    points = harness.in_guest(measure, count_instructions=True)
    few, more = points
    added = {name: (more[name] - few[name]) * 1024 / (COUNTS[1] - COUNTS[0])
             for name in ("our_peak", "bare_peak")}
    print(harness.section(
        "Many connections",
        """With QPs, on 6.1 with counted instructions, one run each. Whatever the bare loop gains
        between the two counts is the kernel's and the libraries'.""",
        harness.table(["connections", "ours, µs each", "bare loop", "ratio"],
                      [[count, f"{point['ours']:.1f}", f"{point['bare']:.1f}",
                        f"{point['ours'] / point['bare']:.3f}"]
                       for count, point in zip(COUNTS, points)]),
        harness.table(["client call", *(f"mean at {count:,}, µs" for count in COUNTS)],
                      [[name, few["steps"][name], more["steps"][name]]
                       for name in ("create_id", "bind_addr", "create_qp", "init_qp")]),
        f"Each further connection adds {added['our_peak']:,.0f} B to the peak resident memory of "
        f"our larger process,\nand {added['bare_peak']:,.0f} B to the bare loop's: "
        f"{added['our_peak'] - added['bare_peak']:,.0f} B are ours."))


if __name__ == "__main__":
    main()
