"""Profiles with known stacks, as the mock collector sends them."""

import base64
import gzip
import json
from collections.abc import Sequence
from dataclasses import dataclass

from . import schemas
from .protocol import Message

PERIOD = 10_000_000

HOSTILE_NAMES = (
    "</script><script>document.title='run'</script>", "<img src=missing.png onerror=document.title='run'>",
    "<!--<script>", "a;b\nc 12", "\x1b[2Jclear\u202e", "bad\udcffbyte", "@data@", "__proto__", "%s%n\"\\")


@dataclass(frozen=True)
class Frame:
    name: str | None
    file: str = "/usr/bin/shop"
    offset: int = 0x1000
    build_id: str = "c0ffee"


@dataclass
class Stack:
    frames: Sequence[Frame | str]  # outermost first
    samples: int
    comm: str = "shop"
    cut: bool | str = False  # or its cause
    process: str = ""
    pid: int = 0
    period: int = PERIOD


SHOP = (
    Stack(["main", "serve", "parse"], 120),
    Stack(["main", "serve", "walk", "walk", "walk"], 40),
    Stack(["main", "serve", Frame("write", "/lib/libc.so.6", 0x2000, "beef"),
           Frame("vfs_write", "[kernel]", 0xffffffff81000000, "")], 24),
    Stack([Frame(None, "/lib/libz.so.1", 0x4a2f, "")], 16, comm="packer", cut="size"))


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(_varint(number << 3) + _varint(value) if isinstance(value, int)
                    else _varint(number << 3 | 2) + _varint(len(value)) + value for number, value in fields)


def encode(stacks: Sequence[Stack]) -> bytes:
    """Version 1 of the stored form, written without the product's code."""
    strings = {"": 0}
    ids: dict[Frame, int] = {}

    def text(value: str) -> int:
        return strings.setdefault(value, len(strings))

    fields = [(1, _message((1, text(name)), (2, text("count")))) for name in ("samples", "weight")]
    for stack in stacks:
        frames = [Frame(frame) if isinstance(frame, str) else frame for frame in reversed(stack.frames)]
        optional = {"cut": "true" if stack.cut is True else stack.cut,
                    "process": stack.process, "pid": stack.pid}
        labels = {"comm": stack.comm, **{key: str(value) for key, value in optional.items() if value}}
        fields.append((2, _message(
            *((1, ids.setdefault(frame, len(ids) + 1)) for frame in frames),
            (2, stack.samples), (2, stack.samples * stack.period),
            *((3, _message((1, text(key)), (2, text(value)))) for key, value in labels.items()))))
    for frame, number in ids.items():
        lines = [(4, _message((1, number)))] if frame.name else []
        fields += [(3, _message((1, number), (5, text(frame.file)), (6, text(frame.build_id)))),
                   (4, _message((1, number), (2, number), (3, frame.offset), *lines)),
                   (5, _message((1, number), (2, text(frame.name or ""))))]
    fields += [(6, value.encode(errors="surrogateescape")) for value in strings]
    return gzip.compress(_message(*fields))


def header(name: str, **members: object) -> Message:
    container = {"id": f"id-{name}", "name": name, "image": "shop:2", "uid": 0, "labels": {"team": "search"}}
    return {"version": 1, "container": container, "image_id": None, "started": 1766640000,
            "from": 1766640000, "until": 1766640005, "event": "cpu-clock", "unit": "nanoseconds",
            "frequency": 99, "lost": 0, "warnings": [], **members}


def part(stacks: Sequence[Stack] | bytes, name: str = "web", **members: object) -> bytes:
    """One run's lines of a reply. `members` replace those of its header."""
    data = stacks if isinstance(stacks, bytes) else encode(stacks)
    items: list[Message] = [{"type": "profile", "profile": header(name, **members)}]
    items += [{"type": "data", "base64": base64.b64encode(data[at:at + 100]).decode()}
              for at in range(0, len(data), 100)]
    for item in items:
        schemas.validate(item, "reply")
    return "".join(json.dumps(item) + "\n" for item in items).encode()
