"""The collector's memory while several clients each merge as much as one query can give."""

import json
import random
import zlib
from pathlib import Path
from typing import Sequence

from harness import made_profiles
from harness.process import Process

from . import usage
from .stage import Stage, fail

PROFILES = 1000
STACKS = 1250  # which makes the profiles nearly fill a query's 64 MiB
PEAK_MAX_MIB = 100


def store_profiles(folder: Path) -> int:
    """Gives their size."""
    numbers = random.Random(0)
    functions = [f"function_{numbers.getrandbits(64):x}" for _ in range(1000)]
    stacks = made_profiles.encode([made_profiles.Stack(numbers.sample(functions, 16), 1)
                                   for _ in range(STACKS)])
    folder.mkdir(parents=True)
    for number in range(1, PROFILES + 1):
        header = made_profiles.header(f"job-{number}", started=1766640000 + number)
        contents = json.dumps(header).encode() + b"\n" + stacks
        (folder / f"{number:012}-{zlib.crc32(contents):08x}.profile").write_bytes(contents)
    return PROFILES * len(stacks)


def soak(stage: Stage, count: int, flags: Sequence[str]) -> None:
    state = stage.folder / "state"
    size = store_profiles(state / "profiles")
    with stage.collector(*flags, "--state-dir", state, "--max-readers", count) as collector:
        before = usage.status_mib(collector.pid, "VmHWM")
        clients = [Process(collector.cli.command_line("profile", "image:shop:2", "--socket", stage.socket))
                   for _ in range(count)]
        for client in clients:
            client.popen.wait()
            if f"{PROFILES * STACKS} samples" not in client.wait().stdout:
                fail(f"a client did not get every profile:\n{client.stdout[:500]}{client.stderr}")
        peak = usage.status_mib(collector.pid, "VmHWM")
    print(f"{count} queries of {size / 2**20:.0f} MiB each took the collector's peak from {before:.1f} to "
          f"{peak:.1f} MiB")
    if peak > PEAK_MAX_MIB:
        fail(f"that is above {PEAK_MAX_MIB} MiB")
