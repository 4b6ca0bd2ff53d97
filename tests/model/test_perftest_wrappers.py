"""The command lines of public health checks, each read as its wrapper reads it."""

import re
import socket

import pytest

from support.device import Device
from support.network import ADDRESS, DEVICE
from support.perftest import OURS, start, start_server
from support.tool import free_port, wait_for_listener

pytestmark = [pytest.mark.two_cpus, pytest.mark.full]


def instant():
    """For the lines that send tens of gigabytes."""
    return Device(modes=["instant", "spare-cm"]).env


def client_of(program, flags, server_flags=None, **options):
    server = start_server(OURS, program, server_flags or flags, **options)
    client = start(OURS, program, flags, "-p", server.port, ADDRESS, **options).wait(100).expect(0)
    client.server = server.wait().expect(0)
    return client


def field(line, number):
    """As awk counts them."""
    return float(line.split()[number - 1])


def first_line(outcome, pattern):
    return next(line for line in outcome.output.splitlines() if re.search(pattern, line))


def gigabits(result, metric="bytes_per_second"):
    return pytest.approx(result["metrics"][metric] * 8 / 1e9, abs=0.006)


def mean_without_the_two_slowest(outcome, halves):
    kept = sorted(outcome.result["details"]["round_trips_ns"])[:-2]
    return pytest.approx(sum(kept) / len(kept) / 1e3 / halves, abs=0.006)


def test_azure_takes_the_mean_from_the_first_line_with_the_size():
    client = client_of("ib_write_bw", f"-s 1048576 -D 10 -x 0 -F --report_gbits --perform_warm_up "
                                      f"-d {DEVICE} -q 2")
    assert field(first_line(client, "1048576"), 4) == gigabits(client.result)
    assert client.result["elapsed_ns"] == 6_000_000_000


def test_oracle_takes_the_peak_after_six_spaces():
    client = client_of("ib_write_bw", f"-F -q 2 -x 3 --report_gbits -d {DEVICE}")
    peak = field(first_line(client, "65536      10000"), 3)
    assert peak == gigabits(client.result, "peak_bytes_per_second")
    assert client.metrics["peak_bytes_per_second"] >= client.metrics["bytes_per_second"]


def test_oracle_takes_the_mean_latency():
    client = client_of("ib_write_lat", f"-F -x 3 -s 8 -n 10000 -d {DEVICE}")
    assert field(first_line(client, r"^ 8 +10000"), 6) == mean_without_the_two_slowest(client, 2)


@pytest.mark.kernel
def test_oracle_s_kubernetes_line_with_a_type_of_service(network):
    network.change_addresses("add 198.51.100.1/24")
    client = client_of("ib_write_bw", f"-F -x 3 --report_gbits -R -T 41 -q 4 -d {DEVICE}")
    assert field(first_line(client, r"^ 65536 +20000 "), 4) == gigabits(client.result)
    assert "TOS    : 41" in client.stdout


def assert_sweep_is_read(client, lines):
    assert [field(line, 1) for line in lines] == [2**power for power in range(1, 24)]
    assert [field(line, 4) for line in lines] == [gigabits(result) for result in client.results]


@pytest.mark.kernel
@pytest.mark.parametrize("program, flags", [
    ("ib_write_bw", f"-d {DEVICE} -R -a --report_gbits"),
    ("ib_read_bw", "-a -F --report_gbits -R -q 1 -n 1000")], ids=["network-operator", "stackhpc"])
def test_a_sweep_is_the_rows_of_five_numbers_after_the_heading(program, flags):
    client = client_of(program, flags, env=instant())
    table = client.stdout.partition("#bytes")[2].splitlines()[1:]
    assert_sweep_is_read(client, [line for line in table if len(line.split()) == 5])


def test_ngc_takes_the_mean_from_the_file_and_its_server_prints_that_alone(scratch):
    flags = f"-d {DEVICE} -D 4 -s 65536 -F --report_gbit -b -q 4"
    client = client_of("ib_read_bw", f"{flags} --out_json --out_json_file={scratch}/F",
                       server_flags=f"{flags} --output=bandwidth")
    line = next(line for line in (scratch / "F").read_text().splitlines() if "BW_average" in line)
    assert float(line.split(":")[1].split(",")[0]) == gigabits(client.result)
    assert float(client.server.stdout) == gigabits(client.result)


def test_superbench_sweeps_on_a_port_that_it_holds_bound():
    flags = f"-a -F --iters=20000 -d {DEVICE} -p {(port := free_port())} -x 0 --report_gbits"
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("", port))
        server = start(OURS, "ib_write_bw", flags, env=instant())
        wait_for_listener(server, port)
        client = start(OURS, "ib_write_bw", flags, "localhost", env=instant()).wait().expect(0)
    assert_sweep_is_read(client, [line for line in client.output.splitlines()
                                  if len(line.split()) == 5 and line.split()[0].isdigit()])


def test_superbench_takes_the_sixth_of_nine_numbers():
    client = client_of("ib_send_lat", f"-F -n 5000 -d {DEVICE} -s 8 --report_gbits")
    assert "BW" not in client.output
    line = first_line(client, r"^\s*(\s[\d.]+\s*){9}$")
    assert field(line, 6) == mean_without_the_two_slowest(client, 2)


def test_mooncake_names_the_host_first():
    def first_row(program):
        server = start_server(OURS, program, f"--ib-dev={DEVICE}")
        client = start(OURS, program, ADDRESS,
                       f"--ib-dev={DEVICE} -p {server.port}").wait().expect(0)
        return client, first_line(client, r"^\s*\d+\s")

    client, line = first_row("ib_write_bw")
    assert field(line, 4) == pytest.approx(client.metrics["bytes_per_second"] / 2**20, abs=0.006)
    client, line = first_row("ib_read_lat")
    assert field(line, 6) == mean_without_the_two_slowest(client, 1)


def test_sichek_takes_the_mean_of_a_timed_run():
    client = client_of("ib_read_lat", f"-s 65536 -D 2 -x 3 -F --report_gbits -d {DEVICE}")
    mean = field(first_line(client, r"^\s*65536\s"), 3)
    assert mean == pytest.approx(2e6 / client.step("round_trip")["count"], abs=0.006)
