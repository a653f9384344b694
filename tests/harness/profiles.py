"""Reading profiles, and making programs whose profiles can be told apart."""

import contextlib
import ctypes
import os
import re
import shutil
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

import pytest

from .bundle import Config
from .cli import Cli
from .collector import Collector
from .paths import SOURCE
from .tools import Argument, require, run

PROFILED = {"io.ociperf.profile": "cpu"}
RUNTIME_FRAME = "[container runtime]"


@dataclass
class Profile:
    stacks: dict[tuple[str, ...], int]  # from the comm and the frames, outermost first, to the weight
    messages: str
    container: str = ""
    samples: int = 0

    @classmethod
    def parse(cls, folded: str, messages: str = "") -> "Profile":
        stacks: dict[tuple[str, ...], int] = {}
        for line in folded.splitlines():
            frames, weight = line.rsplit(" ", 1)
            stack = tuple(frames.split(";"))
            stacks[stack] = stacks.get(stack, 0) + int(weight)
        return cls(stacks, messages)

    @property
    def total(self) -> int:
        return sum(self.stacks.values())

    @property
    def names(self) -> set[str]:
        return {frame for stack in self.stacks for frame in stack[1:]}

    def weight(self, function: str) -> int:
        """With all that it calls."""
        return sum(weight for stack, weight in self.stacks.items() if function in stack[1:])

    def milliseconds(self, function: str | None = None) -> float:
        return (self.weight(function) if function else self.total) / 1e6

    def of(self, comm: str) -> "Profile":
        return Profile({stack: weight for stack, weight in self.stacks.items() if stack[0] == comm},
                       self.messages)


def read_profile(cli: Cli, *arguments: Argument) -> Profile:
    result = cli("profile", *arguments, "--format", "folded")
    return Profile.parse(result.stdout, result.stderr)


def sample_count(cli: Cli, *arguments: Argument) -> int:
    table = cli("profile", *arguments).stdout
    match = re.search(r"([\d,]+) samples", table)
    assert match, table
    return int(match[1].replace(",", ""))


TIME_STAMP_LAG = 0.05  # seconds: five of the longest clock ticks


class Burners:
    """Builds of the workload `burn`, each with its own name for the function that takes the time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def install(self, function: str, path: Path, build_id: bool = True) -> Path:
        built = self.folder / f"burn-{function}-{build_id}"
        if not built.exists():
            run(require("cc"), "-O2", "-static", "-fomit-frame-pointer", f"-DFUNCTION={function}",
                f"-Wl,--build-id={'sha1' if build_id else 'none'}", "-o", built,
                SOURCE / "tests/workloads/burn.c")
        path.parent.mkdir(parents=True, exist_ok=True)
        os.replace(shutil.copy(built, path.with_suffix(".new")), path)
        if not build_id:
            # Only its age tells such a file from one that replaced the mapped one.
            time.sleep(TIME_STAMP_LAG)
        return path


@pytest.fixture(scope="session")
def burners(session_folder: Path) -> Burners:
    return Burners(session_folder)


def volume(source: Path, destination: str | Path) -> Callable[[Config], None]:
    """An `edit` for a bundle. The root is read-only, so the destination is /etc, or /tmp or below it."""
    source.mkdir(parents=True, exist_ok=True)

    def edit(config: Config) -> None:
        config["mounts"].append({"destination": str(destination), "source": str(source), "type": "bind",
                                 "options": ["bind"]})
    return edit


def _children(pid: int) -> dict[int, str]:
    children = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            head, _, rest = stat.read_text(errors="replace").rpartition(") ")
            state, parent = rest.split()[:2]
            if int(parent) == pid and state != "Z":
                children[int(stat.parent.name)] = head.partition("(")[2]
    return children


def helpers(collector: Collector, name: str) -> list[int]:
    """The live processes that this collector's launcher started: `worker` or `opener`."""
    return [pid for launcher in _children(collector.pid) for pid, comm in _children(launcher).items()
            if comm == f"ociperf-{name}"]


def is_alive(pid: int) -> bool:
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@contextlib.contextmanager
def hung(pid: int) -> Iterator[None]:
    """Stops one of a collector's helpers as a debugger does, so that SIGCONT does not make it go on."""
    seize, interrupt = 0x4206, 0x4207  # linux/ptrace.h
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, pid, None, None) == 0 and ptrace(interrupt, pid, None, None) == 0
    os.waitpid(pid, 0)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
