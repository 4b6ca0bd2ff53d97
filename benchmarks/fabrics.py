"""How often a screen names what was planted, on fabrics whose seeds nothing was tuned on."""

import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import harness

FABRICS = harness.BUILD / "fabrics"
SIMULATED = range(300_001, 301_001)
IN_THE_LAB = range(2001, 2041)
SEEDS_AT_A_TIME = 25


def score(*arguments: object) -> dict[str, int]:
    """It exits with 1 below its targets, and that is a figure too."""
    done = subprocess.run([str(word) for word in (FABRICS, *arguments)], stdout=subprocess.PIPE)
    return dict(json.loads(done.stdout))


def simulate(pool: ThreadPoolExecutor) -> dict[str, int]:
    parts = list(pool.map(lambda first: score("simulate", first, SEEDS_AT_A_TIME),
                          SIMULATED[::SEEDS_AT_A_TIME]))
    columns = {key: [part[key] for part in parts] for key in parts[0]}
    return {key: max(column) if key.startswith("most") else sum(column)
            for key, column in columns.items()}


def screen_in_the_lab(pool: ThreadPoolExecutor) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as folder:
        list(pool.map(lambda seed: harness.output(
            harness.CHECKOUT / "tests/fabrics/screen-in-lab", seed, folder,
            env={"RDMASCOPE_BUILD": str(harness.BUILD)}), IN_THE_LAB))
        return score("score", *(word for seed in IN_THE_LAB
                                for word in (seed, f"{folder}/{seed}.json")))


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        scores = simulate(workers), screen_in_the_lab(workers)
    rows = [("fabrics", "fabrics", "", ""), ("those with a planted fault", "with_faults", "", ""),
            ("ports of the largest", "most_ports", "", ""),
            ("a planted fault passes", "faults_passed", 0, 0),
            ("a sound part is blamed", "sound_part_blamed", "at most 10", "at most 1"),
            ("exactly the planted parts are named", "exact", "at least 950", "at least 36"),
            ("the most rounds", "most_rounds", "at most 24", "")]
    print(harness.section(
        "Naming what was planted",
        f"""`mesh --pattern screen --benchmark bandwidth` on generated fabrics, with none to three
        faults each: seeds {SIMULATED[0]:,} to {SIMULATED[-1]:,} in the simulation, and
        {IN_THE_LAB[0]:,} to {IN_THE_LAB[-1]:,} in the lab. Nothing was tuned on those. [The
        lab](lab.md#generated-fabrics) says what the generator plants, and what counts as exact.""",
        harness.table(["", "simulation", "target", "lab", "target"], [
            [name, f"{scores[0][key]:,}", first, f"{scores[1][key]:,}", second]
            for name, key, first, second in rows])))
