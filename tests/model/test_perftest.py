"""perftest's stand-ins against the packaged programs of Debian 12 and 13, in both roles."""

import json
import re
import signal

import pytest

from support.device import Device
from support.perftest import (BANDWIDTH, DEBIAN_12, DEBIAN_13, LATENCY, OURS, case, layout_of,
                              rows_of, run_pair, start_pair)
from support.process import wait_until

pytestmark = [pytest.mark.two_cpus, pytest.mark.peers]

FULL = pytest.mark.full
RELEASES = DEBIAN_13, DEBIAN_12
# The stand-in leaves out this notice, and the rule above one that goes to standard error.
ADVICE = re.compile(r"^-{87}\nPost List requested.*\n", re.MULTILINE)
INLINE_NOTICE = "Device not recognized to implement inline"


def without_notices(outcome):
    text = ADVICE.sub("", outcome.stdout)
    return text.replace("-" * 87 + "\n", "", 1) if INLINE_NOTICE in outcome.stderr else text


def assert_row_fits_result(outcome):
    """The last row has the figures of --json, which are not rounded."""
    row, result = rows_of(outcome)[-1], outcome.results[-1]
    assert (result["status"], result["parameters"]["size"]) == ("ok", row[0])
    if result["benchmark"] == "bandwidth":
        assert row[4] == pytest.approx(result["metrics"]["messages_per_second"] / 1e6, abs=1e-6)
    elif len(row) < 9:  # A timed test has no percentiles.
        assert row[3] == pytest.approx(result["metrics"]["messages_per_second"], rel=0.2)
    else:
        halves = 1 if result["parameters"]["op"] in ("read", "fetch-add", "cmp-swap") else 2
        assert row[2] == pytest.approx(result["steps"][0]["min_ns"] / 1e3 / halves, abs=0.006)


def assert_both_roles(release, program, flags):
    """Each of our ends works with the packaged other one, and prints what Debian 13's does."""
    their_server, our_client = run_pair(program, flags, server=release)
    our_server, their_client = run_pair(program, flags, client=release)
    for mine, theirs in (our_client, their_client), (our_server, their_server):
        assert [row[0] for row in rows_of(mine)] == [row[0] for row in rows_of(theirs)]
        if "-D" not in flags:
            assert [row[1] for row in rows_of(mine)] == [row[1] for row in rows_of(theirs)]
        if rows_of(mine) and "--report-both" not in flags:
            assert_row_fits_result(mine)
        if release == DEBIAN_13:
            assert layout_of(mine.stdout) == layout_of(without_notices(theirs))
    assert rows_of(our_client) or rows_of(our_server)
    if program in BANDWIDTH and "-D" not in flags and (program != "ib_send_bw" or "-b" in flags):
        if "--write_with_imm" not in flags and "--report-both" not in flags:
            assert rows_of(our_client)[-1] == rows_of(their_server)[-1]
            assert rows_of(our_server)[-1] == rows_of(their_client)[-1]


def pairings():
    """Every program runs with both releases, and through rdma_cm with one: they take turns."""
    for turn, program in enumerate(BANDWIDTH + LATENCY):
        first, second = RELEASES[turn % 2], RELEASES[1 - turn % 2]
        yield from (case(program, first, ""), case(program, second, "", full=True),
                    case(program, second, "-R"))


@pytest.mark.parametrize("program, release, cm", pairings())
def test_every_program_in_both_roles(program, release, cm):
    assert_both_roles(release, program, f"-n 20 {cm}")


MODES = [("ib_write_bw", "-b -q 3 -n 20 --report-both --report_gbits"),
         ("ib_write_bw", "-a -n 5 --perform_warm_up -Q 1"),
         ("ib_write_bw", "-D 4 -s 4096 --cpu_util -R -T 41 -q 2"),
         ("ib_write_bw", "-c UC -n 40 -s 8 -l 4 -m 1024 --tclass 8"),
         ("ib_write_bw", "-n 20 --reversed"),
         ("ib_read_bw", "-n 20 -z"),
         ("ib_read_bw", "-b -a -n 5 -R"),
         ("ib_read_bw", "-b -D 2 -q 2 -o 4 -s 4096"),
         ("ib_atomic_bw", "-b -A CMP_AND_SWAP -n 200 -q 2"),
         ("ib_send_bw", "-b -n 100 -q 2 -s 1024 -R"),
         ("ib_send_bw", "-b -D 4 -s 4096"),
         ("ib_send_bw", "-D 2 -s 4096 -r 16"),
         ("ib_send_bw", "-a -n 5"),
         ("ib_send_bw", "-a -n 20 -c UD -b"),
         ("ib_send_bw", "-n 20 -c UD -R -q 2 -b"),
         ("ib_send_bw", "-n 20 -c UD -R"),
         ("ib_send_bw", "-n 128 -s 64 -e --use-srq -q 2 --recv_post_list 4"),
         ("ib_write_lat", "-a -n 5"),
         ("ib_write_lat", "-n 600 -s 8 -H -U"),
         ("ib_write_lat", "-D 1"),
         ("ib_write_lat", "-D 4 -R"),
         ("ib_send_lat", "-a -n 5 -c UD"),
         ("ib_send_lat", "-n 20 -c UD -R"),
         ("ib_send_lat", "-n 21 -c UC -t 4 --latency_gap 100"),
         ("ib_send_lat", "-D 2"),
         ("ib_read_lat", "-a -n 5 -e"),
         ("ib_atomic_lat", "-D 1 --cpu_util")]


