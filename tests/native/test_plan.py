"""run PLAN, over TCP."""

import signal
import time

import pytest

from support.failure import assert_fails_well
from support.process import scratch_directory
from support.tool import free_port, run, run_ok, start

TCP_RUN = '[[run]]\nbenchmark = "connect"\ntransport = "tcp"\n'
PLAN = """format = 1
name = "nightly"

[defaults]
transport = "tcp"
backlog = 99

[[run]]
name = "sweep"
benchmark = "connect"
connections = [2, "4..8"]
repeat = 2
expect = ["max < 1m", "server.accept.count >= 2", "connections_per_second > 0.01/s"]

[[run]]
benchmark = "connect"
connections = 3
warmup = [0, 2]
"""
NO_DEVICE = '[[run]]\nbenchmark = "connect"\ndevice = "absent0"\n'


def plan_file(text):
    path = scratch_directory() / "plan.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def plan_of(outcome):
    return outcome.document["tool"]["plan"]


def outcomes(outcome):
    return [check["outcome"] for check in plan_of(outcome)["checks"]]


@pytest.mark.parametrize("text", [
    PLAN, PLAN.replace("\n", "\r\n"), "\ufeff" + PLAN, PLAN.replace("\n", " \t\n  "),
    PLAN.replace(' "', ' " ').replace(" = ", "\u00a0=  "), PLAN.rstrip(),
], ids=["plain", "crlf", "bom", "spaces", "spaces within", "no last newline"])
def test_a_plan_gives_one_result_and_one_verdict(text):
    outcome = run_ok("run", plan_file(text))
    assert [(entry["metrics"]["completed"], entry["parameters"]["warmup"], entry["repetition"])
            for entry in outcome.results] == [(2, 1, 0), (4, 1, 0), (8, 1, 0), (2, 1, 1),
                                              (4, 1, 1), (8, 1, 1), (3, 0, 0), (3, 2, 0)]
    assert {entry["parameters"]["backlog"] for entry in outcome.results} == {99}
    assert outcomes(outcome) == ["pass"] * 5
    assert outcome.stdout.endswith("PASS: nightly (5 pass)\n")


@pytest.mark.parametrize("expectation, worst", [
    ("completed > 2", 2), ("completed >= 2", None), ("completed < 4", 4), ("completed <= 4", None),
    ("completed == 2", 4), ("failed == 0", None), ("cm_connect.count<0.003k", 4),
    ("p50 > 1ns", None), ("full_connect.max_ns > 1 ns", None),
])
def test_every_point_must_meet_an_expectation(expectation, worst):
    outcome = run("run", plan_file(f'{TCP_RUN}connections = [2, 4]\nexpect = "{expectation}"'))
    outcome.expect(0 if worst is None else 1)
    assert [entry["status"] for entry in outcome.results] == ["ok", "ok"]
    if worst is not None:
        check = plan_of(outcome)["checks"][1]
        assert (check["outcome"], check["worst"]) == ("fail", worst)
        assert check["at"] == f"connections {worst}"


def test_a_figure_that_was_not_measured_does_not_pass():
    path = plan_file(f'{TCP_RUN}connections = 1\nexpect = "create_qp.p50 < 1s"')
    outcome = run("run", path, "--quiet").expect(1)
    assert "no create_qp.p50_ns" in outcome.stderr and not outcome.stdout


@pytest.mark.parametrize("mistake, line, words", [
    ("conections = 5", 4, "did you mean connections?"),
    ('qp = "rael"', 4, "did you mean real?"),
    ("connections = [\n1,\n-2]", 6, "'-2'"),
    ("connections = []", 4, "empty"),
    ("size = 4K", 4, "quotes"),
    ("repeat = [1, 2]", 4, "cannot be a list"),
    ("ack_timeout = 1\nack-timeout = 2", 5, "twice"),
    ('expect = [\n"p99 < 2ms",\n"p98 < 2ms"]', 6, "did you mean p9"),
    ('expect = "creat_qp.p50 < 2ms"', 4, "did you mean create_qp?"),
    ('expect = "conections_per_second > 5"', 4, "did you mean connections_per_second?"),
    ('expect = "p99 < 2"', 4, "ms"),
    ('expect = "p99 2ms"', 4, "not an expectation"),
    ('expcet = "p99 < 2ms"', 4, "did you mean expect?"),
    ('peer = "node:x"', 1, "node:x"),
    ('qp = "real"', 1, "--qp"),
    ("[[runs]]", 4, "did you mean run?"),
    ('[[run]]\nbenchmark = "conect"', 5, "did you mean connect?"),
    ('[[run]]\nbenchmrk = "connect"', 5, "did you mean benchmark?"),
    ("[[run]]\nthreads = 1", 4, "no benchmark"),
    ("[defaults]\ntimout = 1", 5, "did you mean timeout?"),
])
def test_a_mistake_names_its_line_before_anything_runs(mistake, line, words):
    outcome = run("run", plan_file(TCP_RUN + mistake)).expect(2)
    assert f"plan.toml, line {line}: " in outcome.stderr and words in outcome.stderr
    assert outcome.document is None and not outcome.stdout


