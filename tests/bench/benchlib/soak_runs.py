"""The collector's memory and descriptors over many short runs, each with a name and a cgroup of its own."""

import statistics
from typing import Sequence

from harness import protocol
from harness.collector import Collector
from harness.waiting import wait_until

from . import usage
from .monitors import register_one
from .stage import Stage, fail

READINGS = 20
RUNS_OF_AN_IMAGE = 10
# The heap's size swings by about so much. Over 100,000 runs, a leak of the smallest block would be 3 MiB.
GROWTH_MAX_MIB = 0.3


def reading(collector: Collector) -> tuple[float, int]:
    wait_until(lambda: not collector.cli.ls(all=True), "the runs to expire")
    descriptors = collector.idle_descriptors()
    return usage.status_mib(collector.pid, "RssAnon"), descriptors


def soak(stage: Stage, count: int, flags: Sequence[str]) -> None:
    home = stage.cgroup.child("home")
    process = home.start("hold").wait_held()
    pid, step = str(process.popen.pid), max(count // READINGS, 1)
    readings = []
    # A history so small fills early, and then has to drop a run for each new one.
    with stage.collector(*flags, "--linger", "0", "--image-linger", "0", "--interval", "100ms",
                         "--history-size", "16MiB") as collector:
        for number in range(1, step * READINGS + 1):
            own = stage.cgroup.child(f"run-{number}")
            (own.directory / "cgroup.procs").write_text(pid)
            register_one(stage, own, f"job-{number}", f"image-{number // RUNS_OF_AN_IMAGE}")
            (home.directory / "cgroup.procs").write_text(pid)
            own.directory.rmdir()
            with protocol.Connection(stage.socket) as connection:
                connection.send(protocol.message("finish", id=own.directory.name))
            if number % step == 0:
                mib, descriptors = reading(collector)
                readings.append((mib, descriptors))
                print(f"{number:>8} runs{mib:>8.2f} MiB{descriptors:>5} descriptors", flush=True)
        counted = collector.textfile().value("ociperf_registrations_total", result="counted")
    process.wait()

    quarter = READINGS // 4
    second, last = (statistics.median(mib for mib, _ in readings[first:first + quarter])
                    for first in (quarter, 3 * quarter))
    print(f"From the second quarter to the last, private memory went from {second:.2f} to {last:.2f} MiB")
    if counted != step * READINGS:
        fail(f"{counted:.0f} runs were counted")
    if last - second > GROWTH_MAX_MIB or len({descriptors for _, descriptors in readings}) > 1:
        fail("memory or descriptors are not level")
