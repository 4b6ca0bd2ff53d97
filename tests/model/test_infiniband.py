"""Two hosts with eight InfiniBand ports without IPoIB, which meet over a management RoCE port."""

import json

import pytest

from support.device import Device, reject
from support.failure import assert_fails_well
from support.mesh import serve_on
from support.old_tools import ours, wait_for_rdma_listener
from support.process import Process, run_command
from support.stages import in_the_lab
from support.tool import Server, free_port, run, run_ok, start, wait_for_listener
from support.wire import PORT, TEST_QP, Wire

pytestmark = pytest.mark.newest

KERNEL, FULL = pytest.mark.kernel, pytest.mark.full
FEW = ("--size", "4K", "--iterations", 20, "--verify", "--wait", "event")
COMMANDS = {
    "bandwidth": ("bandwidth", *FEW),
    "latency": ("latency", *FEW),
    "datagrams": ("latency", *FEW, "--qp-type", "ud"),
    "through_cm": ("bandwidth", *FEW, "--join", "cm", "--qps", 3),
    "check": ("check", "--connections", 3),
    "connect": ("connect", "--connections", 3, "--private-data", 56),
    "startup": ("startup", "--iterations", 1, "--process", "fresh"),
}
EACH_COMMAND = ["bandwidth", "latency", "datagrams",
                *map(in_the_lab, ("through_cm", "check", "connect", "startup"))]


@pytest.fixture
def device(infiniband):
    return Device(modes=["strict"])


def run_between(device, *arguments):
    outcome = run_ok(*arguments, Server(host=2, env=device.env).peer, env=device.env)
    assert {result["status"] for result in outcome.results} == {"ok"}
    device.assert_clean()
    return outcome


def ports_used(outcome):
    return [(host["device"]["name"], host["device"]["link_layer"])
            for host in outcome.document["hosts"]]


@pytest.mark.parametrize("command", EACH_COMMAND)
def test_the_management_port_is_passed_over(infiniband, device, command):
    outcome = run_between(device, *COMMANDS[command])
    # On a busy host another rail may answer before the first.
    assert ports_used(outcome) in [[(port.name, "InfiniBand")] * 2 for port in infiniband.ports
                                   if port.lid]


@pytest.mark.parametrize("command", EACH_COMMAND)
def test_a_partition_is_matched_by_value_and_a_required_grh_is_given(infiniband, device, command):
    """The default partition is of no use, since both ends are only limited members of it."""
    for port in filter(lambda port: port.lid, infiniband.ports):
        port.keys = [0x7fff, 0x8001, 0x8002, 0] if port.host == 1 else [0x7fff, 0, 0, 0x0002]
        port.requires_grh = port.host == 2
    outcome = run_between(device, *COMMANDS[command], "--device", "mlx5_5")
    assert ports_used(outcome) == [("mlx5_5", "InfiniBand")] * 2


@pytest.mark.parametrize("command", ["bandwidth", in_the_lab("connect")])
def test_dead_slow_and_differently_cabled_ports(infiniband, device, command):
    infiniband.port(host=1, rail=0).state = "DOWN"
    infiniband.port(host=2, rail=1).lanes = 1
    infiniband.port(host=2, rail=2).name = "mlx5_7"
    infiniband.port(host=2, rail=7).name = "mlx5_2"
    for rail in range(3, 8):
        infiniband.port(host=2, rail=rail).state = "INIT"
    outcome = run_between(device, *COMMANDS[command])
    assert [name for name, _ in ports_used(outcome)] == ["mlx5_2", "mlx5_7"]


@pytest.mark.parametrize("command", ["bandwidth", in_the_lab("connect")])
def test_ports_on_different_rails_fail_without_advice_for_roce(infiniband, device, command):
    outcome = run(*COMMANDS[command], Server(host=2, env=device.env).peer, "--device", "mlx5_0",
                  "--peer-device", "mlx5_1", "--timeout", "2s", env=device.env)
    assert_fails_well(outcome, rdma=False)
    assert "4791" not in outcome.output and "RoCE" not in outcome.output


@FULL
@KERNEL
def test_a_trace_pairs_the_two_ends_of_each_connection(infiniband, device, scratch):
    run_between(device, *COMMANDS["connect"], "--trace", scratch / "trace.json")
    events = json.loads((scratch / "trace.json").read_text())["traceEvents"]
    accepts = [event for event in events if event["name"] == "accept"]
    assert {event["args"]["connection"] for event in accepts} == {0, 1, 2}


@FULL
@KERNEL
@pytest.mark.parametrize("we_serve", [True, False])
@pytest.mark.parametrize("rail, space", [(0, "tcp"), (3, "ib")])
def test_ucmatose_by_gid_with_the_original(infiniband, device, we_serve, rail, space):
    client_gid, server_gid = (infiniband.port(host, rail).gid for host in (1, 2))
    common = ("ucmatose", "-f", "gid", "-P", space, "-p", free_port(), "-c", 2)
    server = (ours if we_serve else Process)(*common, "-b", server_gid, host=2, env=device.env)
    wait_for_rdma_listener(server, common[6], host=2)
    client = (Process if we_serve else ours)(*common, "-s", server_gid,
                                             *(("-b", client_gid) if rail else ()), env=device.env)
    served, dialled = server.wait().expect(0), client.wait().expect(0)
    assert (served if we_serve else dialled).metrics["messages"] == 40
    assert not device.violations()


