"""Cgroups that stand for containers, and the tools that count them."""

import contextlib
import functools
import os
import re
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

from harness import protocol
from harness.cgroups import Cgroup
from harness.process import Process

from . import usage
from .stage import Stage, fail

ENGINES = ("cgroup", "shared")
NONE, PERF, PERF_BPF = "no monitor", "perf stat", "perf stat --bpf-counters"
EVENTS = "context-switches,cpu-migrations,page-faults"
# For a second after the last event is closed, the kernel still calls perf at each switch.
PERF_HOOKS_LINGER = 1.2


@contextlib.contextmanager
def tenants(stage: Stage, count: int, period: float) -> Iterator[list[Cgroup]]:
    """Each has a name like a container's id, and a process that wakes every `period` seconds."""
    parent = stage.cgroup.child(stage.unique("t"))
    cgroups = [parent.child(secrets.token_hex(32)) for _ in range(count)]
    process = Process(["tenants", round(period * 1000), *(cgroup.directory for cgroup in cgroups)])
    try:
        process.wait_held()
        yield cgroups
    finally:
        parent.remove()
        process.wait(status=None)


@functools.cache
def _namespaces() -> dict[str, dict[str, int]]:
    return {kind: {"dev": status.st_dev, "inode": status.st_ino}
            for kind in ("cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts")
            for status in [os.stat(f"/proc/self/ns/{kind}")]}


def register_one(stage: Stage, cgroup: Cgroup, name: str, image: str) -> None:
    """As the hook would."""
    request = protocol.message(
        "register", id=cgroup.directory.name, name=name, origin="prestart", image=image,
        pid=usage.members(cgroup)[0], cgroup_path=cgroup.path, namespaces=_namespaces(),
        descriptors=["cgroup"])
    with cgroup.open() as descriptor, protocol.Connection(stage.socket) as connection:
        connection.send(request, [descriptor])
        if b'"counting"' not in (answer := connection.socket.recv(1 << 16)):
            fail(f"{name} is not counted: {answer.decode()}")


def register(stage: Stage, cgroups: Sequence[Cgroup]) -> None:
    for number, cgroup in enumerate(cgroups):
        register_one(stage, cgroup, f"service-{number}", f"example/image-{number % 20}:latest")


@dataclass(frozen=True)
class Monitor:
    cgroup: Cgroup  # of all its processes
    output: Path  # written at each interval

    def pss_mib(self) -> float:
        return sum(usage.pss_mib(pid) for pid in usage.members(self.cgroup)
                   if Path(f"/proc/{pid}/comm").read_text() != "hold\n")


@dataclass(frozen=True)
class Monitors:
    stage: Stage
    events: str
    bpf_perf: Callable[[], str]

    @contextlib.contextmanager
    def watch(self, name: str, cgroups: Sequence[Cgroup], interval: float,
              least_switches: int) -> Iterator[Monitor]:
        """A tool that counts nothing is cheap, so it must have seen so many switches in each cgroup."""
        own = self.stage.cgroup.child(self.stage.unique("monitor"))
        milliseconds = round(interval * 1000)
        output = self.stage.folder / self.stage.unique("output")
        if name == NONE:
            time.sleep(PERF_HOOKS_LINGER)
            yield Monitor(own, output)
            return

        if name in ENGINES:
            with self.stage.collector("--engine", name, "--events", self.events, "--interval",
                                      f"{milliseconds}ms", "--max-containers", max(2000, len(cgroups)),
                                      wrapper=own.enter()) as collector:
                register(self.stage, cgroups)
                output = collector.textfile_path
                yield Monitor(own, output)
            counts = re.findall(r'^ociperf_events_total\{id="(\w+)".*"context-switches"\} (\d+)$',
                                output.read_text(), re.M)
        else:
            program = [self.bpf_perf(), "stat", "--bpf-counters"] if name == PERF_BPF else ["perf", "stat"]
            perf = Process(own.enter(*program, "-a", "-x,", "-o", output, "-I", milliseconds,
                                     "-e", f"task-clock,{self.events}", "--for-each-cgroup",
                                     ",".join(cgroup.path[1:] for cgroup in cgroups), "hold"),
                           {"PERF_CONFIG": os.devnull})
            try:
                perf.wait_held()
                yield Monitor(own, output)
            finally:
                perf.wait(status=None)
            counts = [(id, count) for count, id in
                      re.findall(r",(\d+),,context-switches,[^,]*/(\w+),", output.read_text())]
        output.unlink()

        seen = dict.fromkeys((cgroup.directory.name for cgroup in cgroups), 0)
        for id, count in counts:
            seen[id] += int(count)
        if min(seen.values()) < least_switches:
            fail(f"{name} saw {min(seen.values())} switches in a cgroup that had {least_switches} or more")
