"""--device all, for the commands that need rdma_cm."""

import pytest

from support.process import shell, wait_until
from support.results import port_statuses
from support.tool import run

pytestmark = pytest.mark.newest
LINKS = ("rail1", "rail2")


@pytest.fixture
def three_ports(network):
    for subnet, link in enumerate(LINKS):
        network.change(f"""ip link add {link} mtu 4200 up type dummy
            ip address add 198.51.100.{16 * subnet + 1}/28 dev {link}
            rdma link add {link}_1 type rxe netdev {link}""")
        gids = f"/sys/class/infiniband/{link}_1/ports/1/gids/[0-3]"
        wait_until(lambda: "ffff:c633" in shell(f"cat {gids}"), "its GID")


@pytest.mark.full
def test_a_dead_port_ends_no_other(three_ports):
    shell("ip link set rail1 down")
    wait_until(lambda: "DOWN" in shell("cat /sys/class/infiniband/rail1_1/ports/1/state"), "DOWN")
    outcome = run("check", "--device", "^rxe0", "--connections", 2).expect(1)
    assert port_statuses(outcome.result) == {"rail1_1:1": "failed", "rail2_1:1": "ok"}
    assert "rail1_1:1 failed" in outcome.stdout


@pytest.mark.full
def test_doctor_fails_on_a_port_that_is_down_unless_it_is_unused(three_ports):
    shell("ip link set rail1 down")
    wait_until(lambda: "DOWN" in shell("cat /sys/class/infiniband/rail1_1/ports/1/state"), "DOWN")
    assert "--device ^rail1_1:1" in run("doctor").expect(1).stderr
    run("doctor", "--device", "^rail1_1:1").expect(0)
    shell("ip address flush dev rail1")
    run("doctor").expect(0)


@pytest.mark.full
def test_a_plan_covers_every_port_though_one_is_dead(three_ports, scratch):
    shell("ip link set rail1 down")
    (scratch / "plan.toml").write_text(
        "[defaults]\ndevice = 'all'\n[[run]]\nbenchmark = 'connect'\nconnections = 2\n"
        "[[run]]\nbenchmark = 'latency'\niterations = 20\nwait = 'event'\n")
    *connects, latency = run("run", scratch / "plan.toml").expect(1).results
    expected = {"rxe0:1": "ok", "rail1_1:1": "failed", "rail2_1:1": "ok"}
    assert {one["parameters"]["device"]: one["status"] for one in connects} == expected
    assert port_statuses(latency) == expected
