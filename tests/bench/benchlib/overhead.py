"""What being counted costs the workload, when all of its switches are between two cgroups."""

import os
import re
import statistics
from typing import Sequence

from harness import paths
from harness.tools import Argument, run
from harness.waiting import wait_until

from .monitors import ENGINES, NONE, Monitors, tenants
from .spread import Spread, interleave

INTERVAL = 5
ROUND_TRIPS = 60_000
REQUESTS = 40_000
CLIENTS = 10


def pinned(*command: Argument) -> list[Argument]:
    return ["taskset", "--cpu-list", max(os.sched_getaffinity(0)), *command]


def switch(monitors: Monitors, peers: Sequence[str], rounds: int) -> dict[str, dict[str, Spread]]:
    with tenants(monitors.stage, 2, INTERVAL) as pair:
        def trial(name: str) -> float:
            with monitors.watch(name, pair, INTERVAL, ROUND_TRIPS // 2):
                batches = run(*pinned(paths.WORKLOADS / "pingpong", ROUND_TRIPS,
                                      *(cgroup.directory for cgroup in pair))).stdout
            return statistics.median(map(float, batches.split())) / 1000

        times = interleave([NONE, *ENGINES, *peers], rounds, trial)
    return {"switch_us": {name: Spread.of(each) for name, each in times.items()},
            "added_us": {name: Spread.of([time - bare for time, bare in zip(each, times[NONE])])
                         for name, each in times.items() if name != NONE}}


def redis(monitors: Monitors, peers: Sequence[str], rounds: int) -> dict[str, dict[str, Spread]]:
    folder = monitors.stage.folder
    socket = folder / "redis.sock"
    with tenants(monitors.stage, 2, INTERVAL) as pair:
        def trial(name: str) -> float:
            with monitors.watch(name, pair, INTERVAL, REQUESTS // CLIENTS // 10):
                report = pair[1].run(*pinned("redis-benchmark", "-s", socket, "-t", "set", "--csv",
                                             "-n", REQUESTS, "-c", CLIENTS)).stdout
            return float(re.findall(r'^"SET","([\d.]+)"', report, re.M)[0])

        server = pair[0].start(*pinned("redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                                       "--dir", folder))
        try:
            wait_until(socket.exists, "redis to listen")
            rates = interleave([NONE, *ENGINES, *peers], rounds, trial)
        finally:
            server.kill()
    return {"requests_per_second": {name: Spread.of(each) for name, each in rates.items()}}
