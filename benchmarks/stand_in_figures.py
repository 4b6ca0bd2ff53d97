"""The figures that perftest's stand-in and perftest itself print on Soft-RoCE."""

import functools
import statistics

import harness
import perftest
from stand_in_cost import releases

ROUNDS = 11
# Each takes about a third of a second in an emulated guest.
PROGRAMS = {"ib_write_bw": 250, "ib_read_bw": 250, "ib_send_bw": 250, "ib_atomic_bw": 4000,
            "ib_write_lat": 4000, "ib_read_lat": 4000, "ib_send_lat": 4000, "ib_atomic_lat": 4000}


def figure(directory: str, program: str) -> float:
    """MsgRate in messages a second, or t_typical."""
    fifth = perftest.row(f"{directory}/{program}", "-n", PROGRAMS[program])[4]
    return fifth * 1e6 if program.endswith("bw") else fifth


def measure(directories: dict[str, str]) -> dict[str, dict[str, list[float]]]:
    return {program: harness.interleave({name: functools.partial(figure, directory, program)
                                         for name, directory in directories.items()}, ROUNDS, 0)
            for program in PROGRAMS}


if __name__ == "__main__":
    print(harness.section(
        "The stand-in for perftest: its figures",
        f"""`benchmarks/stand_in_figures.py`. Each program against itself on Soft-RoCE, with its
        defaults but for `-n`, on 6.1 with two CPUs, in {ROUNDS} interleaved rounds. The last two
        columns compare perftest's two releases, which shows the noise.""",
        harness.table(
            ["", "stand-in", "over 4.5", "interval", "over 25.01", "interval", "25.01 over 4.5",
             "interval"],
            [[f"`{program}`, " + ("messages/s" if program.endswith("bw") else "`t_typical`, µs"),
              f"{statistics.median(runs['ours']):,.1f}",
              *harness.paired_ratio(runs["ours"], runs["4.5"]),
              *harness.paired_ratio(runs["ours"], runs["25.01"]),
              *harness.paired_ratio(runs["25.01"], runs["4.5"])]
             for program, runs in harness.in_guest(measure, releases()).items()])))
