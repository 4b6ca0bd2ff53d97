"""doctor against each fault that it is meant to name."""

import signal

import pytest

from support.failure import assert_fails_well, assert_nothing_left
from support.process import shell
from support.tool import Server, run, run_ok, start

RUNGS = ["control channel", "route", "GID match", "rdma_cm", "small message", "full-MTU message",
         "every path"]


def checks(outcome, side="client"):
    return {check["name"]: check for check in outcome.result["details"]["checks"]
            if check["side"] == side}


def assert_stops_at(rung, outcome):
    by_name = {**checks(outcome), **checks(outcome, "server")}
    statuses = [by_name[name]["status"] for name in RUNGS]
    passed = RUNGS.index(rung)
    assert statuses == ["ok"] * passed + ["failed"] + ["skipped"] * (6 - passed), str(outcome)


def assert_reaches_the_top(outcome):
    assert checks(outcome)["full-MTU message"]["status"] == "ok", str(outcome)


def in_own_mounts(script):
    return ["unshare", "--mount", "sh", "-ec", script + '; exec "$@"', "sh"]


def test_a_sound_host_passes_every_check():
    found = checks(run_ok("doctor"))
    assert {name: check["status"] for name, check in found.items()} == dict.fromkeys(
        ["device", "modules", "device nodes", "port", "namespace", "GIDs", "ARP", "memlock",
         "cgroup", "CPU quota", "open files", "huge pages", "CPU governor", "link"], "ok")


def test_a_prolog_gets_one_line_and_sends_nothing():
    sent = "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts"
    before = shell(sent)
    bounds = ("--expect", "ports == 1", "--expect", "mtu == 4K", "--quiet")
    assert run_ok("doctor", *bounds).output == ""
    for bound in "ports == 8", "line_rate >= 400Gb/s", "link_downed > 1000000":
        line, = run("doctor", "--expect", bound, "--quiet").expect(1).output.splitlines()
        assert bound.split()[0] in line
    assert shell(sent) == before


def test_climbs_with_the_gid_that_reaches_the_peer(server):
    for peer, gid in (server.peer, "GID 1 (192.0.2.1"), (server.peer6, "GID 2 (2001:db8::1"):
        outcome = run_ok("doctor", peer)
        assert [checks(outcome)[rung]["status"] for rung in RUNGS] == ["ok"] * 7
        assert checks(outcome)["GID match"]["finding"].startswith(gid)
        assert "4096 B" in checks(outcome)["full-MTU message"]["finding"]
    assert_nothing_left(outcome)
    assert server.stop().stderr == ""


def test_addresses_that_move_or_are_ipv6_only(network):
    network.change_addresses("del 192.0.2.1/24")
    server = Server()
    assert_reaches_the_top(run_ok("doctor", server.peer6))
    network.change_addresses("add 198.51.100.1/24", "add 192.0.2.1/24")
    outcome = run_ok("doctor", server.peer)
    assert_reaches_the_top(outcome)
    assert checks(outcome)["GID match"]["finding"].startswith("GID 3 (192.0.2.1")


def test_gids_of_two_families_do_not_match():
    outcome = run("doctor", Server("--gid-index", 1).peer, "--gid-index", 2)
    assert_fails_well(outcome, "address family")
    assert_stops_at("GID match", outcome)


def test_another_namespace():
    outcome = run("doctor", prefix=["unshare", "-n"])
    assert_fails_well(outcome, "another namespace", returncode=1)
    assert checks(outcome)["namespace"]["status"] == "failed"


def test_a_peer_on_a_management_network_and_a_port_that_is_down(network, server):
    network.change("ip link add plain0 up type dummy; ip address add 198.51.100.1/24 dev plain0")
    outcome = run_ok("doctor", f"198.51.100.1:{server.port}")
    assert_reaches_the_top(outcome)
    assert checks(outcome)["route"]["finding"].startswith("from 192.0.2.1 on net0")

    network.take_down()
    outcome = run("doctor")
    assert_fails_well(outcome, "rxe0:1 is down", "ip link set .* up", returncode=1)
    assert checks(outcome)["port"]["status"] == "failed"


def test_too_little_locked_memory_on_either_end():
    small = {"user": True, "ulimits": ["-l 64"]}
    assert_fails_well(run("doctor", **small), "64 KiB", "ulimit -l")
    outcome = run("doctor", Server(**small).peer)
    assert_fails_well(outcome, r"on the server \(host1\).*64 KiB")
    assert checks(outcome, "server")["memlock"]["status"] == "failed"


