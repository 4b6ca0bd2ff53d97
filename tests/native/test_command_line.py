"""Mistakes on the command line, help, and the output files."""

import csv
import io
import re
from pathlib import Path

import pytest

from support.failure import assert_fails_well
from support.tool import run, run_ok

TCP = ("connect", "--transport", "tcp", "--connections", 5)


@pytest.mark.parametrize("arguments, named", [
    ("--connections 0", "--connections"), ("--connections -5", "--connections"),
    ("--connections lots", "--connections"), ("--connections", "--connections"),
    ("--connections --quiet", "--connections"), ("--qp maybe", "--qp"),
    ("--threads 0", "--threads"), ("--window 0", "--window"), ("--timeout soon", "--timeout"),
    ("--tos 256", "--tos"), ("--mtu 1000", "--mtu"), ("--port 70000", "--port"),
    ("--cpus 1023", "--cpus"), ("--cpus a-b", "--cpus"), ("--bind nowhere", "--bind"),
    ("--device a:b", "--device"), ("--private-data 57", "--private-data"),
    ("--repeat 0", "--repeat"), ("--transport tcp --qp real", "--qp"),
    ("--transport tcp --device rxe0", "--device"), ("--qp none --sl 1", "--sl"),
    ("--mimic-delay 1ms", "--mimic-delay"), ("--hold 1s", "--hold"), ("--rate max", "--limit"),
    ("--limit p42<1s", "--limit"), ("--connections 5 --duration 1s", "--duration"),
    ("--conections 5", "did you mean --connections"), ("node7:0", "node7:0"), ("a b", "'b'"),
    ("--json - --csv -", "--csv"),
])
def test_a_bad_option_is_named(arguments, named):
    outcome = run("connect", *arguments.split(), json=False).expect(2)
    assert named in outcome.stderr and "remedy:" in outcome.stderr
    assert outcome.stdout == ""


@pytest.mark.parametrize("option", ["--threads", "--cpus", "--repeat", "--csv", "--histogram"])
def test_doctor_takes_no_option_that_is_for_measuring(option):
    assert f"doctor has no option {option}" in run("doctor", option).expect(2).stderr


def test_a_mistyped_command_suggests_the_right_one():
    assert "did you mean connect?" in run("conect").expect(2).stderr


def test_every_help_has_an_example_and_fits_100_columns():
    overview = run_ok("--help").stdout
    commands = set(re.findall(r"^  ([a-z_]+)  ", overview, re.MULTILINE))
    assert {"serve", "connect", "devices"} <= commands
    for text in (overview, *(run_ok(name, "--help", json=False).stdout for name in commands)):
        assert "example:" in text
        assert max(map(len, text.splitlines())) <= 100, text


def test_a_table_in_a_pipe_has_units_and_no_colour():
    table = run_ok(*TCP).stdout
    assert "\033" not in table and max(map(len, table.splitlines())) <= 100
    assert re.search(r"^create_id +5( +([\d.]+ (ns|µs|ms|s)|-)){7}$", table, re.MULTILINE)
    assert "dominates" in table and "wait behind the other connections" in table


def test_a_file_on_standard_output_keeps_the_tables_out():
    assert run_ok(*TCP, "--json", "-").metrics["completed"] == 5
    rows = list(csv.DictReader(io.StringIO(run_ok(*TCP, "--csv", "-").stdout)))
    assert {(row["count"], row["parameters.connections"]) for row in rows} == {("5", "5")}
    assert ("full_connect", "client") in {(row["step"], row["side"]) for row in rows}


def test_quiet_prints_nothing():
    assert run_ok(*TCP, "--quiet").output == ""


@pytest.mark.parametrize("option", ["--json", "--csv", "--trace"])
def test_an_unwritable_file_is_refused_before_the_run(option, scratch):
    outcome = run(*TCP, option, scratch / "missing/file", json=False).expect(2)
    assert option in outcome.stderr and outcome.stdout == ""


def test_a_file_is_replaced_whole_or_not_at_all(scratch):
    path = scratch / "result.json"
    run(*TCP, "--json", path).expect(0)
    earlier = path.read_text()
    run(*TCP, "--quiet", "--json", path, json=False, ulimits=["-f 1"]).expect(1)
    assert sorted(each.read_text() for each in scratch.iterdir()) == ["", earlier]


@pytest.mark.skipif(any(Path("/sys/class/infiniband").glob("*")), reason="this host has a device")
@pytest.mark.parametrize("command", ["connect", "devices"])
def test_no_device_fails_well(command):
    assert_fails_well(run(command), "no RDMA device", "rdma link add", returncode=3)
