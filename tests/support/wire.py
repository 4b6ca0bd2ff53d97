"""A client of the control protocol that says exactly what a test tells it to."""

import hmac
import json
import socket
import struct

VERSION = 2
TOKEN = "the-tests-own-token"
PORT, TEST_QP = 2, 5  # doctor's questions


def frame(message=None, version=VERSION):
    """A message or raw bytes, framed. With neither, a heartbeat."""
    if message is not None and not isinstance(message, bytes):
        message = json.dumps(message).encode()
    return b"RDS" + struct.pack(">BI", version, len(message or b"")) + (message or b"")


def proof(side, clients_challenge, servers_challenge):
    text = f"rdmascope {side} {clients_challenge} {servers_challenge}"
    return hmac.new(TOKEN.encode(), text.encode(), "sha256").hexdigest()


class Wire:
    def __init__(self, server):
        self.socket = socket.create_connection((server.address, server.port), timeout=20)
        self.reader = self.socket.makefile("rb")

    def send(self, kind, **body):
        self.socket.sendall(frame({"type": kind, **body}))

    def receive(self):
        """The next message, or None once the server has hung up."""
        while header := self.reader.read(8):
            assert header[:4] == b"RDS" + bytes([VERSION]), header
            if length := struct.unpack(">I", header[4:])[0]:
                return json.loads(self.reader.read(length))
        return None

    def greet(self):
        self.send("hello", timeout_ns=60 * 10**9, challenge="mine")
        challenge = self.receive()["challenge"]
        self.send("proof", proof=proof("client", "mine", challenge))
        assert self.receive() == {"type": "proof", "proof": proof("server", "mine", challenge)}
        assert self.receive() == {"type": "welcome"}
        return self

    def refusal(self):
        """The words of the refusal that must come next."""
        message = self.receive()
        assert message and message["type"] == "refusal", message
        reason = message["reason"]
        assert reason["cause"] and reason["remedy"], reason
        return " ".join(reason[part] for part in ("message", "cause", "remedy"))

    def close(self):
        self.reader.close()
        self.socket.close()
