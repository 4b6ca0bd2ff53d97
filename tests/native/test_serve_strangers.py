"""Whatever connects to the control port is refused with a reason, and holds nobody up."""

import select
import time

import pytest

from support.process import wait_until
from support.tool import Server
from support.wire import Wire, frame


def http_probe(wire):
    wire.socket.sendall(b"GET /health HTTP/1.1\r\nHost: node7\r\n\r\n")
    answer = wire.reader.read().decode()
    assert answer.startswith("HTTP/1.0 400") and "rdmascope serve" in answer


def other_protocol(wire):
    wire.socket.sendall(b"SSH-2.0-OpenSSH_9.2\r\n")
    assert "not in rdmascope's protocol" in wire.refusal()


def other_version(wire):
    wire.socket.sendall(frame({"type": "hello"}, version=9))
    refusal = wire.refusal()
    assert "version 9" in refusal and "--copy-program" in refusal


def run_without_greeting(wire):
    wire.send("run", benchmark="connect", parameters={})
    assert "'hello'" in wire.refusal()


def idle_socket(wire):
    assert "no greeting came within 1s" in wire.refusal()


def only_heartbeats(wire):
    while not select.select([wire.socket], [], [], 0.15)[0]:
        wire.socket.sendall(frame())
    assert "no greeting came within 1s" in wire.refusal()


def only_a_greeting(wire):
    assert "no request came for 1s" in wire.greet().refusal()


def unknown_request(wire):
    wire.greet().send("teleport")
    assert "no request 'teleport'" in wire.refusal()


@pytest.mark.parametrize("stranger", [http_probe, other_protocol, other_version, idle_socket,
                                      run_without_greeting, only_heartbeats, only_a_greeting,
                                      unknown_request])
def test_a_stranger_is_refused_and_does_not_use_up_once(stranger):
    server = Server("--once", "--timeout", "1s", "--max-idle", "1s")
    stranger(Wire(server))
    server.assert_serves()
    server.wait().expect(0)


def test_idle_sockets_take_no_session_and_the_oldest_makes_room():
    server = Server("--max-sessions", 1, "--timeout", "1m")
    idle = [Wire(server) for _ in range(300)]
    assert "the oldest" in idle[0].refusal()
    assert server.children() == []
    server.assert_serves()


def test_once_does_not_wait_for_a_client_that_only_greeted():
    server = Server("--once")
    lingering = Wire(server).greet()
    server.assert_serves()
    server.wait(10).expect(0)
    assert lingering.receive() is None


def test_a_log_that_nobody_reads_does_not_stop_it():
    server = Server(prefix=["sh", "-c", '"$@" | sleep 100', "sh"])
    for _ in range(1500):
        wire = Wire(server)
        other_protocol(wire)
        wire.close()
    server.assert_serves()


def test_a_greeting_may_come_a_byte_at_a_time():
    server = Server("--open")
    wire = Wire(server)
    for byte in frame() + frame({"type": "hello", "timeout_ns": 10**10}):
        wire.socket.sendall(bytes([byte]))
        time.sleep(0.002)
    assert wire.receive() == {"type": "welcome"}
    wire.close()
    wait_until(lambda: not server.children(), "the session to end")
