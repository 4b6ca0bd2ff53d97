"""What the cmtime and ucmatose stand-ins do without a device."""

import socket

import pytest

from support.failure import assert_fails_well
from support.old_tools import ours, tables_of
from support.process import Process
from support.tool import free_port, run, wait_for_listener

LOCAL = "127.0.0.1"


@pytest.mark.parametrize("server_flags, client_flags", [
    ((), ("-s", LOCAL)),
    (("-b", LOCAL, "-C", LOCAL, "-L"), ("-b", LOCAL, "-C", LOCAL, "1"))], ids=["2024", "mesh"])
def test_the_tcp_baseline_prints_a_table_that_awk_reads(server_flags, client_flags, scratch):
    common = ("-S", "-p", port := free_port(), "-c", 50)
    server = ours("cmtime", *common, *server_flags)
    wait_for_listener(server, port)
    outcome = ours("cmtime", *common, "-n", 3, *client_flags).wait().expect(0)
    assert outcome.metrics["completed"] == server.wait().expect(0).metrics["completed"] == 50
    (_, rows), = tables_of(outcome.stdout)
    assert len(rows) == 17 and rows["cm connect"][3] == outcome.step("cm_connect")["sum_ns"] // 1000
    (scratch / "table").write_text(outcome.stdout)
    awk = Process("awk", "/^full connect/ { print $4 }", scratch / "table").wait()
    assert int(awk.stdout) == outcome.result["elapsed_ns"] // 1000


def test_a_client_may_start_first_and_a_smaller_count_is_named():
    common = ("-S", "-p", free_port(), "--timeout", "2s")
    client = ours("cmtime", *common, "-c", 3, "-s", LOCAL)
    server = ours("cmtime", *common, "-c", 5)
    assert_fails_well(server.wait(), "only 3 of 5", "another count", returncode=1)
    client.wait().expect(0)


def test_a_server_that_starts_amid_a_pass_gets_its_whole_count():
    common = ("-S", "-p", free_port(), "-c", 500)
    client = ours("cmtime", *common, "-n", 2, "-s", LOCAL)
    assert ours("cmtime", *common).wait().expect(0).metrics["completed"] == 500
    assert client.wait().expect(0).metrics["completed"] == 500


def test_a_taken_port_is_named():
    with socket.create_server((LOCAL, 0)) as taken:
        outcome = ours("cmtime", "-S", "-b", LOCAL, "-p", taken.getsockname()[1]).wait()
    assert_fails_well(outcome, "in use", returncode=1)


@pytest.mark.parametrize("arguments, status, words", [
    (("cmtime", "-L"), 2, "needs -C"),
    (("cmtime", "-C", LOCAL), 2, "one of -b and -B"),
    (("cmtime", "-C", LOCAL, "-B", "none0"), 2, "no interface"),
    (("cmtime", "-C", LOCAL, "-b", LOCAL, "-s", LOCAL), 2, "has no -s"),
    (("cmtime", "--wire", "2013", "-S"), 2, "neither -S nor -m"),
    (("cmtime", "--wire", "2024", "-L"), 2, "mesh protocol"),
    (("cmtime", "-c", "0"), 2, "--connections"),
    (("cmtime", "node7"), 2, "with -s"),
    (("ucmatose", "-P", "udp"), 2, "tcp or ib"),
    (("cmatose", "-f", "ip", "-s", "node7"), 2, "not a numeric address"),
    (("ucmatose", "-f", "gid", "-s", "192.0.2.1"), 2, "is not a GID")])
def test_flags_that_cannot_work_are_refused(arguments, status, words):
    assert words in run(*arguments).expect(status).stderr
