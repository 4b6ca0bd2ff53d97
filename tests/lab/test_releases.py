"""Scripts that were written for a release keep working."""

import json
import re

import pytest

from support import releases
from support.manual import NEEDS, Cluster, Example, examples, is_for_a_cluster
from support.tool import run, run_ok

pytestmark = [pytest.mark.full, pytest.mark.newest, pytest.mark.time_limit(600)]


def paths_in(value, path=""):
    """Each key of a document, with the keys above it. A named entry of a list counts as a key."""
    if isinstance(value, dict):
        return {found for key, inner in value.items()
                for found in {f"{path}.{key}"} | paths_in(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {found for inner in value for found in paths_in(
            inner, f"{path}[{inner.get('name', '') if isinstance(inner, dict) else ''}]")}
    return set()


@pytest.mark.parametrize("name", ["connect", "latency", "bandwidth", "check", "startup", "doctor",
                                  "resource", "devices"])
def test_a_result_keeps_its_fields_and_compares_with_the_old_one(name, scratch):
    paths = releases.files(f"results/{name}.json")
    words = json.loads(paths[0].read_text()).get("tool", {}).get("command", ["", name, "", ""])
    new = run_ok(*words[1:-2], "--json", scratch / "new.json")
    for path in paths:
        # Which counters move is a matter of chance, and a loopback crosses no link.
        lost = paths_in(json.loads(path.read_text())) - paths_in(new.document)
        may_be_lost = re.compile(r"\.(counters\.|link_fraction|payload_ceiling)")
        assert {key for key in lost if not may_be_lost.search(key)} == set(), path
        if name not in ("devices", "doctor"):
            assert run("compare", path, scratch / "new.json").expect(125).document["comparisons"]


def no_longer_in_the_manual():
    def bare(command):
        return command.partition("#")[0].strip()

    current = {bare(command) for example in examples() for command in example.commands}
    for example in examples(releases.files("commands.md")):
        commands = [command + " # needs Slurm" if command.startswith("srun") else command
                    for command in filter(is_for_a_cluster, example.commands)
                    if bare(command) not in current and not re.match("for |done", command)]
        if not all(map(NEEDS.search, commands)):
            yield Example(example.page, tuple(commands))


@pytest.mark.parametrize("example", no_longer_in_the_manual(), ids=str)
def test_its_documented_commands_work(example, scratch):
    Cluster(scratch).run(example)
