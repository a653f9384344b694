"""A runtime's end of NRI, and ociperf-nri as a process. Messages are lists of (field number, value)."""

import http.client
import re
import socket
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .bundle import Config
from .paths import BIN
from .process import Process
from .tools import TIMEOUT, Argument
from .waiting import wait_until

Message = Sequence[tuple[int, Any]]

PLUGIN, RUNTIME = 1, 2
REQUEST, RESPONSE = 1, 2
POST_CREATE_CONTAINER, REMOVE_CONTAINER = 5, 11
# The size of the buffer into which containerd reads each frame.
FRAME_MAX = 4096


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(message: Message) -> bytes:
    parts = []
    for number, value in message:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        else:
            body = value.encode() if isinstance(value, str) else value
            body = body if isinstance(body, bytes) else encode(body)
            parts += [varint(number << 3 | 2), varint(len(body)), body]
    return b"".join(parts)


def fields(data: bytes, wanted: int) -> list[Any]:
    rest = iter(data)

    def number() -> int:
        byte = next(rest, 0)
        return byte if byte < 128 else byte & 127 | number() << 7

    found = []
    while tag := number():
        value = bytes(next(rest) for _ in range(number())) if tag & 7 else number()
        found += [value] if tag >> 3 == wanted else []
    return found


def field(data: bytes, wanted: int) -> Any:
    return (fields(data, wanted) or [b""])[-1]


def frame(connection: int, payload: bytes) -> bytes:
    return struct.pack(">II", connection, len(payload)) + payload


def ttrpc(stream: int, kind: int, body: bytes) -> bytes:
    return struct.pack(">IIBB", len(body), stream, kind, 0) + body


def request(stream: int, method: str, payload: Message | bytes) -> bytes:
    """As Go's buffered writer sends it."""
    data = ttrpc(stream, REQUEST, encode([(1, "nri.pkg.api.v1alpha1.Plugin"), (2, method), (3, payload)]))
    return b"".join(frame(PLUGIN, part) for part in (data[:FRAME_MAX], data[FRAME_MAX:]) if part)


def annotated(id: str, annotations: Mapping[str, str | bytes] | None = None) -> Message:
    """A pod or a container."""
    return [(1, id), *((6, [(1, key), (2, value)]) for key, value in (annotations or {}).items())]


class MockRuntime:
    def __init__(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.settimeout(TIMEOUT)
        self._listener.bind(str(path))
        self._listener.listen()
        self._stream = 1

    def close(self) -> None:
        self._listener.close()

    def accept(self) -> bytes:
        """Gives the plugin's request to register."""
        self.connection, _ = self._listener.accept()
        self.connection.settimeout(TIMEOUT)
        return self._receive(RUNTIME, 1, REQUEST)

    def register(self, pods: Sequence[Message] = ()) -> None:
        self.accept()
        self.configure()
        self.call("Synchronize", [(1, pod) for pod in pods])

    def configure(self) -> int:
        """Gives the mask of the events that the plugin wants."""
        self.connection.sendall(frame(RUNTIME, ttrpc(1, RESPONSE, b"")))
        return int(field(self.call("Configure", [(2, "mock"), (3, "1.0")]), 2))

    def call(self, method: str, payload: Message | bytes) -> bytes:
        self._stream += 2
        self.connection.sendall(request(self._stream, method, payload))
        response = self._receive(PLUGIN, self._stream, RESPONSE)
        assert fields(response, 1) == [], "a status fails the container"
        return bytes(field(response, 2))

    def create(self, id: str = "c0", pod: Mapping[str, str | bytes] | None = None,
               own: Mapping[str, str] | None = None) -> Config:
        """Gives what the plugin adds to a config.json."""
        answer = self.call("CreateContainer", [(1, annotated("p0", pod)), (2, annotated(id, own))])
        adjustment = field(answer, 1)
        hooks = {stage: [{"path": field(hook, 1).decode(),
                          "args": [word.decode() for word in fields(hook, 2)]}
                         for hook in found]
                 for stage, number in (("prestart", 1), ("poststop", 6))
                 if (found := fields(field(adjustment, 5), number))}
        annotations = {field(pair, 1).decode(): field(pair, 2).decode() for pair in fields(adjustment, 2)}
        return {"hooks": hooks, "annotations": annotations}

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            part = self.connection.recv(size - len(data))
            assert part, "the plugin has hung up"
            data += part
        return data

    def _receive(self, connection: int, stream: int, kind: int) -> bytes:
        data = b""
        while len(data) < 10 + int.from_bytes(data[:4], "big"):
            number, size = struct.unpack(">II", self._read(8))
            assert number == connection and size <= FRAME_MAX
            data += self._read(size)
        assert struct.unpack(">IIBB", data[:10]) == (len(data) - 10, stream, kind, 0)
        return data[10:]


class Plugin(Process):
    def __init__(self, *flags: Argument, wrapper: Sequence[Argument] = ()) -> None:
        super().__init__([*wrapper, BIN / "ociperf-nri", "--listen=127.0.0.1:0", *flags])
        self._port = int(wait_until(lambda: re.search(r":(\d+)/readyz", self.stderr), "the plugin")[1])

    def probe(self, path: str = "/readyz") -> int:
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=TIMEOUT)
        try:
            connection.request("GET", path)
            return connection.getresponse().status
        finally:
            connection.close()

    def stop(self) -> None:
        self.popen.terminate()
        self.wait()
