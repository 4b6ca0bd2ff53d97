"""perftest's stand-ins on iWARP."""

import pytest

from support.failure import assert_fails_well
from support.perftest import DEBIAN_12, OURS, rows_of, run_pair, start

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
