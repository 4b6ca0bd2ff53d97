"""What latency and bandwidth need on iWARP. The full run repeats the other traffic tests there."""

import pytest

from support.failure import assert_fails_well
from support.tool import run, run_ok

pytestmark = pytest.mark.iwarp


@pytest.mark.parametrize("options", [
    "--receive-depth 2", "--bidirectional --srq --qps 3 --receive-depth 8 --verify"])
def test_sends_wait_for_credit(options):
    outcome = run_ok("bandwidth", "--op", "send", "--size", 100, "--iterations", 200,
                     "--wait", "event", *options.split())
    assert outcome.metrics["messages"] == (400 if "bidirectional" in options else 200)
    assert "software device" in outcome.stderr


@pytest.mark.parametrize("command", ["bandwidth --wait event", "latency --stream"])
def test_the_window_ends_when_the_data_has_landed(network, command):
    network.change("tc qdisc replace dev lo root netem delay 50ms")
    try:
        outcome = run_ok(*command.split(), "--size", "1K", "--iterations", 4, "--warmup", 0,
                         "--verify")
    finally:
        network.change("tc qdisc delete dev lo root")
    assert outcome.result["elapsed_ns"] >= 100e6
    assert outcome.metrics["server_verified"] == 4


def test_immediates_are_refused():
    assert_fails_well(run("bandwidth", "--op", "write-imm"), "has no immediates", returncode=3)
