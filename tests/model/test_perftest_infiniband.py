"""perftest's stand-ins on InfiniBand."""

import pytest

from support.device import Device
from support.failure import assert_fails_well
from support.network import ADDRESS
from support.perftest import OURS, start, start_server


def on_infiniband(device, program, server_flags, client_flags):
    server = start_server(OURS, program, f"-d mlx5_2 -n 20 {server_flags}", env=device.env)
    client = start(OURS, program, f"-d mlx5_2 -n 20 {client_flags} -p", server.port, ADDRESS,
                   env=device.env)
    return client.wait(), server.wait()


@pytest.mark.parametrize("program, flags", [
    ("ib_write_bw", ""), ("ib_read_lat", "-x 0 -S 3"),
    ("ib_send_lat", "-c UD -e")])
def test_infiniband_is_addressed_by_lid_unless_a_gid_is_named(infiniband, program, flags):
    device = Device(modes=["strict"])
    for end in on_infiniband(device, program, flags, flags):
        assert "Link type       : IB" in end.expect(0).stdout and "LID 0x12 " in end.stdout
        assert ("GID" in end.stdout) == ("-x" in flags)
    device.assert_clean()


def test_a_gid_at_one_end_only_is_named_at_both(infiniband):
    for end in on_infiniband(Device(modes=["strict"]), "ib_write_bw", "", "-x 0"):
        assert_fails_well(end, "-x is given at one end only", returncode=1)


@pytest.mark.full
@pytest.mark.kernel
def test_with_rdma_cm_a_server_measures_no_other_device_than_it_was_given(infiniband):
    server = start_server(OURS, "ib_write_bw", "-R -d mlx5_2")
    client = start(OURS, "ib_write_bw", "-R -p", server.port, ADDRESS).wait()
    assert_fails_well(server.wait(), "came to rxe0:1, and -d names mlx5_2:1", returncode=1)
    assert client.returncode == 1
