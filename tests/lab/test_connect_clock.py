"""The test of a clock is a known delay, in a guest that counts instructions and so has no noise."""

import json
import shlex

import pytest

from support.device import Device, delay
from support.paths import CHECKOUT
from support.process import run_command

HELD_NS = 5_000_000
CLIENT = {"client full_connect"}
HANDSHAKE = CLIENT | {"client cm_connect"}
ANSWER = HANDSHAKE | {"server accept_to_established"}
REQUEST = HANDSHAKE | {"server request_to_accept"}

# The warm-up makes each call first, and an end's listener or anchor makes the first ids.
CASES = [
    ("client", "rdma_create_id", 5, CLIENT | {"client create_id"}),
    ("client", "rdma_bind_addr", 5, CLIENT | {"client bind_addr"}),
    ("client", "rdma_resolve_addr", 3, CLIENT | {"client resolve_addr"}),
    ("client", "rdma_resolve_route", 3, CLIENT | {"client resolve_route"}),
    ("client", "ibv_create_qp", 3, CLIENT | {"client create_qp"}),
    ("client", "rdma_init_qp_attr", 4, CLIENT | {"client init_qp_attr"}),
    ("client", "ibv_modify_qp", 4, CLIENT | {"client init_qp"}),
    ("client", "rdma_connect", 3, HANDSHAKE),
    ("client", "rdma_init_qp_attr", 5, ANSWER | {"client rtr_qp_attr"}),
    ("client", "ibv_modify_qp", 5, ANSWER | {"client rtr_qp"}),
    ("client", "rdma_init_qp_attr", 6, ANSWER | {"client rts_qp_attr"}),
    ("client", "ibv_modify_qp", 6, ANSWER | {"client rts_qp"}),
    ("client", "rdma_establish", 3, ANSWER | {"client establish"}),
    ("client", "rdma_disconnect", 3, {"client disconnect"}),
    ("client", "ibv_destroy_qp", 3, {"client destroy_qp"}),
    ("client", "rdma_destroy_id", 4, {"client destroy_id"}),
    ("server", "ibv_create_qp", 3, REQUEST | {"server create_qp"}),
    ("server", "rdma_accept", 3, REQUEST | {"server accept"}),
    ("server", "rdma_disconnect", 3, {"client disconnect", "server disconnect"}),
]


# Both ends and the kernel's workers share one CPU. Under the ordinary scheduler the tick
# decides who runs first, and one's work then lands in another's step. Under SCHED_FIFO each runs
# until it blocks, in the order in which they were woken.
IN_TURN = "chrt --fifo"
WORKERS_IN_TURN = f"for id in $(pgrep '^(ksoftirqd|kworker)'); do {IN_TURN} --pid 1 $id || :; done"


def run_and_keep(device, name):
    """Its files stay in the guest until the end: waiting for the host makes the clock leap."""
    settings = {**device.env, "TEST_DEVICE_LOG": f"/dev/shm/{name}.log"}
    return f"{IN_TURN} 1 " + shlex.join([
        "env", *(f"{key}={value}" for key, value in settings.items()), "rdmascope", "connect",
        "--window", "1", "--connections", "3", "--quiet", "--json", f"/dev/shm/{name}.json"])


@pytest.mark.boots
@pytest.mark.time_limit(900)
def test_a_held_call_moves_its_step_and_those_around_it_and_no_other(scratch):
    devices = [Device(), *(Device(delay(call, HELD_NS / 1e9, nth, role=role))
                           for role, call, nth, _ in CASES)]
    script = [
        # Loading the other providers would take half of every run.
        "find /etc/libibverbs.d -type f ! -name rxe.driver -delete",
        # A first run, of no account, brings the program into the guest's cache, and starts workers.
        run_and_keep(devices[1], "first"), WORKERS_IN_TURN,
        *map(run_and_keep, devices, range(len(devices))), "cp /dev/shm/* ."]
    run_command(CHECKOUT / "lab/run", "--count-instructions", "sh", "-ec", "\n".join(script),
                cwd=scratch, deadline=880).expect(0)

    paths = [scratch / f"{number}.json" for number in range(len(devices))]
    plain, *held = ({f"{step['side']} {step['name']}": step["sum_ns"]
                     for step in json.loads(path.read_text())["results"][0]["steps"]}
                    for path in paths)
    for (role, call, _, expected), device, path, sums in zip(CASES, devices[1:], paths[1:], held):
        device.log = path.with_suffix(".log")
        device.assert_fired()
        for name, total in sums.items():
            moved = pytest.approx(HELD_NS * (name in expected), abs=500_000)
            assert total - plain[name] == moved, f"{name}, with the {role}'s {call} held"
