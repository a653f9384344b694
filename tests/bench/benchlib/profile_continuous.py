"""What continuous profiles cost a host with many containers, and how long a query of an hour takes."""

import contextlib
import shutil
import sqlite3
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from harness import paths
from harness.cgroups import Cgroup
from harness.cli import Cli
from harness.collector import Collector
from harness.tools import Argument, run
from harness.waiting import wait_until

from . import usage
from .profile_cost import prepare_rootfs
from .spread import Spread, interleave
from .stage import Stage, fail

FREQUENCY = 19
OFF, ON = VARIANTS = ("counting", "continuous")
PEER = "perf record"
BUSY_CONTAINERS = 2
WAKE_SECONDS = 5
STARTS = 40
MINUTE = 60 * 10**9


@dataclass(frozen=True)
class Use:
    cpu_percent: float  # of one CPU
    memory_mib: float


@dataclass(frozen=True)
class ContinuousCosts:
    containers: int
    use: dict[str, Use]
    start_ratio: Spread  # with continuous profiles, over counting alone
    mmap_ratio: Spread
    peer_mmap_ratio: Spread  # the kernel's cost for any tool that follows mappings
    query_seconds: dict[str, float]


def start_idle(stage: Stage, count: int) -> None:
    """Each wakes now and then, as a service that nobody calls does."""
    for number in range(count):
        id = f"idle-{number}"
        bundle = stage.runtime.bundle(["naps", WAKE_SECONDS * 1000], id,
                                      {"io.ociperf.image": f"idle:{number % 20}"})
        run("sh", "-c", 'exec "$@" </dev/null >/dev/null 2>&1', "sh", "crun", "--root", stage.runtime.root,
            "run",
            "--detach", "--bundle", bundle, id)


@contextlib.contextmanager
def collector_of(stage: Stage, tools: Cgroup, variant: str, containers: int) -> Iterator[Collector]:
    flags = ["--continuous-frequency", str(FREQUENCY if variant == ON else 0)]
    with stage.collector(*flags, wrapper=tools.enter()) as collector:
        wait_until(lambda: len(collector.cli.ls()) >= containers, "the containers to be adopted", 120)
        yield collector


def measure_use(tools: Cgroup, seconds: float) -> Use:
    """Of all of ociperf's processes. Memory is the largest proportional set size, with the rings."""
    def memory_mib() -> float:
        total = 0.0
        for pid in usage.members(tools):
            with contextlib.suppress(OSError, IndexError):  # a helper has ended
                total += usage.pss_mib(pid) + usage.rings_mib(pid)
        return total

    began, before, peak = time.monotonic(), usage.cpu_ms(tools), 0.0
    while time.monotonic() < began + seconds:
        time.sleep(min(seconds, 2))
        peak = max(peak, memory_mib())
    return Use((usage.cpu_ms(tools) - before) / 10 / (time.monotonic() - began), peak)


def latencies(stage: Stage, beside_perf: bool) -> tuple[float, float]:
    """Of a container's start, and of mapping a file in a process of the host."""
    def start_seconds() -> float:
        id = stage.unique("start")
        bundle = stage.runtime.bundle(["noop"], id)
        began = time.perf_counter()
        stage.runtime.command("run", "--bundle", bundle, id)
        return time.perf_counter() - began

    start = statistics.median(start_seconds() for _ in range(STARTS))
    perf: list[Argument] = ["perf", "record", "--all-cpus", "--event", "cpu-clock", "--freq", FREQUENCY,
                            "--synth=no", "--no-buildid", "--output", stage.folder / "perf.data", "--"]
    mapped = run(*(perf if beside_perf else []), paths.WORKLOADS / "maps", 20000)
    return start, float(mapped.stdout.split()[1])


def repeat_slices(database: Path, minutes: range) -> None:
    """Copies the stored time to before itself, once for each of these minutes."""
    with contextlib.closing(sqlite3.connect(database, timeout=60)) as file, file:
        file.execute("CREATE TEMP TABLE last AS SELECT * FROM slices"
                     " WHERE until > (SELECT max(until) FROM slices) - ?", [MINUTE])
        for minute in minutes:
            [(offset,)] = file.execute("SELECT max(number) FROM parts").fetchall()
            file.execute("INSERT INTO parts SELECT ? + last.rowid, crc32, header, stacks FROM last"
                         " JOIN parts ON number = part", [offset])
            file.execute("INSERT INTO slices SELECT ?1 + rowid, ?1 + rowid, run, image, kind, 4,"
                         " since - ?2, until - ?2, weight, bytes FROM last", [offset, minute * MINUTE])


def query_seconds(cli: Cli, *what: str) -> float:
    def once() -> float:
        began = time.perf_counter()
        if "lzma" not in cli("profile", *what, "--since", "1h").stdout:
            fail("the query did not name xz's frames")
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(5))


def time_queries(collector: Collector) -> dict[str, float]:
    seconds = {}
    for stored, minutes in (("an hour", range(1, 60)), ("ten hours", range(60, 600))):
        repeat_slices(collector.state_dir / "slices.db", minutes)
        seconds[f"a busy container, {stored} stored"] = query_seconds(collector.cli, "busy-0")
        seconds[f"all, {stored} stored"] = query_seconds(collector.cli, "--all")
    return seconds


def measure(stage: Stage, containers: int, rounds: int, seconds: float) -> ContinuousCosts:
    tools = stage.cgroup.child("tools")
    xz = prepare_rootfs(stage)
    for workload in ("naps", "noop"):
        shutil.copy(paths.WORKLOADS / workload, stage.rootfs / "bin")
    start_idle(stage, containers)

    def trial(variant: str) -> tuple[float, float]:
        with collector_of(stage, tools, variant, containers):
            return latencies(stage, beside_perf=variant == PEER)

    off, on, peer = interleave([*VARIANTS, PEER], rounds, trial).values()
    ratios = [Spread.of([b[i] / a[i] for a, b in zip(off, other)])
              for other, i in ((on, 0), (on, 1), (peer, 1))]

    use = {}
    for number in range(BUSY_CONTAINERS):
        stage.runtime.start(xz, "--test", *["/input.xz"] * 20000, id=f"busy-{number}")
    for variant in VARIANTS:
        with collector_of(stage, tools, variant, containers + BUSY_CONTAINERS) as collector:
            use[variant] = measure_use(tools, seconds)
            if variant == ON:
                collector.cli("profile", "--all")
                for number in range(BUSY_CONTAINERS):
                    stage.runtime.command("kill", f"busy-{number}", "KILL")
                queries = time_queries(collector)
    return ContinuousCosts(containers, use, ratios[0], ratios[1], ratios[2], queries)


def print_table(costs: ContinuousCosts) -> None:
    print(f"{costs.containers:,} mostly idle containers and {BUSY_CONTAINERS} busy ones, at {FREQUENCY} Hz")
    for variant, use in costs.use.items():
        print(f"  {variant:<40}{use.cpu_percent:>6.2f}% of a CPU{use.memory_mib:>8.1f} MiB")
    for name, ratio in (("a start", costs.start_ratio), ("an mmap on the host", costs.mmap_ratio),
                        (f"the same beside {PEER}", costs.peer_mmap_ratio)):
        print(f"  {name:<40}{ratio.median:>6.3f} times as long "
              f"({ratio.first_quartile:.3f} to {ratio.third_quartile:.3f})")
    print("A query of an hour")
    for name, seconds in costs.query_seconds.items():
        print(f"  {name:<40}{seconds:>6.2f} s")
