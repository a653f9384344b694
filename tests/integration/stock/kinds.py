"""Runs each kind of code that an argument names, for 0.15 s of CPU time."""

import os
import sys
import threading
import time
from typing import Iterator

SECONDS = 0.15


def spin(seconds: float = SECONDS) -> int:
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        for i in range(2000):
            i *= i
    return 0


def in_thread() -> None:
    """Never in spin, so a sample shows whose frames it was given."""
    until = time.thread_time() + SECONDS
    while time.thread_time() < until:
        os.urandom(1 << 18)


def threads() -> None:
    others = [threading.Thread(target=in_thread) for _ in range(2)]
    for thread in others:
        thread.start()
    spin()
    for thread in others:
        thread.join()


def produce() -> Iterator[int]:
    for _ in range(10):
        yield spin(SECONDS / 10)


def generator() -> None:
    sum(produce())


def tasks() -> None:
    import asyncio

    async def inner() -> None:
        spin(SECONDS / 10)
        await asyncio.sleep(0)

    async def first() -> None:
        for _ in range(10):
            await inner()

    async def second() -> None:
        for _ in range(10):
            await inner()

    async def both() -> None:
        await asyncio.gather(first(), second())

    asyncio.run(both())


def in_child() -> None:
    spin(SECONDS / 10)
    os._exit(0)


def forks() -> None:
    for _ in range(10):
        if os.fork() == 0:
            in_child()
        os.wait()


def compress() -> None:
    import zlib
    data = os.urandom(1 << 17).hex().encode()
    until = time.thread_time() + SECONDS
    while time.thread_time() < until:
        zlib.compress(data)


def called_back(left: object, right: object) -> int:
    return spin()


def callback() -> None:
    import ctypes
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(called_back)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)


def recurse(depth: int = 300) -> int:
    return recurse(depth - 1) if depth > 1 else spin()


def beyond_ascii() -> None:
    """Compiled only here, as such names need the module unicodedata."""
    exec(compile("def größe(): spin()\ndef 計算(): größe()\n計算()", __file__, "exec"), globals())


time.sleep(0.2)  # a new process has Python frames only after its interpreter was read
for kind in sys.argv[1:]:
    globals()[kind]()