@pytest.mark.parametrize("script, check, remedy", [
    ("mount -t tmpfs none /dev/infiniband", "device nodes", "--device /dev/infiniband"),
    ("mount -t tmpfs -o mode=700 none /dev/infiniband", "device nodes", "chmod"),
    ("mount -t tmpfs none /sys/class/misc", "modules", "modprobe -a rdma_ucm"),
])
def test_what_a_container_may_lack(script, check, remedy):
    outcome = run("doctor", prefix=in_own_mounts(script), user=True)
    assert_fails_well(outcome, remedy)
    assert checks(outcome)[check]["status"] == "failed"


def test_huge_pages_and_a_changing_frequency():
    cpus = "/sys/devices/system/cpu/cpu[0-9]*"
    script = (f"for cpu in {cpus}; do mount -t tmpfs none $cpu; mkdir $cpu/cpufreq;"
              " echo powersave >$cpu/cpufreq/scaling_governor; done")
    shell("echo 3 >/proc/sys/vm/nr_hugepages")
    try:
        found = checks(run_ok("doctor", prefix=in_own_mounts(script)))
    finally:
        shell("echo 0 >/proc/sys/vm/nr_hugepages")
    assert found["huge pages"]["finding"] == "free: 3 of 2 MiB"
    assert found["CPU governor"]["status"] == "warning"
    assert "cpupower" in found["CPU governor"]["remedy"]


@pytest.mark.newest
@pytest.mark.full
def test_roce_packets_are_dropped(network):
    server = Server(host=2)
    assert_reaches_the_top(run_ok("doctor", server.peer))
    network.drop(host=2)
    outcome = run("doctor", server.peer, "--timeout", "2s")
    assert_fails_well(outcome, "RoCE packets do not arrive", "4791", server=server)
    assert_stops_at("rdma_cm", outcome)


@pytest.mark.newest
@pytest.mark.full
def test_the_server_is_killed_on_the_way(network):
    server = Server(host=2)
    network.drop(host=2)
    doctor = start("doctor", server.peer, "--timeout", "20s")
    server.wait_for_session()
    server.signal(signal.SIGKILL, descendants=True)
    doctor.mark_fault()
    assert_fails_well(doctor.wait(), "lost the server")


@pytest.mark.newest
def test_the_ends_mtus_differ(network):
    network.shrink_mtu(host=3)
    outcome = run_ok("doctor", Server(host=3).peer)
    assert checks(outcome)["GID match"]["status"] == "warning"
    assert "1024 B written" in checks(outcome)["full-MTU message"]["finding"]


@pytest.mark.newest
@pytest.mark.parametrize("narrow_host", [2, 1])
@pytest.mark.full
def test_finds_the_size_at_which_messages_stop(network, narrow_host):
    server = Server(host=2)
    network.drop("udp dport 4791 meta length > 1500", host=narrow_host)
    outcome = run("doctor", server.peer)
    assert_fails_well(outcome, "path's MTU", "--mtu 1024")
    assert_stops_at("full-MTU message", outcome)
    # IP, UDP, the base header and the checksum; then a WRITE's header, or a READ response's.
    headers = 20 + 8 + 12 + 4 + (16 if narrow_host == 2 else 4)
    assert outcome.metrics["largest_message_bytes"] == 1500 - headers
    run_ok("doctor", server.peer, "--mtu", 1024)


@pytest.mark.iwarp
def test_every_stage_runs_on_iwarp(server):
    alone = run_ok("doctor")
    assert {check["status"] for check in checks(alone).values()} == {"ok"}, str(alone)
    for peer in server.peer, server.peer6:
        outcome = run_ok("doctor", peer)
        assert [checks(outcome)[rung]["status"] for rung in RUNGS[:6]] == ["ok"] * 6, str(outcome)
    assert_nothing_left(outcome)
    assert server.stop().stderr == ""


@pytest.mark.iwarp
@pytest.mark.full
def test_iwarp_gets_no_advice_for_another_fabric(network, server):
    # As sets, since nft would merge two plain inequalities into one.
    others = " ".join(f"tcp {end} != {{ 1, {server.port} }}" for end in ("sport", "dport"))
    network.drop(f"{others} tcp flags & psh == psh")
    for command in "doctor", "connect":
        outcome = run(command, server.peer, "--timeout", "2s")
        assert_fails_well(outcome, "iWARP packets do not arrive", "firewall drops TCP", rdma=False)
        assert not any(word in outcome.output for word in ("4791", "RoCE", "IPoIB")), str(outcome)


@pytest.mark.iwarp
@pytest.mark.full
def test_soft_iwarp_holds_root_to_memlock():
    assert_fails_well(run("check", "--size", "1M", ulimits=["-l 64"]), "only 64 KiB")
