"""What differs between drivers, and what a job would get from each."""

import pytest

from support.device import Device
from support.failure import assert_fails_well
from support.mesh import culprits, host_file, serve_on
from support.perftest import run_pair
from support.stages import in_the_lab
from support.tool import Server, run, run_ok

FEW = ("--iterations", 8, "--size", 64, "--wait", "event")


def connections(model):
    return set(model.records("connection"))


@pytest.mark.parametrize("options, expected", [
    ("", "retries 7 timeout 17"), ("--timeout 3s", "retries 7 timeout 15"),
    ("--timeout 1m", "retries 7 timeout 17"), ("--ack-timeout 9 --retry-count 2",
                                               "retries 2 timeout 9")])
def test_a_qp_retries_for_as_long_as_the_timeout_allows(model, options, expected):
    run_ok("latency", *FEW, *options.split())
    assert {text.partition(" ece")[0] for text in connections(model)} == {expected}


@pytest.mark.parametrize("server_has, options, agreed", [
    (0x1000_0003, "", "0x10000003"), (0x1000_0006, "", "0x10000002"), (0, "", "0"),
    (0x1000_0003, "--ece off", "0"), (0x1000_0001, "--qps 3 --threads 2", "0x10000001")])
def test_both_ends_use_the_ece_that_they_share(model, server_has, options, agreed):
    model.port(host=2).ece = server_has
    outcome = run_ok("bandwidth", Server(host=2).peer, *FEW, *options.split())
    assert {text.partition("ece ")[2] for text in connections(model)} == {agreed}
    assert outcome.result["parameters"]["ece"] == ("off" if agreed == "0" else "on")
    assert ("ECE" in outcome.stdout) == (agreed != "0")


def test_ece_that_is_asked_for_and_not_had_is_refused(model):
    model.port(host=2).ece = 0
    assert_fails_well(run("latency", Server(host=2).peer, *FEW, "--ece", "on"), "no ECE",
                      returncode=3)


@pytest.mark.parametrize("server_has, agreed", [in_the_lab(0x1000_0006, "0x10000002"),
                                                in_the_lab(0, "0")])
@pytest.mark.newest
def test_rdma_cm_carries_ece_too(infiniband, server_has, agreed):
    for port in infiniband.ports:
        port.ece = server_has if port.host == 2 else 0x1000_0003
    device = Device()
    outcome = run_ok("bandwidth", Server(host=2, env=device.env).peer, *FEW, "--join", "cm",
                     env=device.env)
    assert {text.partition("ece ")[2] for text in connections(infiniband)} == {agreed}
    assert outcome.result["parameters"]["ece"] == ("off" if agreed == "0" else "on")


def test_a_mesh_makes_new_qps_and_keeps_its_memory(model):
    """The model takes a QP that is used again through RESET for a violation."""
    device = Device(modes=["trace"])
    hosts = host_file(*(Server("--allow-mesh", "any", host=host, env=device.env).peer
                        for host in (1, 2, 3, 4)))
    outcome = run_ok("mesh", "--hosts", hosts, "--benchmark", "bandwidth", "--pattern", "pairs",
                     *FEW)
    assert outcome.metrics["flows"] == 12 and len(model.records("connection")) == 24
    assert device.calls("server")["ibv_reg_mr"] <= 4 * 3  # For probes, and as each end.


def test_each_thread_has_a_doorbell_of_its_own():
    device = Device(modes=["trace"])
    run_ok("bandwidth", *FEW, "--threads", 3, "--qps", 6, env=device.env)
    assert [one.role for one in device.records("attribute")
            if one.text == "thread domain"].count("client") == 3
    device.assert_clean()


@pytest.mark.parametrize("options, places", [
    ("--size 8", 64), ("--size 8 --batch 1 --receive-depth 8", 64), ("--size 1K", 4),
    ("--size 8K", 1)])
def test_small_receives_walk_through_a_page(options, places):
    device = Device(modes=["trace", "strict"])
    run_ok("bandwidth", "--op", "send", "--iterations", 200, *options.split(), env=device.env)
    assert len({one.text for one in device.records("receive") if one.role == "server"}) == places
    device.assert_clean()


def test_an_inline_size_that_hns_lowers_is_noticed():
    device = Device(modes=["strict", "hns"], max_inline=32)
    assert run_ok("latency", *FEW, env=device.env).result["parameters"]["inline"] == 0
    device.assert_clean()
    assert_fails_well(run("latency", *FEW, "--inline", 64, env=device.env), "its limit is 32",
                      returncode=3)


@pytest.mark.parametrize("provider", ["bnxt_re", "irdma", "hns"])
def test_a_provider_without_uc_says_so(provider):
    assert_fails_well(run("bandwidth", "--qp-type", "uc", env=Device(modes=[provider]).env),
                      "has no UC", "--qp-type rc or ud", returncode=3)


def test_bnxt_re_sends_nothing_inline_in_bulk_and_is_given_time_to_count(model):
    device = Device(modes=["bnxt_re"])
    outcome = run_ok("bandwidth", *FEW, env=device.env)
    assert outcome.result["parameters"]["inline"] == 0 and outcome.seconds > 1
    assert run_ok("latency", *FEW, env=device.env).result["parameters"]["inline"] == 64


def test_a_dead_neighbour_holds_up_no_other_probe_on_bnxt_re():
    device = Device(modes=["bnxt_re"], dead_neighbours="192.0.2.3")
    hosts = host_file(*(Server("--allow-mesh", "any", host=host, env=device.env).peer
                        for host in (1, 2, 3, 4)))
    outcome = run("mesh", "--hosts", hosts, "--benchmark", "latency", *FEW, "--timeout", "3s")
    assert [one[2:] for one in culprits(outcome.expect(1).result)] == [("192.0.2.3",)]
    assert not device.violations()


def test_a_passive_stand_in_on_irdma_outlasts_its_timeout():
    server, _ = run_pair("ib_write_bw", "-D 3 -s 64 --timeout 1s", env=Device(modes=["irdma"]).env)
    assert server.seconds > 3


@pytest.mark.parametrize("gone, unknown", [
    (["hw_counters/out_of_sequence"], "of retransmissions here"),
    (["counters/symbol_error"], "of link errors here"), ([], None)])
def test_counters_that_cannot_be_read_are_unknown(model, gone, unknown):
    hosts = serve_on(1, 2)
    for name in gone:
        (model.tree_of(2) / "class/infiniband/mlx5_0/ports/1" / name).unlink()
    for command in ("bandwidth", Server(host=2).peer), ("mesh", "--hosts", hosts, "--benchmark",
                                                        "bandwidth"):
        said = [text for text in run_ok(*command, *FEW).result["warnings"] if "unknown" in text]
        assert [unknown in text for text in said] == ([True] if unknown else [])
