"""Any number of a mesh's members, played by one process from the answers of a real one."""

import asyncio
import json
import socket
import struct
from typing import Any

HEADER = struct.Struct(">3sBI")
Answers = dict[str, Any]


def frame(message: object) -> bytes:
    body = json.dumps(message, separators=(",", ":")).encode() if message else b""
    return HEADER.pack(b"RDS", 2, len(body)) + body


def record(port: int, parameters: dict[str, object]) -> Answers:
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
        order("mesh", devices="", needs_device=False)
        key = order("open", ports=[], path={}, probes=False, place=0)["key"]
        order("point", benchmark="connect", parameters=parameters, figures=[])
        order("round", flows=[{"addresses": ["127.0.0.1"], "port": port, "key": key}])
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


def serve(listener: socket.socket, answers: Answers) -> None:
    frames = {kind: frame(answer) for kind, answer in answers.items()} | {"": frame(None)}

    async def play(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host = answers["mesh"]["host"] | {"name": writer.get_extra_info("sockname")[0]}
        own = frames | {"mesh": frame(answers["mesh"] | {"host": host, "server": host["name"]})}
        try:
            while True:
                length = HEADER.unpack(await reader.readexactly(HEADER.size))[2]
                order = json.loads(await reader.readexactly(length))["type"] if length else ""
                writer.write(own.get(order, b""))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def main() -> None:
        server = await asyncio.start_server(play, sock=listener, backlog=socket.SOMAXCONN)
        await server.serve_forever()

    asyncio.run(main())
