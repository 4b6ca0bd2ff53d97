"""The cmtime stand-in, against the packaged cmtime of each generation and against itself."""

import re
import signal

import pytest

from support.device import Device, delay
from support.failure import assert_fails_well, assert_nothing_left, rdma_objects
from support.network import ADDRESS, ADDRESS6, LINK
from support.old_tools import ours, tables_of, wait_for_rdma_listener
from support.process import Process, wait_until
from support.tool import free_port, wait_for_listener

COUNT = 20
QUICK = ("--timeout", "2s")
MESH = ("-b", ADDRESS, "-C", ADDRESS)


def starter(program):
    if program is None:
        return lambda *arguments, **options: ours("cmtime", *arguments, **options)
    return lambda *arguments, **options: Process(program, *arguments, **options)


def run_pair(server, client, *flags, server_flags=(), client_flags=(), wait=wait_for_listener):
    """Each of the two is a program, or None for the stand-in. Gives both processes."""
    common = ("-p", port := free_port(), "-c", COUNT, *flags)
    listening = starter(server)(*common, *server_flags)
    wait(listening, port)
    return listening, starter(client)(*common, *client_flags)


def layout_of(outcome):
    """What a script relies on: the lines before each table, its heading, labels and widths."""
    titles = re.findall(r"^(?:\w+ \(\d+\)|qp_conn|cm_conn|threads|\w+ baseline socket res).*",
                        outcome.stdout, re.MULTILINE)
    return titles, [(heading, [(label, len(row)) for label, row in rows.items()])
                    for heading, rows in tables_of(outcome.stdout)]


def assert_made_all(outcome, modes, count=COUNT):
    assert [result["parameters"]["qp"] for result in outcome.expect(0).results] == modes
    for result in outcome.results:
        assert (result["metrics"]["completed"], result["metrics"]["failed"]) == (count, 0)
    assert "error" not in outcome.stderr


def assert_both_directions(packaged, modes, *flags, **ends):
    """Each of our ends works with the packaged other one, and prints what its original does."""
    their_server, our_client = (end.wait() for end in run_pair(packaged, None, *flags, **ends))
    our_server, their_client = (end.wait() for end in run_pair(None, packaged, *flags, **ends))
    for mine, theirs in (our_client, their_client), (our_server, their_server):
        assert_made_all(mine, modes)
        assert layout_of(mine) == layout_of(theirs.expect(0))
        assert len(layout_of(mine)[1]) == len(modes)


@pytest.mark.parametrize("bind", [(), pytest.param(("-b", ADDRESS), marks=pytest.mark.full)])
def test_2013_in_both_directions(bind):
    to_server = ("-s", ADDRESS, *bind)
    _, client = run_pair("cmtime", None, client_flags=(*to_server, "--wire", 2013),
                         wait=wait_for_rdma_listener)
    mine = client.wait()
    assert_made_all(mine, ["real"])

    server, client = run_pair(None, "cmtime", server_flags=("--wire", 2013), client_flags=to_server,
                              wait=wait_for_rdma_listener)
    theirs = client.wait().expect(0)
    assert "error" not in theirs.output
    assert layout_of(mine) == layout_of(theirs) and len(tables_of(mine.stdout)[0][1]) >= 7
    server.signal(signal.SIGTERM)
    assert server.wait().expect(143).metrics["completed"] == COUNT


@pytest.mark.peers
@pytest.mark.parametrize("flags, modes", [((), ["real", "none"]), (("-m", 50), ["mimic", "none"]),
                                          (("-S",), ["none"])])
@pytest.mark.not_on_iwarp("the packaged cmtime needs one TCP port twice")
def test_2024_in_both_directions(peer, flags, modes):
    assert_both_directions(peer("rdma-core-53") / "bin/cmtime", modes, *flags,
                           client_flags=("-s", ADDRESS))


@pytest.mark.peers
@pytest.mark.parametrize("flags, modes", [((), ["real", "none"]), (("-m", 50), ["mimic", "none"])])
@pytest.mark.not_on_iwarp("iWARP connects only real queue pairs")
def test_mesh_in_both_directions(peer, flags, modes):
    assert_both_directions(peer("rdma-core-65") / "bin/cmtime", modes, *MESH, *flags,
                           server_flags=("-L",))


