"""--expect, the units of a bound, and a plan's --junit."""

from xml.etree import ElementTree

import pytest

from support.tool import free_port, run, run_ok

TCP = ("connect", "--transport", "tcp", "--connections", "2,4")
TCP_RUN = '[[run]]\nbenchmark = "connect"\ntransport = "tcp"\nconnections = 2\n'


def checks_of(outcome):
    return {check["check"]: check for check in outcome.document["tool"]["plan"]["checks"]}


def bandwidth_plan(scratch, expectation):
    path = scratch / "plan.toml"
    path.write_text(f'[[run]]\nbenchmark = "bandwidth"\ndevice = "absent0"\noptional = true\n'
                    f'expect = "{expectation}"\n{TCP_RUN}')
    return path


def test_every_expectation_counts():
    outcome = run_ok(*TCP, "--expect", "max < 1m", "--expect", "failed == 0")
    assert outcome.stdout.endswith("PASS: --expect (3 pass)\n")
    outcome = run(*TCP, "--expect", "completed > 3", "--expect", "failed == 0", "--quiet").expect(1)
    assert checks_of(outcome)["completed > 3"]["worst"] == 2
    assert "connections 2" in outcome.stderr and not outcome.stdout


@pytest.mark.parametrize("command", ["connect", "resource cq", "latency", "bandwidth", "check",
                                     "startup"])
def test_every_benchmark_takes_it_and_keeps_a_graver_exit_code(command):
    arguments = (*command.split(), "--device", "absent0", "--expect")
    assert checks_of(run(*arguments, "elapsed_ns > 0s").expect(3))["elapsed_ns > 0s"][
        "outcome"] == "skipped"
    assert "no figure 'speed'" in run(*arguments, "speed > 1").expect(2).stderr


def test_an_absent_figure_never_passes():
    assert "no create_qp.p50_ns" in run(*TCP, "--expect", "create_qp.p50 < 1s").expect(1).stdout
    outcome = run(*TCP, f"127.0.0.1:{free_port()}", "--timeout", "200ms",
                  "--expect", "failed == 0").expect(1)
    assert checks_of(outcome)["failed == 0"]["outcome"] == "not run"


@pytest.mark.parametrize("expectation", [
    "link_fraction > 90%", "link_fraction > 0.9", "bits_per_second > 390 Gbps",
    "bytes_per_second > 1e9", "bytes_per_second > 0"])
def test_a_clear_bound_is_taken_without_a_word(scratch, expectation):
    assert run_ok("run", bandwidth_plan(scratch, expectation), "--check").stderr == ""


@pytest.mark.parametrize("expectation, advice", [
    ("bits_per_second > 390", "390Gb/s"), ("bytes_per_second > 23000", "23000MB/s"),
    ("client_cpu_fraction < 50", "50%")])
def test_a_bare_number_that_was_meant_in_another_unit_is_never_judged(scratch, expectation, advice):
    assert advice in run("bandwidth", "--expect", expectation).expect(2).stderr
    path = bandwidth_plan(scratch, expectation)
    assert advice in run_ok("run", path, "--check").stderr
    assert advice in run("run", path, "--quiet").expect(125).stderr


def test_a_plan_writes_a_junit_case_for_each_check(scratch):
    path = scratch / "plan.toml"
    path.write_text(f'name = "a <b>"\n{TCP_RUN}expect = "completed > 2"\n{TCP_RUN}'
                    '[[run]]\nbenchmark = "check"\ndevice = "absent0"\noptional = true\n')
    suite = ElementTree.fromstring(run("run", path, "--junit", "-").expect(1).stdout)[0]
    assert suite.attrib == {"name": "a <b>", "tests": "4", "failures": "1", "errors": "0",
                            "skipped": "1"}
    assert [(case.get("classname"), case.get("name"), case[0].tag) for case in suite] == [
        ("connect", "runs", "system-out"), ("connect", "completed > 2", "failure"),
        ("connect", "runs (2)", "system-out"), ("check", "runs", "skipped")]


def test_a_plan_that_skipped_everything_is_no_pass_in_junit():
    text = run("run", "--device", "absent0", "--junit", "-").expect(3).stdout
    assert ElementTree.fromstring(text)[0].get("errors") == "1"
