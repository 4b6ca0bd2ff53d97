"""Input past its limits, output that cannot be written, and text that a terminal would obey."""

import csv
import json
import re
import resource

import pytest

from support.results import FIXTURES, repeated, result, step, write
from support.tool import run, run_ok

TCP = ("connect", "--transport", "tcp", "--connections", 5)
RESULT = FIXTURES / "result.json"
MANY = 200_000
CONTROLS = "\x9b\x1b\x7f\u202e\u2066\u200f\u2028"


@pytest.mark.parametrize("command", ["report", "compare"])
@pytest.mark.parametrize("tool, words", [
    ('{"a":' * MANY + "1" + "}" * MANY, "limit of 64"),
    ('{"a":' + "[" * MANY + "]" * MANY + "}", "limit of 64"),
    (json.dumps(dict.fromkeys(range(MANY))), "limit of 4,096 keys"),
], ids=["objects", "arrays", "keys"])
def test_a_result_past_a_limit_is_refused(scratch, command, tool, words):
    path = scratch / "deep.json"
    path.write_text(f'{{"format": 1, "results": [], "tool": {tool}}}')
    assert words in run(command, path, path).expect(2).stderr


def test_a_huge_result_is_refused_unread(scratch):
    with open(scratch / "huge.json", "w") as file:
        file.truncate(2**40)
    assert "limit of 1 GiB" in run("report", scratch / "huge.json",
                                   ulimits=["-t 5"]).expect(2).stderr


@pytest.mark.parametrize("text, words", [
    ("[" + "a." * MANY + "a]", "16 parts"), ("[[" + '"a,=".' * MANY + "a]]", "16 parts"),
    ("a." * MANY + "a = 1", "16 parts"),
    ('x = {y = """#"""", ' + "a." * MANY + "a = 1}", "16 parts"),
    ("a = " + "[" * MANY, "limit of 16"), ("a = " + "{a = " * MANY, "limit of 16"),
    ("".join(f"k{index} = 1\n" for index in range(5000)), "256 keys"),
    ("[[run]]\n" * 10_001, "10,000 runs"), ("a" * MANY + " = 1", "no key 'aaa"),
], ids=["header", "quoted", "key", "inline key", "arrays", "tables", "keys", "runs", "long key"])
def test_a_plan_past_a_limit_is_refused(scratch, text, words):
    (scratch / "plan.toml").write_text("# A plan.\n" + text)
    message = run("run", scratch / "plan.toml").expect(2).stderr
    assert words in message and "plan.toml, line " in message and len(message) < 500


def test_dots_and_brackets_in_text_count_for_no_limit(scratch):
    text = ".[{" * 50
    (scratch / "plan.toml").write_text(
        f'name = "\\"{text}" # {text}\n[[run]]\nname = """\n{text}"""\nbenchmark = "check"\n')
    run_ok("run", scratch / "plan.toml", "--check")


@pytest.mark.parametrize("content, words", [
    (None, "/*.json"), (b"", "it is empty"), ("{}".encode("utf-16"), "UTF-16"),
    (b'{"format": 1,\n', "line 2"), (b"[]", "no key 'format'")])
def test_what_is_no_result_gets_a_plain_message(scratch, content, words):
    path = scratch / "results"
    path.mkdir() if content is None else path.write_bytes(content)
    message = run("report", path).expect(2).stderr
    assert words in message and "json.exception" not in message


# The last leaves a pipe whose reader has gone.
LOST_OUTPUTS = {"full": ["sh", "-c", 'exec "$@" >/dev/full', "sh"],
                "closed": ["sh", "-c", 'exec "$@" >&-', "sh"],
                "pipe": ["python3", "-c", "import os, sys; os.dup2(os.pipe()[1], 1); "
                                          "os.execvp(sys.argv[1], sys.argv[1:])"]}


@pytest.mark.parametrize("output", LOST_OUTPUTS)
@pytest.mark.parametrize("command", [
    TCP, ("report", RESULT), ("compare", RESULT, RESULT), ("run", "--show"), ("run", "--check"),
    ("--help",), ("--version",)], ids=lambda words: words[0])
