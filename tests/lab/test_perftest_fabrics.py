"""perftest's stand-ins on iWARP and on InfiniBand."""

import pytest

from support.failure import assert_fails_well
from support.network import ADDRESS
from support.perftest import DEBIAN_12, OURS, rows_of, run_pair, start, start_server

FULL = pytest.mark.full


@FULL
@pytest.mark.iwarp
@pytest.mark.two_cpus
@pytest.mark.parametrize("server, client", [(OURS, OURS), (OURS, DEBIAN_12), (DEBIAN_12, OURS)])
@pytest.mark.parametrize("program, flags", [
    ("ib_write_bw", "-n 50 -q 2"), ("ib_read_bw", "-n 50"), ("ib_read_lat", "-n 50"),
    ("ib_send_lat", "-n 50"), ("ib_send_bw", "-n 2000 -s 64 -r 30 -q 2"),
    ("ib_send_bw", "-n 500 -s 64 -r 30 -b")])
def test_iwarp_with_perftest_s_credits(program, flags, server, client):
    outcome = run_pair(program, f"-R {flags}", server=server, client=client)[1]
    assert "Transport type : IW" in outcome.stdout and len(rows_of(outcome)) == 1


@FULL
@pytest.mark.iwarp
def test_iwarp_needs_rdma_cm():
    assert_fails_well(start(OURS, "ib_write_bw").wait(), "give -R", returncode=3)


def on_infiniband(device, program, server_flags, client_flags):
    server = start_server(OURS, program, f"-d mlx5_2 -n 20 {server_flags}", env=device.env)
    client = start(OURS, program, f"-d mlx5_2 -n 20 {client_flags} -p", server.port, ADDRESS,
                   env=device.env)
    return client.wait(), server.wait()


@pytest.mark.parametrize("program, flags", [
    ("ib_write_bw", ""), pytest.param("ib_read_lat", "-x 0 -S 3", marks=FULL),
    pytest.param("ib_send_lat", "-c UD -e", marks=FULL)])
def test_infiniband_is_addressed_by_lid_unless_a_gid_is_named(infiniband, program, flags):
    device = infiniband.device()
    for end in on_infiniband(device, program, flags, flags):
        assert "Link type       : IB" in end.expect(0).stdout and "LID 0x12 " in end.stdout
        assert ("GID" in end.stdout) == ("-x" in flags)
    device.assert_clean()


@FULL
def test_a_gid_at_one_end_only_is_named_at_both(infiniband):
    for end in on_infiniband(infiniband.device(), "ib_write_bw", "", "-x 0"):
        assert_fails_well(end, "-x is given at one end only", returncode=1)