@FULL
@KERNEL
def test_ucmatose_lists_the_gids_when_given_another(infiniband, device):
    outcome = ours("ucmatose", "-f", "gid", "-b", "fe80::9", env=device.env).wait()
    assert_fails_well(outcome, f"{infiniband.port(1, 7).gid} .mlx5_7:1", returncode=3, rdma=False)


@pytest.mark.parametrize("server_device, returncode", [("mlx5_4", 0), ("mlx5_5", 1)])
def test_the_rails_hold_for_a_packaged_program(infiniband, server_device, returncode):
    common = ("ibv_rc_pingpong", "-e", "-n", 3, "-p", port := free_port())
    wait_for_listener(Process(*common, "-d", server_device, host=2), port)
    run_command(*common, "-d", "mlx5_4", "host2").expect(returncode)


def test_a_mesh_of_servers_needs_only_their_subnet(infiniband):
    result = run_ok("mesh", "--hosts", serve_on(1, 2), "--benchmark", "latency", *FEW, "--device",
                    "mlx5_0,mlx5_1", "--slow-factor", 1000).result
    assert result["metrics"]["flows"] >= 4 and result["metrics"]["failed_flows"] == 0


def test_a_client_cannot_skip_the_proof_of_its_port(infiniband):
    third = {"gid": [254, 128] + [0] * 13 + [9], "lid": 999}
    wire = Wire(Server("--allow-mesh", "192.0.2.0/24", host=2)).greet()
    wire.send("run", benchmark="doctor", parameters={})
    assert wire.receive()["type"] == "accepted"
    wire.send("ports", offers=[dict(third, port="mlx5_0:1", fabric=0, partition_keys=[0xffff])])
    assert wire.receive()["needs_proof"] == [True]
    wire.send("choice", pair={"own": 0, "peer": 0}, holds=True)
    wire.send("question", about=PORT, port={"port": dict(third, mtu_bytes=1024, read_depth=1)})
    wire.receive()
    wire.send("question", about=TEST_QP, mtu=1024, target={"qp": 17})
    assert "may not send RDMA packets to LID 999" in json.dumps(wire.receive())
    wire.close()


def test_a_mesh_needs_no_ipoib(infiniband, device):
    env = device.env
    mesh = ("mesh", "--ranks", 2, "--root", f"host1:{free_port()}", "--benchmark", "latency", *FEW,
            "--rounds", 1, "--slow-factor", 1000)
    start(*mesh, "--rank", 1, host=2, json=False, env=env)
    result = run_ok(*mesh, "--rank", 0, env=env).result
    devices = [one["device"] for one in result["details"]["endpoints"]]
    assert sorted(devices) == sorted([f"mlx5_{port}:1" for port in range(8)] * 2)
    assert result["metrics"]["flows"] >= 8 and result["metrics"]["failed_flows"] == 0


def test_each_port_has_its_own_intervals(infiniband, device):
    outcome = run_ok("bandwidth", "--device", "mlx5_0,mlx5_1", "--size", 64, "--wait", "event",
                     "--live", "-", env=device.env)
    lines = [json.loads(line) for line in outcome.stdout.splitlines()]
    for port in outcome.result["details"]["ports"]:
        own = [line["messages"] for line in lines if line["device"] == port["device"]]
        assert sum(own) == port["messages"] > 0


@FULL
@KERNEL
def test_doctor_needs_no_ipoib(device):
    env = device.env
    alone = run_ok("doctor", env=env)
    peer = Server(host=2, env=env).peer
    outcome = run_ok("doctor", peer, env=env)
    for result in alone.result, outcome.result:
        assert {check["status"] for check in result["details"]["checks"]} == {"ok"}, str(outcome)
    found = {check["name"]: check for check in outcome.result["details"]["checks"]}
    assert found["route"]["finding"].endswith("by LID")
    assert found["rdma_cm"]["finding"].endswith("by GID")

    outcome = run("doctor", peer, "--device", "mlx5_0", "--peer-device", "mlx5_1", "--timeout",
                  "2s", env=env).expect(1)
    assert "InfiniBand packets do not arrive" in outcome.stderr, str(outcome)
    assert not any(word in outcome.stderr for word in ("4791", "firewall", "IPoIB"))


@FULL
@KERNEL
def test_a_listener_by_gid_in_a_pod_is_named(infiniband):
    """Host 2 is a network namespace, where a real kernel rejects every such request."""
    device = Device(reject(onwards=True), role="server")
    assert_fails_well(run("check", Server(host=2, env=device.env).peer, env=Device().env),
                      "by GID only in the host's", "IPoIB address", returncode=1)