def test_lost_output_is_a_failure(command, output):
    outcome = run(*command, prefix=LOST_OUTPUTS[output]).expect(1)
    assert "could not write standard output" in outcome.stderr
    if command is TCP:
        assert outcome.metrics["completed"] == 5


@pytest.mark.parametrize("command, lost, kept", [
    (TCP, "--json", "--csv"), (TCP, "--csv", "--json"), (("report", RESULT), "--html", "--csv"),
    (("compare", RESULT, RESULT), "--json", "--junit")])
def test_one_file_that_fails_costs_no_other(scratch, command, lost, kept):
    outcome = run(*command, lost, "/dev/full", kept, scratch / "kept", json=False).expect(1)
    assert "/dev/full" in outcome.stderr and "full_connect" in (scratch / "kept").read_text()


NAMED_VALUES = ("benchmark", "status", "side", "kind", "problem", "outcome", "verdict")


def with_controls(node, key=""):
    """Each text has them, but for those that say what a result is."""
    if isinstance(node, dict):
        return {name: with_controls(item, name) for name, item in node.items()}
    if isinstance(node, list):
        return [with_controls(item) for item in node]
    is_free = isinstance(node, str) and key not in NAMED_VALUES
    return node + CONTROLS if is_free else node


@pytest.mark.parametrize("name", ["result.json", "mesh.json"])
def test_no_control_character_reaches_the_terminal(scratch, name):
    path = scratch / f"{CONTROLS}.json"
    path.write_text(json.dumps(with_controls(json.loads((FIXTURES / name).read_text()))))
    for arguments in (["report", "--histogram"], ["report", "--csv", "-"], ["report", "--markdown"],
                      ["report", "--html", "-"], ["compare", "--all"], ["compare", "--json", "-"]):
        outcome = run(*arguments, path, path, json=False).expect(125 * ("compare" in arguments))
        assert not re.search(f"[{CONTROLS}]", outcome.output), arguments
    assert json.loads(outcome.stdout)["comparisons"][0]["parameters"]["qp"].endswith(CONTROLS)


def test_a_byte_that_is_not_utf_8_reaches_no_terminal():
    assert "a?b µs 節" in run("report", "a\udc9bb µs 節").expect(2).stderr


def test_the_csv_ends_with_the_hosts_and_their_kernels():
    paths = write(repeated([1])), write(repeated([1]), name="node2", kernel="6.12")
    rows = list(csv.reader(run_ok("report", *paths, "--csv", "-").stdout.splitlines()))
    assert [row[-4:] for row in rows] == [["host", "kernel", "server_host", "server_kernel"],
                                          ["node1", "6.1.0", "", ""], ["node2", "6.12", "", ""]]
    row = next(csv.DictReader(run_ok(*TCP, "--csv", "-").stdout.splitlines()))
    assert row["host"] == row["server_host"] != "" and row["kernel"] == row["server_kernel"] != ""


def test_a_histogram_with_nothing_to_draw_says_so():
    text = run_ok("report", RESULT, "--histogram").stdout
    assert re.findall(r"nothing to draw: this run of (\w+)", text) == ["bandwidth", "check"]


def cpu_seconds_of(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    run_ok(*arguments, deadline=500)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


@pytest.mark.full
@pytest.mark.time_limit(900)
@pytest.mark.parametrize("benchmark, name, swept", [
    ("latency", "round_trip", "size"), ("resource", "create", "count")])
def test_the_work_of_a_report_grows_as_its_results_do(scratch, benchmark, name, swept):
    """It counts CPU time, which a busy machine does not stretch, with room for twice too much."""
    def cost(count):
        path = write([result([step(name, 1000)], benchmark,
                             {swept: index // 2 + 1, "threads": index % 2 + 1},
                             warnings=[f"warning {index}"], metrics={"creates_per_second": 5})
                      for index in range(count)])
        return cpu_seconds_of("report", path, "--html", scratch / "page.html")

    assert cost(2000) < 20 * cost(200)
