"""latency and bandwidth with a peer that is late, stops or dies."""

import os
import signal

import pytest

from support.failure import assert_fails_well, rdma_objects
from support.process import wait_until
from support.tool import Server, free_port, start


def start_traffic(*arguments):
    client = start(*arguments, "--duration", "1m", "--timeout", "2s", "--wait", "event",
                   "--interval", "100ms")
    client.wait_for_output("messages/s")
    return client


@pytest.mark.parametrize("command, number", [
    ("bandwidth", signal.SIGKILL), ("latency", signal.SIGSTOP),
    ("bandwidth", signal.SIGSTOP),
    ("latency", signal.SIGKILL),
])
@pytest.mark.soft_roce_too
def test_a_server_that_dies_or_stops(server, command, number):
    client = start_traffic(command, server.peer, "--size", 8)
    session = server.wait_for_session()
    os.kill(session, number)
    client.mark_fault()
    outcome = client.wait()
    if number == signal.SIGSTOP:
        os.kill(session, signal.SIGCONT)
    assert_fails_well(outcome, server=server)


def test_a_client_that_dies_leaves_nothing_on_the_server(server):
    start_traffic("bandwidth", server.peer, "--op", "send", "--size", 8).signal(signal.SIGKILL)
    wait_until(lambda: not rdma_objects(), "the server to let go", seconds=4)
    server.assert_serves()


def test_a_client_may_start_first():
    port = free_port()
    client = start("latency", f"192.0.2.1:{port}", "--iterations", 5, "--wait", "event",
                   "--timeout", "30s")
    Server(port=port)
    assert client.wait().expect(0).metrics["messages"] == 5