@pytest.mark.parametrize("text, words", [
    ("", "no [[run]]"), ("format = 2\n" + TCP_RUN, "format 2"), (TCP_RUN.encode("utf-16"), "UTF-8"),
    ("timeout = 1\n" + TCP_RUN, "[defaults]"),
])
def test_a_file_that_is_no_plan_is_refused(text, words):
    assert words in run("run", plan_file(text)).expect(2).stderr


def test_the_command_line_wins_over_the_plan(server):
    path = plan_file(f'{TCP_RUN}connections = 1\npeer = "127.0.0.1:{free_port()}"\ntimeout = 9')
    outcome = run_ok("run", path, "--peer", server.peer, "--repeat", 3, "--timeout", "4s")
    assert [entry["parameters"]["timeout_ns"] for entry in outcome.results] == [4e9] * 3


@pytest.mark.parametrize("text, status, expected", [
    (f"{NO_DEVICE}optional = true\n{TCP_RUN}connections = 1", 0, ["skipped", "pass"]),
    (f"{NO_DEVICE}{TCP_RUN}connections = 1", 3, ["unsupported", "pass"]),
    (f"{NO_DEVICE}optional = true", 3, ["skipped"]),
])
def test_what_the_host_lacks_is_skipped_only_where_optional(text, status, expected):
    assert outcomes(run("run", plan_file(text)).expect(status)) == expected


def test_the_built_in_suite_is_a_plan_and_needs_a_device():
    run_ok("run", plan_file(run_ok("run", "--show", json=False).stdout), "--check")
    assert plan_of(run("run", "--device", "absent0").expect(3))["verdict"] == "unsupported"


def test_a_missing_server_costs_one_timeout():
    outcome = run("run", plan_file(TCP_RUN * 5), "--peer", f"127.0.0.1:{free_port()}",
                  "--timeout", "1s")
    assert_fails_well(outcome, "FAIL", returncode=1)
    assert outcomes(outcome) == ["fail"] + ["not run"] * 4


def test_an_interruption_keeps_the_results_so_far(server):
    path = plan_file(f'{TCP_RUN}connections = 1\n{TCP_RUN}peer = "{server.peer}"\n'
                     f'rate = 100\nduration = "1m"\n{TCP_RUN}')
    client = start("run", path)
    server.wait_for_session()
    time.sleep(0.5)
    client.signal(signal.SIGINT)
    outcome = client.wait().expect(130)
    assert outcomes(outcome) == ["pass", "not run", "not run"]
    assert plan_of(outcome)["verdict"] == "interrupted"


def test_a_plan_can_expect_every_metric_and_step_of_a_result():
    result = run_ok("run", plan_file(TCP_RUN + "connections = 3\nrate = 100\n")).result
    expect = [f"{name} >= 0{'ns' * ('_ns' in name)}" for name in result["metrics"]]
    expect += [f"{step['side']}.{step['name']}.count >= 0" for step in result["steps"]]
    assert len(expect) > 10
    run_ok("run", plan_file(f"{TCP_RUN}expect = {expect}\n"), "--check")


@pytest.mark.parametrize("each, limit", [
    ('benchmark = "bandwidth"\nsize = "1..1G"\nqps = "1..256"\ndepth = "1..256"', "100,000 points"),
    ('benchmark = "connect"\nhosts = "n[1-99999]"', "1,000,000 hosts")])
def test_a_plan_is_bounded_as_a_whole(scratch, each, limit):
    (scratch / "plan.toml").write_text(f"[[run]]\n{each}\n" * 9000)
    assert limit in run("run", scratch / "plan.toml", "--check").expect(2).stderr