@pytest.mark.time_limit(300)
@pytest.mark.parametrize("program, flags, release", [
    case(*mode, release, full=True) for mode in MODES for release in RELEASES
    # perftest calibrates its clock for each size, so the older one sweeps only once.
    if release == DEBIAN_13 or "-a " not in mode[1] or mode == MODES[1]])
def test_modes_in_both_roles(program, flags, release):
    assert_both_roles(release, program, flags)


@FULL
@pytest.mark.parametrize("program, flags", [("ib_write_bw", "-n 20"), ("ib_write_bw", "-a -b -n 5"),
                                            ("ib_write_lat", "-n 20")])
def test_writes_with_an_immediate_in_both_roles(program, flags):
    assert_both_roles(DEBIAN_13, program, f"--write_with_imm {flags}")


@pytest.mark.parametrize("program, flags", [case(*mode, full="-D" in mode[1] or "-a" in mode[1])
                                            for mode in MODES])
def test_modes_keep_to_the_rules_of_hardware(program, flags):
    device = Device(modes=["strict"])
    for end in run_pair(program, flags, env=device.env):
        assert {result["status"] for result in end.results} == {"ok"}
    device.assert_clean()


@pytest.mark.parametrize("program, flags", [
    case("ib_write_bw", "-n 20 --report_gbits -R -T 8"),
    ("ib_write_bw", "-n 20 --report_gbits"),
    pytest.param("ib_send_bw", "-D 1 --cpu_util -b -l 2", marks=FULL),
    pytest.param("ib_read_bw", "-n 20 --output=bandwidth", marks=FULL),
    pytest.param("ib_atomic_lat", "-n 20 -e", marks=FULL),
    pytest.param("ib_send_lat", "-n 20 --output latency", marks=FULL),
    pytest.param("ib_read_lat", "-D 1", marks=FULL)])
def test_the_json_file_is_that_of_debian_13(program, flags, scratch):
    def client_s_file(client, server):
        path = scratch / f"{client}.json"
        outcome = run_pair(program, flags, client=client, server=server,
                           client_flags=f"{flags} --out_json --out_json_file={path}")[1]
        settings, _, figures = path.read_text().partition('"results"')
        if "--output" in flags:
            printed = without_notices(outcome)
            assert re.fullmatch(r"\d+\.\d{6}\n", printed) and printed[:-1] in figures
        else:
            assert list(json.loads(path.read_text())["results"].values()) == rows_of(outcome)[0]
        return settings, re.sub(r": \d+", ": N", re.sub(r"\.\d+(?=,?\n)", ".F", figures))

    assert client_s_file(OURS, DEBIAN_13) == client_s_file(DEBIAN_13, OURS)


@FULL
@pytest.mark.parametrize("server", [OURS, DEBIAN_13])
@pytest.mark.parametrize("program", ["ib_write_bw", "ib_send_bw"])
def test_an_endless_run_prints_rows_until_it_is_stopped(program, server):
    flags = "--run_infinitely -D 1 -s 4096"
    listening, client = start_pair(program, flags + " --timeout 1s" * (server == OURS),
                                   server=server)
    wait_until(lambda: len(rows_of(client)) >= 3, lambda: f"three rows in {client.output}")
    assert listening.running
    client.signal(signal.SIGINT)
    outcome = client.wait().expect(130)
    assert outcome.metrics["messages"] == sum(row[1] for row in rows_of(outcome))


def test_a_server_prints_its_client_s_row_in_its_own_unit():
    server, client = run_pair("ib_write_bw", "--report_gbits", client=DEBIAN_12,
                              client_flags="-n 20")
    assert rows_of(server)[0][3] * 1e9 / 8 / 2**20 == pytest.approx(rows_of(client)[0][3], abs=0.7)


def test_a_rate_limit_is_in_gigabits_and_a_limit_above_it_fails():
    flags = "-s 1250 -n 500 --rate_limit 0.005 --report_gbits"
    server, client = start_pair("ib_write_bw", flags, client_flags=f"{flags} -w 0.006")
    outcome = client.wait().expect(1)
    assert 0 < rows_of(outcome)[0][3] <= 0.005
    assert "--limit_bw 0.006 was not reached" in outcome.stderr
    server.wait().expect(0)
