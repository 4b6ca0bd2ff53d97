"""The promises to users, against a build of the first release."""

import re

import pytest

from support.manual import NEEDS, Cluster, Example, examples, is_for_a_cluster
from support.paths import CHECKOUT, RDMASCOPE
from support.process import Process, run_command
from support.tool import free_port, run_ok, wait_for_listener

BUILT = CHECKOUT / "build/first-release"
OLD = BUILT / "rdmascope"
pytestmark = [pytest.mark.full, pytest.mark.time_limit(600),
              pytest.mark.skipif(not OLD.exists(), reason="needs scripts/build-for first-release")]

FEW = ("--iterations", 20, "--wait", "event")
TWO_ENDED = {"connect": ("--connections", 5), "latency": FEW, "bandwidth": ("--size", "1K", *FEW),
             "check": (), "startup": ("--iterations", 2, "--process", "warm"), "doctor": ()}


def paths_in(value, path=""):
    """Each key of a document, with the keys above it. A named entry of a list counts as a key."""
    if isinstance(value, dict):
        return {found for key, inner in value.items()
                for found in {f"{path}.{key}"} | paths_in(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {found for inner in value for found in paths_in(
            inner, f"{path}[{inner.get('name', '') if isinstance(inner, dict) else ''}]")}
    return set()


def options_of(program, *command):
    text = run_command(program, *command, "--help").expect(0).stdout
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text))


def test_every_command_and_option_is_still_there():
    commands = re.findall(r"(?m)^  (?!rdmascope)([a-z_]+) ", run_command(OLD, "--help").stdout)
    assert len(commands) > 12
    for command in commands:
        offered = options_of(RDMASCOPE, command)
        if command == "mesh":
            for benchmark in "latency", "bandwidth", "check":
                offered |= options_of(RDMASCOPE, command, "--benchmark", benchmark)
        assert options_of(OLD, command) - offered == set(), command


# That guest's link has a speed. For one without, the first release made up a link_fraction.
@pytest.mark.newest
@pytest.mark.parametrize("command", [*TWO_ENDED, "resource", "devices"])
def test_a_result_keeps_its_fields_and_the_old_one_opens(command, scratch):
    words = (command, *TWO_ENDED.get(command, ("mr",) if command == "resource" else ()))
    old = run_command(OLD, *words, "--json", scratch / "old.json", json=scratch / "old.json")
    new = run_ok(*words, "--json", scratch / "new.json")
    # Which counters move is a matter of chance.
    assert {path for path in paths_in(old.expect(0).document) - paths_in(new.document)
            if ".counters." not in path} == set()
    if command not in ("devices", "doctor"):
        assert run_ok("report", scratch / "old.json").stdout.strip()
        assert run_ok("compare", scratch / "old.json", scratch / "new.json").document["comparisons"]


def test_its_plans_open(scratch):
    manual = "".join(page.read_text() for page in (BUILT / "source/docs").glob("*.md"))
    plans = re.findall(r"^```toml\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)
    assert plans
    for plan in [*plans, run_command(OLD, "run", "--show").expect(0).stdout]:
        (scratch / "plan.toml").write_text(plan)
        checked = ("run", scratch / "plan.toml", "--check")
        assert run_ok(*checked).stdout == run_command(OLD, *checked).expect(0).stdout


@pytest.mark.parametrize("old_end", ["client", "server"])
@pytest.mark.parametrize("command", TWO_ENDED)
def test_the_two_releases_work_together_or_say_which_to_upgrade(command, old_end):
    client, server = (OLD, RDMASCOPE) if old_end == "client" else (RDMASCOPE, OLD)
    port = free_port()
    wait_for_listener(Process(server, "serve", "--port", port), port)
    outcome = run_command(client, command, f"192.0.2.1:{port}", *TWO_ENDED[command])
    if command in ("connect", "latency", "bandwidth"):
        outcome.expect(0)
    else:
        assert outcome.returncode != 0
        assert re.search(rf"upgrade\s+(rdmascope\s+on\s+)?the\s+{old_end}", outcome.output), outcome


def no_longer_in_the_manual():
    def bare(command):
        return command.partition("#")[0].strip()

    current = {bare(command) for example in examples() for command in example.commands}
    for example in examples(BUILT / "source") if OLD.exists() else ():
        commands = [command + " # needs Slurm" if command.startswith("srun") else command
                    for command in filter(is_for_a_cluster, example.commands)
                    if bare(command) not in current and not re.match("for |done", command)]
        if not all(map(NEEDS.search, commands)):
            yield Example(example.page, tuple(commands))


@pytest.mark.newest
@pytest.mark.parametrize("example", no_longer_in_the_manual(), ids=str)
def test_its_documented_commands_work(example, scratch):
    Cluster(scratch).run(example)
