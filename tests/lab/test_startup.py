"""startup on Soft-RoCE."""

import signal

import pytest

from support.device import Device, delay, fail, flip, send_signal, swallow
from support.failure import assert_fails_well, assert_nothing_left
from support.outcome import find_step
from support.tool import Server, run, run_ok, start

COMMON = ["list_devices", "open_device", "alloc_pd", "reg_mr", "create_cq"]
POOL = ["exchange", "rtr_qp", "rts_qp", "first_message"]
ITEMS = {
    "cm": [*COMMON, "open_cm", "resolve_addr", "resolve_route", "create_qp", "init_qp",
           "cm_connect", "first_message"],
    "manual": [*COMMON, "query_port", "create_qp", "init_qp", *POOL],
    "pool": POOL,
}


def one_way(process, join, *more):
    return ("startup", "--process", process, "--join", join, "--iterations", 1, *more)


def items_of(result):
    return {item["name"]: item["mean_ns"] for item in result["details"]["waterfall"]}


@pytest.mark.not_on_iwarp("iWARP joins only through rdma_cm")
def test_every_way_is_itemised_and_adds_up():
    # A slow call makes the total long enough that a busy host cannot open a gap of 2% in it.
    device = Device(delay("ibv_post_send", 0.3, onwards=True), modes=["strict"])
    outcome = run_ok("startup", "--iterations", 1, env=device.env, deadline=110)
    assert [(entry["parameters"]["process"], entry["parameters"]["join"])
            for entry in outcome.results] == [(process, join) for process in ("fresh", "warm")
                                              for join in ITEMS]
    for result in outcome.results:
        items = items_of(result)
        assert list(items) == ITEMS[result["parameters"]["join"]]
        assert all(find_step(result, name)["count"] == 1 for name in items)
        assert sum(items.values()) == pytest.approx(find_step(result, "first_byte")["mean_ns"],
                                                    rel=0.02)
        assert items["first_message"] > 0.3e9
    assert max(map(len, outcome.stdout.splitlines())) <= 100
    device.assert_clean()
    assert_nothing_left(outcome)


@pytest.mark.parametrize("process, join, fault, item", [
    ("fresh", "cm", delay("ibv_reg_mr", 1, role="client"), "reg_mr"),
    ("fresh", "manual", delay("ibv_create_qp", 1, nth=2, role="server"), "exchange"),
    ("warm", "pool", delay("ibv_create_qp", 1, nth=2), None),
])
def test_a_held_call_moves_its_item_alone(process, join, fault, item):
    """A fresh process counts its calls from 1 again, which shows that it is one."""
    result = run_ok(*one_way(process, join), env=Device(fault).env).result
    assert [name for name, mean in items_of(result).items() if mean > 1e9] == [item] * bool(item)
    assert (find_step(result, "first_byte")["mean_ns"] > 1e9) == bool(item)
    assert item or find_step(result, "fill_pool")["mean_ns"] > 1e9


@pytest.mark.not_on_iwarp("iWARP joins only through rdma_cm")
def test_over_ipv6_to_a_server(server):
    outcome = run_ok("startup", server.peer6, "--process", "warm", "--iterations", 3)
    assert [(entry["parameters"]["gid_index"], entry["metrics"]["completed"])
            for entry in outcome.results] == [(2, 3)] * 3


@pytest.mark.parametrize("process, join, fault, words", [
    ("fresh", "cm", fail("ibv_reg_mr", role="client"), "ibv_reg_mr"),
    ("warm", "manual", flip(2, 0), "corrupt"),
    *(pytest.param(*case, marks=pytest.mark.full) for case in [
        ("warm", "cm", fail("ibv_create_qp", role="server"), "ibv_create_qp"),
        ("warm", "cm", swallow("rdma_connect"), "cm_connect|answer"),
        ("fresh", "pool", swallow("send_completion"), "completion"),
        ("fresh", "manual", send_signal("ibv_create_cq", signal.SIGKILL, role="client"), "fresh"),
    ]),
])
def test_a_fault_fails_well_and_is_no_sample(process, join, fault, words):
    device = Device(fault)
    outcome = run(*one_way(process, join, "--timeout", "4s"), env=device.env)
    device.assert_fired()
    assert_fails_well(outcome, words, returncode=1)
    assert (outcome.step("first_byte")["count"], outcome.step("first_byte")["failed"]) == (0, 1)


@pytest.mark.full
def test_the_lock_limit_is_named():
    outcome = run(*one_way("fresh", "manual"), user=True, ulimits=["-l 512"])
    assert_fails_well(outcome, "1 MiB", "ulimit -l")


@pytest.mark.full
@pytest.mark.parametrize("victim, number", [("client", signal.SIGINT), ("server", signal.SIGKILL)])
def test_a_signal_ends_the_run_and_its_fresh_process(server, victim, number):
    client = start("startup", server.peer, "--process", "fresh", "--iterations", 10_000)
    server.wait_for_session()
    client.mark_fault()
    (client if victim == "client" else server).signal(number, descendants=victim == "server")
    assert_fails_well(client.wait(), returncode=130 if victim == "client" else 1)


@pytest.mark.full
@pytest.mark.newest
def test_between_hosts():
    outcome = run_ok("startup", Server(host=2).peer, "--iterations", 1)
    assert [entry["status"] for entry in outcome.results] == ["ok"] * 6
