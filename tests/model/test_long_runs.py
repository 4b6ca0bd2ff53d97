"""Intervals as they end, and runs that ride out outages."""

import json
import os
import signal
import time

import pytest

from support.device import Device, delay, fail_completion
from support.paths import IN_GUEST
from support.process import shell, wait_until
from support.prometheus import samples_in, values_of
from support.tool import Server, run, run_ok, start

FULL = pytest.mark.full
GENTLE = ("--size", 64, "--depth", 4, "--wait", "event")
RETRY_EXCEEDED = 12


def lines_in(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def wait_for_traffic(path, outages=0):
    wait_until(
        lambda: any(line["messages"] and not line["is_down"] and line.get("outages", 0) == outages
                    for line in lines_in(path)[-1:]), "an interval with traffic", seconds=60)


@pytest.mark.parametrize("command", [
    "bandwidth", "latency",
    pytest.param("bandwidth --bidirectional --threads 2", marks=FULL),
    pytest.param("bandwidth --qp-type ud --rate 300", marks=FULL),
    pytest.param("bandwidth --verify --op send", marks=FULL)])
@pytest.mark.soft_roce_too
def test_the_intervals_add_up_to_the_result(scratch, command):
    live = scratch / "live.jsonl"
    outcome = run_ok(*command.split(), *GENTLE, "--duration", "2s", "--interval", "500ms", "--live",
                     live)
    lines, rows = lines_in(live), outcome.result["details"]["timeline"]["rows"]
    assert sum(line["metrics"]["messages"] for line in lines) == outcome.metrics["messages"]
    assert [line["messages"] for line in lines] == [row["messages"] for row in rows]
    assert sum(line["interval_ns"] for line in lines) == lines[-1]["end_ns"] >= 2e9
    assert outcome.stdout.count(" messages/s") >= len(lines) >= 2
    if IN_GUEST:  # The model has no counters.
        assert {"client", "server"} <= {side for line in lines for side in line["counters"]}
    if command == "latency":
        assert max(line.get("max_ns", 0) for line in lines) == pytest.approx(
            outcome.step("round_trip")["max_ns"], rel=0.005)


@pytest.mark.parametrize("benchmark", ["bandwidth", pytest.param("latency", marks=FULL)])
def test_a_stall_is_listed_and_its_intervals_still_end(scratch, benchmark):
    live = scratch / "live.jsonl"
    device = Device(delay("ibv_post_send", 1.5, nth=30, role="client"))
    outcome = run_ok(benchmark, *GENTLE, "--warmup", 0, "--duration", "3s", "--interval", "200ms",
                     "--live", live, env=device.env)
    longest = max(outcome.result["details"]["stalls"], key=lambda stall: stall["length_ns"])
    assert outcome.metrics["longest_stall_ns"] == longest["length_ns"] >= 1.5e9
    assert any(line["messages"] == 0 == line["messages_per_second"] for line in lines_in(live))
    assert "without a message for" in outcome.stdout


@FULL
@pytest.mark.peers
def test_prometheus_is_current_while_the_run_lasts(scratch):
    path = scratch / "rdma.prom"
    client = start("latency", *GENTLE, "--duration", "10m", "--interval", "300ms", "--prometheus",
                   path)
    wait_until(lambda: path.exists() and "interval" in path.read_text(), "an interval")
    during = path.read_text()
    client.signal(signal.SIGINT)
    outcome = client.wait().expect(130)
    assert values_of(samples_in(during), "finished") == [0]
    assert values_of(samples_in(during), "interval_messages_per_second", 'device="mlx5_0:1"')
    assert values_of(samples_in(path.read_text()), "messages") == [outcome.metrics["messages"]]


@FULL
def test_a_reader_that_never_reads_holds_nothing_up_and_lost_lines_fail_the_run(scratch):
    os.mkfifo(scratch / "pipe")
    for path, words in (scratch / "pipe", "--live lacks"), ("/dev/full", "No space"):
        outcome = run("bandwidth", *GENTLE, "--interval", "100ms", "--live", path, "--quiet")
        assert words in outcome.expect(1).stderr and outcome.result["status"] == "ok"
        assert outcome.document["verdict"]["outcome"] == "fail"


@pytest.mark.parametrize("benchmark", ["bandwidth", pytest.param("latency", marks=FULL)])
def test_a_failed_connection_is_made_again_and_its_figures_kept(scratch, benchmark):
    live = scratch / "live.jsonl"
    device = Device(fail_completion(RETRY_EXCEEDED, nth=30, role="client"), modes=["strict"])
    outcome = run(benchmark, *GENTLE, "--warmup", 0, "--keep-going", "--duration", "4s", "--live",
                  live, env=device.env).expect(1)
    (outage,) = outcome.result["details"]["outages"]
    assert outage["side"] == "client" and "retry" in outage["error"].lower()
    assert outage["down_ns"] + outage["reconnect_ns"] == outage["length_ns"] == outcome.metrics[
        "longest_outage_ns"]
    assert outcome.metrics["messages"] == sum(line["messages"] for line in lines_in(live)) > 60
    assert outcome.metrics["messages_per_second"] == pytest.approx(
        outcome.metrics["messages"] * 1e9 / outcome.result["elapsed_ns"])
    device.assert_clean()


@FULL
def test_without_an_outage_it_exits_with_0_and_what_never_worked_is_not_tried_again():
    assert run_ok("bandwidth", *GENTLE, "--keep-going").metrics["outages"] == 0
    run("bandwidth", "192.0.2.1:9", "--keep-going", "--duration", "1h", "--timeout", "1s").expect(1)


@FULL
def test_a_server_that_restarts_is_ridden_out_and_one_that_stays_away_is_said_to(scratch):
    live, server = scratch / "live.jsonl", Server()
    client = start("bandwidth", server.peer, *GENTLE, "--keep-going", "--duration", "10m",
                   "--interval", "200ms", "--live", live)
    for outages in 0, 1:
        wait_for_traffic(live, outages)
        server.kill()
        wait_until(lambda: lines_in(live)[-1]["is_down"], "the outage")
        if outages == 0:
            server = Server(port=server.port)
    client.signal(signal.SIGINT)
    outcome = client.wait().expect(130)
    assert ["reconnect_ns" in outage
            for outage in outcome.result["details"]["outages"]] == [True, False]
    assert "to the end" in outcome.stdout


def take_link_down(seconds):
    """Gives the least and the most that it was down, by this clock."""
    before = time.monotonic()
    shell("ip -n switch link set port2 down")
    down = time.monotonic()
    time.sleep(seconds)
    up = time.monotonic()
    shell("ip -n switch link set port2 up")
    return up - down, time.monotonic() - before


@FULL
@pytest.mark.kernel
@pytest.mark.newest
@pytest.mark.time_limit(180)
@pytest.mark.parametrize("benchmark", ["bandwidth", "latency"])
def test_a_link_taken_down_twice_gives_two_outages_of_those_lengths(scratch, network, benchmark):
    live, page = scratch / "live.jsonl", scratch / "page.html"
    network.change("true", host=2)
    client = start(benchmark,
                   Server(host=2).peer, *GENTLE, "--keep-going", "--duration", "10m", "--interval",
                   "250ms", "--ack-timeout", 15, "--live", live, "--json", scratch / "night.json")
    planted = []
    for seconds in 3, 6:
        wait_for_traffic(live, len(planted))
        planted.append(take_link_down(seconds))
    wait_for_traffic(live, 2)
    client.signal(signal.SIGINT)
    outcome = client.wait().expect(130)
    outages = outcome.result["details"]["outages"]
    assert outcome.metrics["outages"] == len(outages) == 2
    for outage, (least, most) in zip(outages, planted):
        # A neighbour is asked for once a second, and a connection is tried for half of one.
        assert least <= outage["down_ns"] / 1e9 <= most + 2.5
    run_ok("report", scratch / "night.json", "--html", page)
    assert page.read_text().count("<title>outage of") == (4 if benchmark == "latency" else 2)


@FULL
def test_a_mesh_s_flows_keep_going():
    device = Device(fail_completion(RETRY_EXCEEDED, nth=200))
    peers = ",".join(
        Server("--allow-mesh", "any", host=host, env=device.env if host == 1 else None).peer
        for host in (1, 2))
    outcome = run("mesh", "--hosts", peers, "--benchmark", "bandwidth", *GENTLE, "--keep-going",
                  "--duration", "5s", deadline=150).expect(1)
    assert outcome.metrics["outages"] == 1 and outcome.metrics["longest_outage_ns"] > 0
