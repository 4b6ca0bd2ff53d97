"""doctor --hosts and run cluster, with the fault planted in the network or in a host's settings."""

import pytest

from support.mesh import culprits, serve_on
from support.process import shell, wait_until
from support.tool import Server, run, start

pytestmark = [pytest.mark.newest, pytest.mark.time_limit(300)]
FULL = pytest.mark.full
HOSTS = ("--hosts", "host[1-4]", "--launch", "lab-ssh")


def examine(*arguments, **options):
    return run("doctor", *HOSTS, *arguments, deadline=280, **options)


def test_a_sound_cluster_passes_without_root():
    outcome = run("doctor", "--hosts", serve_on(1, 2, 3, 4), user=True,
                  ulimits=["-l unlimited"]).expect(0)
    assert outcome.metrics["lost"] == 0 < outcome.metrics["messages"]
    assert "No port, link or setting stands out" in " ".join(outcome.stdout.split())


@pytest.mark.parametrize("rule, problem, words", [
    ("ip dscp 26 drop", "broken", "drops traffic class 104"),
    *(pytest.param(*case, marks=FULL) for case in [
        ("udp dport 4791 drop", "broken", "UDP port 4791"),
        ("udp dport 4791 meta length > 1500 drop", "broken", "MTU"),
        ("udp dport 4791 ip dscp set 0", "broken", "class is rewritten"),
        ("udp dport 4791 numgen inc mod 25 == 0 drop", "lossy", "lost")])])
def test_the_host_and_the_cause_are_named(network, rule, problem, words):
    network.at_the_switch(f"iifname port3 {rule}")
    outcome = examine("--tos", 104).expect(1)
    assert culprits(outcome.result) == [(problem, "host", "host3")], str(outcome)
    assert words in " ".join(outcome.output.split()), str(outcome)


@pytest.mark.parametrize("command", [
    ("doctor",), pytest.param(("mesh", "--benchmark", "connect", "--connections", 2), marks=FULL)])
def test_one_port_with_a_small_mtu_is_named(network, command):
    network.shrink_mtu(host=3)
    outcome = run(*command, *HOSTS).expect(1)
    assert culprits(outcome.result, "differs") == [("differs", "endpoint", "host3")], str(outcome)
    assert "its RDMA MTU is 1024, and its peers' 4096" in outcome.stdout


@FULL
def test_a_difference_that_affects_no_traffic_is_a_note(network):
    network.change("sysctl -w net.ipv4.conf.net0.arp_ignore=1; ip link set net0 mtu 4190", host=2)
    notes = [one for one in examine().expect(0).result["warnings"] if one.startswith("note: host2")]
    assert len(notes) == 2 and "ARP" in notes[0] + notes[1]


@FULL
def test_a_watch_names_the_port_that_loses_another_jobs_packets(network):
    network.drop_between_hosts("oifname port6 numgen inc mod 20 == 0")
    hosts = serve_on(1, 2, 5)
    start("bandwidth", Server(host=6).peer, "--duration", "2m", "--wait", "event", "--size",
          "16K", "--rate", 50, "--keep-going", host=5)
    wait_until(lambda: "rcvd_seq_err 0" not in shell("rdma statistic show link rxe4/1"), "losses")
    outcome = run("doctor", "--hosts", hosts, "--duration", "3s").expect(1)
    assert culprits(outcome.result) == [("lossy", "endpoint", "host5/rxe4:1")], str(outcome)


@FULL
def test_a_gid_index_that_means_another_address_on_one_host(network):
    network.change_addresses("del 192.0.2.3/24", "add 10.9.0.3/24", "add 192.0.2.3/24", host=3)
    outcome = examine("--job", "nccl", env={"NCCL_IB_GID_INDEX": 1}).expect(1)
    check, = outcome.result["details"]["checks"]
    assert "GID 1 of host3, where 192.0.2.3 works" in check["finding"], str(outcome)
    assert culprits(outcome.result) == [] and "NCCL" in outcome.stdout.partition("Verdict")[2]
    settings = dict(word.split("=", 1) for word in check["remedy"].split()[1:])
    examine("--job", "nccl", env=settings).expect(0)


@FULL
def test_two_hosts_with_one_address(network):
    for host in 1, 2, 3:
        network.change(f"""ip link add net1 up type veth peer name second{host} netns switch
            ip -n switch link set second{host} master bridge0 up
            ip address add 198.51.100.{min(host, 2)}/24 dev net1
            rdma link add second_host{host} type rxe netdev net1""", host=host)
    outcome = run("doctor", "--hosts", "host[1-3]", "--launch", "lab-ssh").expect(1)
    assert "have the same address, 198.51.100.2" in " ".join(outcome.stdout.split())
    assert "namespace" not in outcome.output


@FULL
def test_a_cluster_is_accepted_in_one_command(network):
    plan = ("run", "cluster", "--hosts", "host[1-3]", "--launch", "lab-ssh")
    network.shrink_mtu(host=3)
    outcome = run(*plan, deadline=280).expect(1)
    assert [one["parameters"]["benchmark"] for one in outcome.document["results"]] == [
        "doctor", "bandwidth", "latency"]
    assert outcome.stdout.count("Verdict") == 1 and "RDMA MTU is 1024" in outcome.stdout
