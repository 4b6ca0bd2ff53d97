"""Made-up result files, for the commands that only read them, and parts of real ones."""

import itertools
import json

from .paths import CHECKOUT
from .process import scratch_directory

FIXTURES = CHECKOUT / "tests/fixtures/format-1"
HOSTILE = "=1|'\"><img src=x onerror=alert(1)>[a](b)`\x1b"
_numbers = itertools.count()


def step(name, nanoseconds, side="client", count=100):
    """A step whose samples all took this long."""
    value = round(nanoseconds)
    shift = max(value.bit_length() - 8, 0)
    return {"name": name, "side": side, "count": count, "failed": 0, "span_ns": value * count,
            "sum_ns": value * count, "stddev_ns": 0,
            "histogram": [[value >> shift << shift, count]],
            **{f"{key}_ns": value for key in ("min", "mean", "p50", "p90", "p99", "p999", "max")}}


def result(steps=(), benchmark="connect", parameters=None, **more):
    return {"benchmark": benchmark, "parameters": parameters or {"connections": 100},
            "repetition": 0, "status": "ok", "elapsed_ns": 1000, "metrics": {},
            "steps": list(steps), "errors": [], "warnings": [], "counters": {}, **more}


def repeated(times, name="create_qp", **more):
    """One point, with a repetition for each of `times`."""
    return [result([step(name, time)], repetition=index, **more)
            for index, time in enumerate(times)]


def write(results, directory=None, **host):
    """Writes a result file, and gives its path."""
    path = (directory or scratch_directory()) / f"run{next(_numbers)}.json"
    path.write_text(json.dumps({
        "format": 1,
        "tool": {"name": "rdmascope", "version": "0.1.0", "command": ["rdmascope"],
                 "started": "2026-01-01T00:00:00Z"},
        "hosts": [{"role": "client", "name": "node1", "kernel": "6.1.0", "cpu": "x", "device": {},
                   "clock": {"source": "cycle counter", "reading_ns": 10}, **host}],
        "results": results}))
    return path


def hostile_copy(path, directory):
    """A copy whose free text, and whose own name, would be markup or a formula if let be."""
    document = json.loads(path.read_text())
    document["tool"]["command"].append(HOSTILE)
    for named in [*document["hosts"], document["tool"].get("plan", {})]:
        named["name"] = HOSTILE
    for index, entry in enumerate(document["results"]):
        entry["parameters"] = {HOSTILE: f"{HOSTILE}{index}", **entry["parameters"]}
        entry["warnings"].append(HOSTILE)
        entry["errors"].append({"message": HOSTILE, "cause": HOSTILE, "remedy": HOSTILE})
        details = entry.get("details", {})
        for named in (*entry["steps"][1:2], *details.get("endpoints", []),
                      *details.get("waterfall", [])):
            named["name"] = HOSTILE
    copy = directory / f"<img src=x>{path.name}"
    copy.write_text(json.dumps(document))
    return copy


def ports_of(result):
    return {port["device"]: port for port in result["details"]["ports"]}


def port_statuses(result):
    return {name: port["status"] for name, port in ports_of(result).items()}
