"""The flags and the defaults that perftest has gained since the packaged releases."""

import os
import re
from pathlib import Path

import pytest

from support.device import Device
from support.gpu import GpuServer
from support.network import ADDRESS
from support.perftest import DEBIAN_13, OURS, rows_of, run_pair, start, start_server
from support.process import wait_until


@pytest.mark.parametrize("program, transports", [
    ("ib_write_bw", "RC/UC"), ("ib_read_lat", "RC"), ("ib_atomic_bw", "RC"),
    ("ib_send_lat", "RC/UC/UD")])
def test_the_help_lists_the_transports_that_run(program, transports):
    text = start(OURS, program, "--help").wait().expect(0).stdout
    assert re.findall(r"--connection=<(.*?)>", text) == [transports]
    assert "--use_cuda=<" in text
    for transport in transports.split("/"):
        run_pair(program, f"-n 5 -c {transport}")


@pytest.mark.parametrize("flags, line", [
    ("", "ibv_wr* API     : ON"), ("--use_old_post_send", "ibv_wr* API     : OFF"),
    ("--no_lock", "Lock-free      : ON"), ("--cqe_poll 3", "CQE Poll Batch  : 3"),
    ("--send_with_imm", "Send_imm BW Test")])
def test_a_flag_is_shown_as_in_force(flags, line):
    device = Device(modes=["trace", "strict"])
    for end in run_pair("ib_send_bw", f"-n 50 -s 64 -Q 1 {flags}", env=device.env):
        assert line in end.stdout and rows_of(end)[0][:2] == [64, 50]
    domains = [one for one in device.records("attribute") if one.text == "thread domain"]
    assert len(domains) == (2 if flags == "--no_lock" else 0)
    device.assert_clean()


@pytest.mark.parametrize("program", ["ib_write_bw", "ib_read_bw", "ib_send_bw"])
def test_each_qp_has_a_region_and_a_label_of_its_own(program):
    device = Device(modes=["trace"])
    flags = "-n 8 -q 3 -b -s 4096 --mr_per_qp"
    run_pair(program, f"{flags} --flow_label 7,0x10", env=device.env)
    assert device.calls()["ibv_reg_mr"] == 2 * 2 * 3  # At two ends, to send from and to lend.
    labels = [one.text for one in device.records("attribute") if one.text.startswith("flow")]
    assert sorted(labels) == ["flow label 16"] * 2 + ["flow label 7"] * 4
    for ends in {"server": DEBIAN_13}, {"client": DEBIAN_13}:
        run_pair(program, flags, **ends)


@pytest.mark.parametrize("flags, cpus", [("", "last"), ("--disable_numa", "all"),
                                         ("--pin_cores {first}", "first"),
                                         ("--numa_node 0", "all")])
def test_it_runs_on_the_device_s_numa_node(model, flags, cpus):
    allowed = os.sched_getaffinity(0)
    of_node = {int(path.name[3:]) for path in Path("/sys/devices/system/node/node0").glob("cpu*")
               if path.name[3:].isdigit()}
    if "numa_node" in flags and not of_node >= allowed:
        pytest.skip("this process may use other CPUs than those of NUMA node 0")
    model.update()
    (model.tree_of(1) / "class/infiniband/mlx5_0/device/local_cpulist").write_text(
        str(max(allowed)))
    server = start_server(OURS, "ib_write_bw", flags.format(first=min(allowed)))
    start(OURS, "ib_write_bw", "--run_infinitely -s 64 -p", server.port, ADDRESS)
    wait_until(lambda: "remote address" in server.stdout, "the server's QP")
    assert os.sched_getaffinity(server.pid) == {"last": {max(allowed)}, "first": {min(allowed)},
                                                "all": allowed}[cpus]


def test_counters_stand_under_the_row(model):
    flags = "-n 5 -W counters/port_xmit_data,hw_counters/out_of_sequence"
    server = start_server(OURS, "ib_write_bw", f"{flags} -D 2")
    client = start(OURS, "ib_write_bw", flags, "-D 2 -s 64 -p", server.port, ADDRESS)
    client.wait_for_output("remote address")
    (model.tree_of(1) / "class/infiniband/mlx5_0/ports/1/counters/port_xmit_data").write_text("25")
    assert re.search(r"\d\n\tcounters/port_xmit_data=25\n\thw_counters/out_of_sequence=0\n\n-",
                     client.wait().expect(0).stdout)


@pytest.mark.parametrize("flags, said, status", [
    ("-W counters/nothing", "no counter counters/nothing", 3),
    ("--numa_node 999", "no CPU", 2), ("--pin_cores 1023", "--pin_cores names CPU", 2),
    ("--flow_label 0x100000", "20 bits", 2), ("--use_data_direct", "--use_cuda_dmabuf", 2),
    ("--send_with_imm", "does not apply", 2)])
def test_what_cannot_be_had_is_named(flags, said, status):
    server = start_server(OURS, "ib_write_bw")
    outcome = start(OURS, "ib_write_bw", flags, "-p", server.port, ADDRESS).wait()
    server.kill()
    assert outcome.returncode == status and said in " ".join(outcome.stderr.split()), outcome


@pytest.mark.parametrize("flags, way", [("", "dmabuf"),
                                        ("--use_cuda_dmabuf --use_data_direct", "data-direct")])
def test_data_direct_is_used_only_when_it_is_asked_for(infiniband, flags, way):
    (server := GpuServer()).make_grace(has_data_direct=True)
    device = server.device(infiniband, modes=["dmabuf", "grace"])
    for end in run_pair("ib_write_bw", f"-n 5 -d mlx5_0 --use_cuda 0 {flags}", env=device.env):
        assert end.result["parameters"]["gpu_registration"] == way
    device.assert_clean()