@pytest.mark.peers
@pytest.mark.parametrize("root", [0, pytest.param(1, marks=pytest.mark.full)])
def test_mesh_of_two_listeners_and_two_connectors(peer, root):
    packaged = peer("rdma-core-65") / "bin/cmtime"
    common = ("-C", ADDRESS, "-p", port := free_port(), "-P", 4, "-c", 5)
    commands = [(None, "-B", LINK, "-n", 3), (packaged, "-b", ADDRESS),
                (None, "-b", ADDRESS, "-L"), (packaged, "-b", ADDRESS, "-L")]
    peers = []
    for program, *flags in [commands.pop(root), *commands]:
        peers.append((program, starter(program)(*common, *flags)))
        if len(peers) == 1:
            wait_for_listener(peers[0][1], port)
    for program, process in peers:
        outcome = process.wait().expect(0)
        assert re.search(r"qp_conn +10\n", outcome.stdout)
        if program is None:
            assert_made_all(outcome, ["real"], 10)


@pytest.mark.not_on_iwarp("iWARP connects only real queue pairs")
def test_the_table_shows_a_planted_delay_in_its_row_and_unit():
    port = free_port()
    device = Device(delay("ibv_create_qp", 0.3, nth=3))
    client = ours("cmtime", "-p", port, "-c", 4, "-s", ADDRESS6, env=device.env)
    server = ours("cmtime", "-p", port, "-c", 4)
    outcome = client.wait()
    assert_made_all(outcome, ["real", "none"], 4)
    assert_made_all(server.wait(), ["real", "none"], 4)
    (_, with_qps), (_, without) = tables_of(outcome.stdout)
    per_iteration, total, per_connection, summed, longest, shortest = with_qps["create qp"]
    assert shortest < 300_000 <= longest <= summed <= total <= with_qps["full connect"][1]
    assert (per_iteration, per_connection) == (total // 4, summed // 4)
    assert without["create qp"] == [0] * 6
    assert_nothing_left(outcome)


@pytest.mark.parametrize("count", [COUNT - 5, COUNT + 5])
def test_both_ends_name_a_different_count(count):
    ends = run_pair(None, None, *QUICK, client_flags=("-s", ADDRESS, "-c", count))
    for outcome in [end.wait() for end in ends]:
        assert_fails_well(outcome, "another count", returncode=1)
        assert tables_of(outcome.stdout) == []


@pytest.mark.peers
@pytest.mark.parametrize("we_serve, count", [
    (False, COUNT - 5), pytest.param(True, COUNT - 5, marks=pytest.mark.full), (True, COUNT + 5)])
@pytest.mark.not_on_iwarp("the packaged cmtime needs one TCP port twice")
def test_a_packaged_end_with_a_different_count_is_named(peer, we_serve, count):
    packaged = peer("rdma-core-53") / "bin/cmtime"
    to_server = ("-s", ADDRESS, "-c", count)
    if we_serve:
        mine, _ = run_pair(None, packaged, server_flags=QUICK, client_flags=to_server)
    else:
        _, mine = run_pair(packaged, None, client_flags=(*to_server, *QUICK))
    assert_fails_well(mine.wait(), "another count", rdma=False)


@pytest.mark.not_on_iwarp("Soft-iWARP and the TCP channel share their ports")
def test_the_2013_wire_is_suggested_to_either_end():
    _, client = run_pair("cmtime", None, client_flags=("-s", ADDRESS, "--timeout", "1s"),
                         wait=wait_for_rdma_listener)
    assert_fails_well(client.wait(), "--wire 2013", returncode=1, rdma=False)
    server, _ = run_pair(None, "cmtime", client_flags=("-s", ADDRESS), wait=wait_for_rdma_listener)
    assert_fails_well(server.wait(), "--wire 2013", returncode=1, rdma=False)


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.not_on_iwarp("iWARP connects only real queue pairs")
def test_a_server_that_is_lost_midway(number):
    server, client = run_pair(None, None, *QUICK, server_flags=("-m", 200_000),
                              client_flags=("-s", ADDRESS))
    wait_until(lambda: rdma_objects().get("qp", 0) >= COUNT, "the client's QPs")
    server.signal(number)
    client.mark_fault()
    assert_fails_well(client.wait(), returncode=1, rdma=False)


@pytest.mark.full
def test_a_missing_peer_is_counted():
    outcome = ours("cmtime", *MESH, "-p", free_port(), "-P", 3, *QUICK).wait()
    assert_fails_well(outcome, "only 1 of 3 peers came", returncode=1)
