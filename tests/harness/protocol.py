"""A raw client of the collector's socket (docs/reference/protocol.md), for good requests and bad ones."""

import contextlib
import json
import socket
from pathlib import Path
from typing import Any, Sequence

from . import schemas
from .tools import TIMEOUT

Message = dict[str, Any]


def message(request: str, **members: Any) -> Message:
    return {"version": 1, "request": request, **members}


class Connection(contextlib.AbstractContextManager["Connection"]):
    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(TIMEOUT)

    def __exit__(self, *exception: object) -> None:
        self.socket.close()

    def send(self, data: Message | bytes, descriptors: Sequence[int] = ()) -> None:
        """Sends a message as one line, or bytes as they are. The collector may hang up on bad ones."""
        if not isinstance(data, bytes):
            data = json.dumps(data).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            sent = socket.send_fds(self.socket, [data], descriptors) if descriptors else 0
            self.socket.sendall(data[sent:])

    def replies(self) -> list[Message]:
        """All lines up to the end of the connection, each checked against the schema."""
        received = b""
        with contextlib.suppress(ConnectionResetError):
            while chunk := self.socket.recv(1 << 16):
                received += chunk
        lines = [json.loads(line) for line in received.splitlines()]
        for line in lines:
            schemas.validate(line, "reply")
        return lines


def exchange(path: Path, data: Message | bytes, descriptors: Sequence[int] = ()) -> list[Message]:
    """One request's reply: the items, then the closing line."""
    with Connection(path) as connection:
        connection.send(data, descriptors)
        return connection.replies()
