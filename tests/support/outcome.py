"""What a finished process left: its status, its output and its JSON document."""

import functools
import json
import re
from dataclasses import dataclass

from .paths import CHECKOUT, IN_GUEST

SCHEMA = CHECKOUT / "docs/result.schema.json"
DISTURBED_RATE = "could not keep --rate .*, but the run was disturbed"

_validated_kinds = set()


@functools.cache
def _validator():
    import jsonschema  # Slow to load in the guest, so only on demand.

    schema = json.loads(SCHEMA.read_text())
    return jsonschema.validators.validator_for(schema)(schema)


def parse_document(text):
    """Parses the tool's JSON. A result file must also satisfy the published schema."""
    document = json.loads(text)
    kinds = {(result["benchmark"], result["status"]) for result in document.get("results", [])}
    # It is slow in the guest, so there only the first of each kind is checked.
    if kinds and not (IN_GUEST and kinds <= _validated_kinds):
        _validator().validate(document)
        _validated_kinds.update(kinds)
    return document


def find_step(result, name, side="client"):
    """The one step of `result` with this name and side."""
    steps = [step for step in result["steps"]
             if step["name"] == name and step.get("side", side) == side]
    assert len(steps) == 1, f"{side} {name} among {[step['name'] for step in result['steps']]}"
    return steps[0]


@dataclass(repr=False)
class Outcome:
    command: list
    returncode: int
    stdout: str
    stderr: str
    seconds: float
    seconds_since_fault: float | None  # Since Process.signal() or mark_fault(), if called.
    session: int
    document: dict | None  # None if no JSON was asked for, or none was written.

    def __repr__(self):
        return (f"{' '.join(self.command)}\nexit {self.returncode} after {self.seconds:.1f} s\n"
                f"--- stdout\n{self.stdout[-4000:]}\n--- stderr\n{self.stderr[-4000:]}")

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def results(self):
        assert self.document is not None, f"no JSON from {self}"
        return self.document["results"]

    @property
    def result(self):
        """The only result."""
        assert len(self.results) == 1, str(self)
        return self.results[0]

    @property
    def metrics(self):
        return self.result["metrics"]

    @property
    def measured(self):
        """The metrics without the mark that a busy host may add to any run."""
        return {name: value for name, value in self.metrics.items() if name != "disturbed"}

    def step(self, name, side="client"):
        return find_step(self.result, name, side)

    def expect(self, returncode):
        """Asserts the exit status, and returns this outcome."""
        assert self.returncode == returncode, str(self)
        return self

    def expect_success(self):
        """It passes, unless all that stands against it is a rate that a busy host cost it."""
        reasons = (self.document or {}).get("verdict", {}).get("reasons", [])
        is_excused = reasons and all(re.search(DISTURBED_RATE, reason) for reason in reasons)
        return self.expect(125 if is_excused else 0)

    def expect_shortfall(self):
        """It fails for being slow, unless a busy host has left that undecided."""
        is_excused = "disturbed: " in str(self.results) and self.returncode != 1
        return self.expect(125 if is_excused else 1)
