"""Any number of a mesh's members, played by one process from the answers of a real one."""

import asyncio
import json
import socket
import struct
from collections.abc import Callable
from typing import Any

HEADER = struct.Struct(">3sBI")
Answers = dict[str, Any]


def frame(message: object) -> bytes:
    body = json.dumps(message, separators=(",", ":")).encode() if message else b""
    return HEADER.pack(b"RDS", 2, len(body)) + body


def record(port: int, benchmark: str, parameters: dict[str, object]) -> Answers:
    """What the server on this port says, by the type of the order, in a flow to itself."""
    answers: Answers = {}
    with socket.create_connection(("127.0.0.1", port), 60) as root, root.makefile("rb") as reader:
        def order(kind: str, **body: object) -> Any:
            root.sendall(frame(dict(body, type=kind)))
            while kind != "point" and kind not in answers:
                if length := HEADER.unpack(reader.read(HEADER.size))[2]:
                    answers[kind] = json.loads(reader.read(length))
            return answers.get(kind)

        order("hello", timeout_ns=60 * 10**9)
        has_device = parameters.get("transport") != "tcp"
        offer = order("mesh", devices="", needs_device=has_device)["survey"]["offers"][0]
        key = order("open", ports=[[0, None]] * has_device, path={}, probes=has_device,
                    place=0)["key"]
        order("point", benchmark=benchmark, parameters=parameters, figures=[])
        way = {"peer": offer, "is_inside_a_host": True} if has_device else {}
        order("round", flows=[{"addresses": ["127.0.0.1"], "port": port, "key": key, **way}])
        order("go", is_called_off=False)
        order("collect")
        root.sendall(frame({"type": "bye"}))
    return answers


def listen() -> socket.socket:
    """On every loopback address, and nowhere else."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    listener.bind(("0.0.0.0", 0))
    listener.listen(socket.SOMAXCONN)
    return listener


class Member:
    """One that answers as the recorded one did, under the name of its address."""

    def __init__(self, answers: Answers, name: str) -> None:
        offer = answers["mesh"]
        self.answers = answers | {
            "mesh": offer | {"host": offer["host"] | {"name": name}, "server": name}}

    def answer(self, order: dict[str, Any]) -> object:
        return self.answers.get(order["type"])


def serve(listener: socket.socket, member_named: Callable[[str], Member]) -> None:
    async def play(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        member = member_named(writer.get_extra_info("sockname")[0])
        try:
            while True:
                length = HEADER.unpack(await reader.readexactly(HEADER.size))[2]
                answer = length and member.answer(json.loads(await reader.readexactly(length)))
                if answer or not length:
                    writer.write(frame(answer))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def main() -> None:
        server = await asyncio.start_server(play, sock=listener, backlog=socket.SOMAXCONN)
        await server.serve_forever()

    asyncio.run(main())
