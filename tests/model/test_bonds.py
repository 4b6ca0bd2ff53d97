"""Bonds, and runs that stay far below their port's ceiling."""

import os

import pytest
from cluster.ports import Port

from support.tool import Server, run_ok

FEW = ("--iterations", 64, "--size", "4K", "--wait", "event")


def make_bond(model, host, megabits, members):
    """Shows net0 as a bond of that speed."""
    model.update()
    interfaces = model.tree_of(host) / "class/net"
    real = os.readlink(interfaces)
    interfaces.unlink()
    (interfaces / "net0").mkdir(parents=True)
    for name in "address", "mtu", "ifindex":
        (interfaces / "net0" / name).symlink_to(f"{real}/net0/{name}")
    (interfaces / "net0/speed").write_text(f"{megabits}\n")
    for index, speed in enumerate(members):
        (interfaces / f"eth{index}").mkdir()
        (interfaces / f"eth{index}/speed").write_text(f"{speed}\n")
        (interfaces / f"net0/lower_eth{index}").touch()


@pytest.mark.parametrize("host, megabits, members, command, qps", [
    (1, 400_000, [200_000] * 2, "bandwidth", 16), (2, 400_000, [100_000] * 4, "bandwidth", 32),
    (1, 400_000, [200_000] * 2, "bandwidth --qps 1", 1),
    (1, 400_000, [200_000] * 2, "latency", 1),
    (1, 200_000, [200_000] * 2, "bandwidth", 1),  # One is a backup.
    (1, 200_000, [200_000, -1], "bandwidth", 1)])
def test_bandwidth_fills_a_bond_at_either_end(model, host, megabits, members, command, qps):
    make_bond(model, host, megabits, members)
    outcome = run_ok(*command.split(), Server(host=2).peer, *FEW)
    assert (outcome.result["parameters"]["qps"], outcome.metrics["messages"]) == (qps, 64)


def test_a_bond_ranks_by_one_of_its_cables(model):
    model.ports = [port for host in (1, 2)
                   for port in (Port.infiniband(host, 0), Port.roce(host, "mlx5_8"))]
    for host in 1, 2:
        make_bond(model, host, 200_000, [100_000] * 2)
    assert run_ok("latency", Server(host=2).peer, *FEW).result["parameters"]["device"] == "mlx5_0:1"
    assert "200 Gb/s, MTU 4096 B, firmware 28.39.1002, a bond of 2" in " ".join(
        run_ok("devices").stdout.split())


@pytest.mark.parametrize("is_bond, options, advice", [
    (False, "", "--qps 8, if the limit is one QP"),
    (True, "--qps 1", "--qps 16, if the limit is that a QP uses one cable"),
    (False, "--qps 8", "faster with no PEER"), (False, "--qps 2 --depth 1", "--depth 128"),
    (False, "--size 1K", None), (False, "--rate 50", None)])
def test_a_run_far_below_its_ceiling_says_what_to_change(model, is_bond, options, advice):
    if is_bond:
        make_bond(model, 1, 20_000, [10_000] * 2)
    model.port(host=2).slow_down(1e9)
    outcome = run_ok("bandwidth", Server(host=2).peer, "--duration", "200ms", "--wait", "event",
                     *options.split())
    said = [warning for warning in outcome.result["warnings"] if "far below" in warning]
    assert [advice in warning for warning in said] == ([True] if advice else [])
