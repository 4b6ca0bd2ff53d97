"""What doctor --hosts costs its root on 10,000 ports. One process plays all the members."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from functools import partial
from typing import Any

import harness
import simulated_members

LEAVES, HOSTS_ON_A_LEAF, RAILS, SPINES = 50, 25, 8, 16
PORT = 7480


class RoutedMember(simulated_members.Member):
    """127.0.LEAF.HOST, whose ports are at 10.RAIL.LEAF.HOST. One uplink of rail 3 may be dead."""

    def __init__(self, answers: simulated_members.Answers, has_fault: bool, name: str) -> None:
        super().__init__(answers, name)
        self.has_fault = has_fault
        self.leaf, self.host = map(int, name.split(".")[2:])
        self.flows: list[dict[str, Any]] = []
        survey = answers["mesh"]["survey"]
        offers = [survey["offers"][0] | {
            "port": f"mlx5_{rail}:1", "number": rail, "subnet": f"10.{rail}.{self.leaf}.0/24",
            "address": f"10.{rail}.{self.leaf}.{self.host}",
            "gid": [0] * 10 + [255, 255, 10, rail, self.leaf, self.host]} for rail in range(RAILS)]
        self.answers["mesh"]["survey"] = survey | {
            "offers": offers, "machine": name, "network": name}
        self.answers["open"] = answers["open"] | {
            "ports": answers["open"]["ports"] * RAILS, "warnings": []}
        self.answers["count"] = {"type": "counters", "by_port": {}}

    def spine_toward(self, target: str, label: int) -> int:
        return hash((self.leaf, self.host, *map(int, target.split(".")), label)) % SPINES

    def probe(self, pair: dict[str, Any]) -> dict[str, Any]:
        _, rail, leaf, _ = map(int, pair["peer"]["address"].split("."))
        if rail != pair["offer"]:
            return {"is_assumed": False}
        return {"is_assumed": False, "heard_after": 10**6, "routers": 3 * (leaf != self.leaf)}

    def trace(self, path: dict[str, Any], with_first_hop: bool) -> list[str]:
        _, rail, leaf, _ = path["target"].split(".")
        spine = self.spine_toward(path["target"], path["label"])
        hops = [f"10.{rail}.{self.leaf}.254" * with_first_hop,
                f"172.{16 + int(rail)}.{self.leaf}.{4 * spine + 2}",
                f"172.{16 + int(rail)}.{leaf}.{4 * spine + 1}"]
        return hops[:path["routers"]]

    def report(self, flow: dict[str, Any]) -> dict[str, Any]:
        report: dict[str, Any] = self.answers["collect"]["flows"][0] | {"is_loopback": False}
        target = flow["peer"]["address"]
        _, rail, leaf, _ = map(int, target.split("."))
        if (self.has_fault and rail == 3 and leaf != self.leaf and 7 in (leaf, self.leaf)
                and self.spine_toward(target, flow["changes"]["flow_label"]) == 5):
            return report | {"figure": None, "fault": {"message": "packets do not arrive"}}
        return report

    def answer(self, order: dict[str, Any]) -> object:
        if order["type"] == "round":
            self.flows = order["flows"]
        if order["type"] == "probe" and "pairs" in order:
            return {"type": "probed", "findings": [self.probe(pair) for pair in order["pairs"]]}
        if order["type"] == "trace":
            return {"type": "traced", "paths": [self.trace(path, order["with_first_hop"])
                                                for path in order["paths"]]}
        if order["type"] == "collect":
            return self.answers["collect"] | {"flows": [self.report(flow) for flow in self.flows]}
        return super().answer(order)


def examine(answers: simulated_members.Answers, has_fault: bool) -> list[object]:
    listener = simulated_members.listen()
    members = multiprocessing.Process(
        target=simulated_members.serve, args=(listener, partial(RoutedMember, answers, has_fault)))
    members.start()
    try:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([str(word) for word in (
                "/usr/bin/time", "-qo", f"{folder}/cost", "-f", "%U %S %M", harness.RDMASCOPE,
                "doctor", "--hosts", f"127.0.[1-{LEAVES}].[1-{HOSTS_ON_A_LEAF}]", "--open",
                "--port", listener.getsockname()[1], "--timeout", "120s", "--json",
                f"{folder}/result.json")], timeout=600, stdout=sys.stderr)
            with open(f"{folder}/result.json") as file, open(f"{folder}/cost") as cost:
                result = json.load(file)["results"][0]
                user, system, peak_kib = map(float, cost.read().split())
    finally:
        members.kill()
    assert [one["kind"] for one in result["details"]["culprits"]] == ["uplink"] * has_fault
    return ["one dead uplink" if has_fault else "sound",
            *(f"{result['metrics'][name]:,}" for name in ("endpoints", "rounds", "flows")),
            user + system, peak_kib / 1024]


if __name__ == "__main__":
    if "RDMASCOPE_LAB_HOSTS" not in os.environ:
        os.execv(harness.CHECKOUT / "lab/on-model", ["on-model", sys.executable, __file__])
    with harness.background(harness.RDMASCOPE, "serve", "--allow-mesh", "any", "--open"):
        harness.wait_for_listener(PORT)
        recorded = simulated_members.record(PORT, "doctor", {})
    print(harness.section(
        "The root of doctor --hosts",
        f"""{LEAVES * HOSTS_ON_A_LEAF:,} simulated hosts with {RAILS} routed rails, each of {LEAVES}
        leaves and {SPINES} spines. Each host has a TCP connection of its own, and answers with what
        a real member on the adapter model has said, fitted to its place in the fabric. The figures
        are for the root's whole life, and its target is 10 s of CPU time.""",
        harness.table(["fabric", "ports", "rounds", "flows", "root's CPU s", "root's peak MiB"],
                      [examine(recorded, False), examine(recorded, True)])))
