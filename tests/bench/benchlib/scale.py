"""A monitor's own CPU time and memory, by the number of cgroups, all of which run in each interval."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from harness.waiting import wait_until

from . import usage
from .monitors import ENGINES, PERF, Monitor, Monitors, tenants
from .spread import Spread, interleave

INTERVAL = 0.25
WARM_UP_INTERVALS = 2
INTERVALS = 5
# Above this, events for each cgroup and CPU take more descriptors than many machines allow.
PER_CGROUP_EVENTS_MAX = 1000
FLOOR = "only writing the textfile"


@dataclass(frozen=True)
class Size:
    cgroups: int
    interval_cpu_ms: dict[str, Spread]
    pss_mib: dict[str, Spread]


def cpu_after_next_interval(monitor: Monitor) -> float:
    wait_until(monitor.output.exists, "the first interval")
    written = monitor.output.stat().st_mtime_ns
    wait_until(lambda: monitor.output.stat().st_mtime_ns != written, "the next interval")
    time.sleep(INTERVAL / 3)
    return usage.cpu_ms(monitor.cgroup)


def cpu_of_writing(textfile: Path) -> list[float]:
    """What the kernel takes to replace a file of these bytes, however cheaply they were made."""
    contents, copy = textfile.read_bytes(), textfile.with_name("copy")
    steps = []
    for _ in range(WARM_UP_INTERVALS + INTERVALS):
        time.sleep(INTERVAL)
        before = time.thread_time()
        copy.with_suffix(".tmp").write_bytes(contents)
        copy.with_suffix(".tmp").rename(copy)
        steps.append((time.thread_time() - before) * 1000)
    return steps[-INTERVALS:]


def measure_size(monitors: Monitors, count: int, rounds: int) -> Size:
    floor: list[float] = []
    with tenants(monitors.stage, count, INTERVAL * 0.8) as cgroups:
        def trial(name: str) -> tuple[list[float], float]:
            with monitors.watch(name, cgroups, INTERVAL, INTERVALS) as monitor:
                used = [cpu_after_next_interval(monitor) for _ in range(WARM_UP_INTERVALS + INTERVALS)]
                steps, pss = [after - before for before, after in zip(used, used[1:])], monitor.pss_mib()
                if name == "shared":
                    floor.extend(cpu_of_writing(monitor.output))
                return steps[-INTERVALS:], pss

        trials = interleave([*ENGINES, PERF] if count <= PER_CGROUP_EVENTS_MAX else ["shared"], rounds, trial)
    cpu = {name: Spread.of([ms for steps, _ in each for ms in steps]) for name, each in trials.items()}
    return Size(count, {**cpu, FLOOR: Spread.of(floor)},
                {name: Spread.of([pss for _, pss in each]) for name, each in trials.items()})


def measure(monitors: Monitors, counts: Sequence[int], rounds: int) -> list[Size]:
    return [measure_size(monitors, count, rounds) for count in counts]
