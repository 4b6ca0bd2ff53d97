"""Which ports a run takes, and which it may send to."""

import json

import pytest

from support.adapters import cable
from support.device import Device
from support.mesh import start_ranks
from support.tool import Server, run_ok
from support.wire import PORT, TEST_QP, Wire

FEW = ("--iterations", 5, "--wait", "event")


@pytest.mark.parametrize("claims_to_probe", [False, True])
def test_a_client_cannot_aim_the_server_at_a_third_host(claims_to_probe):
    third = {"gid": [0] * 10 + [255, 255, 192, 0, 2, 3], "lid": 0}
    wire = Wire(Server(host=2)).greet()
    wire.send("run", benchmark="doctor", parameters={})
    assert wire.receive()["type"] == "accepted"
    wire.send("ports", offers=[dict(third, port="mlx5_0:1", fabric=1, gid_index=1)])
    assert wire.receive()["needs_proof"] == [True]
    pair = {"own": 0, "peer": 0}
    secret = ""
    if claims_to_probe:
        wire.send("probe", pairs=[[pair, 17]])
        secret = wire.receive()["targets"][0][1]
    wire.send("choice", pair=pair, holds=True, answer=secret)
    wire.send("question", about=PORT, port={"port": dict(third, mtu_bytes=1024, read_depth=1)})
    wire.receive()
    wire.send("question", about=TEST_QP, mtu=1024, target={"qp": 17, "buffer": 0, "key": 0})
    assert "may not send RDMA packets to 192.0.2.3" in json.dumps(wire.receive())
    wire.close()


def test_a_mesh_takes_lists_of_devices(model):
    cable(model, hosts=[1], rails=range(3))
    mesh = ("--benchmark", "latency", *FEW, "--device")
    outcome = start_ranks(2, *mesh, "^mlx5_1,mlx5_2")[0].wait().expect(0)
    assert {one["device"] for one in outcome.result["details"]["endpoints"]} == {"mlx5_0:1"}
    outcome = start_ranks(2, *mesh, "mlx5_0,mlx5_88")[0].wait().expect(3)
    assert "no RDMA device mlx5_88" in outcome.stderr


def test_only_the_chosen_device_is_opened(model):
    cable(model, hosts=[1], rails=range(3))
    device = Device(modes=["trace"])
    run_ok("bandwidth", *FEW, env=device.env)
    assert [device.calls(role)["ibv_query_port"] for role in ("client", "server")] == [1, 1]


@pytest.mark.parametrize("name, status", [("absent0", 3), ("mlx5_0", 0)])
def test_a_mesh_opens_only_the_devices_that_it_is_given(model, name, status):
    cable(model, hosts=[1], rails=range(3))
    device = Device(modes=["trace"])
    ranks = start_ranks(2, "--benchmark", "latency", *FEW, "--device", name, env=device.env)
    ranks[0].wait().expect(status)
    calls = {record.text for record in device.records("call")}
    assert ("ibv_open_device" in calls) == (status == 0)
