"""How often the true cause is named, on pairs of hosts whose seeds nothing was tuned on."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import harness
from fabrics import score

SEEDS = range(9001, 9101)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as workers:
        list(workers.map(lambda seed: harness.output(
            harness.CHECKOUT / "tests/fabrics/examine-in-lab", seed, folder,
            env={"RDMASCOPE_BUILD": str(harness.BUILD)}), SEEDS))
        found = score("hosts-score", folder, SEEDS[0], len(SEEDS))
    print(harness.section(
        "Naming the cause",
        f"""`doctor PEER` and `bandwidth PEER` between two hosts of a generated fabric, on the seeds
        {SEEDS[0]:,} to {SEEDS[-1]:,}. Nothing was tuned on those seeds, but each kind of fault was
        known. [The lab](lab.md#generated-hosts) says what is planted, and what counts as true.""",
        harness.table(["", "pairs", "target"], [
            ["in all", f"{found['trials']}", ""],
            ["with a planted fault", f"{found['with_faults']}", ""],
            ["the true cause is stated", f"{found['true_causes']}", "90% of those"],
            ["a wrong cause is stated", f"{found['wrong_causes']}", "0"],
            ["doctor passes a fault", f"{found['faults_passed']}", "0"],
            ["either fails where perftest works", f"{found['sound_failed']}", "0"]])))
