"""What much debug information costs: from a running program to its inlined functions, beside perf."""

import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from harness import paths, profiles
from harness.cgroups import Cgroup
from harness.process import Process
from harness.tools import Argument, run

from . import usage
from .stage import Stage, fail

FREQUENCY = 997
BUSY_UNITS = 50
FUNCTIONS, STRUCTS, MEMBERS = 100, 600, 100
PROGRAM = "/program"
PERF = "perf --inline"
INLINED = "inlined_step"

MAIN = f"""
#include <stdlib.h>
#include <time.h>
extern void (*__start_units[])(void), (*__stop_units[])(void);
int main(int argc, char **argv) {{
    long count = __stop_units - __start_units;
    for (long i = 0; clock() < atof(argv[argc - 1]) * CLOCKS_PER_SEC; i++)
        __start_units[i % {BUSY_UNITS} * count / {BUSY_UNITS}]();
}}"""


@dataclass(frozen=True)
class Cost:
    cpu_ms: float  # of all of the tool's processes
    wait_ms: float  # from the program's end to the report
    peaks_mib: dict[str, float]  # resident, with mapped files, by process
    peak_mib: float


@dataclass(frozen=True)
class Comparison:
    file: str
    ours: Cost
    perf: Cost
    worker_cpu_ms: float  # what other profiles may have to wait for
    cpu_ratio: float
    memory_ratio: float


@dataclass(frozen=True)
class DebugCosts:
    debug_megabytes: float
    comparisons: list[Comparison]


def build(folder: Path, megabytes: float) -> Path:
    """Links one unit many times. As in real programs, most of its debug information is types."""
    members = "".join(f"int member{i};" for i in range(MEMBERS))
    lines = [f"struct type{i} {{ {members} }};" for i in range(STRUCTS)]
    lines += ["static volatile long sink;",
              f"static inline void {INLINED}(int n) {{ for (int i = 0; i < 999; i++) sink = sink * n + 1; }}",
              *(f"__attribute__((noipa)) static void f{i}(void) {{ {INLINED}({i}); }}"
                for i in range(FUNCTIONS)),
              "static void all(void) {", *(f"f{i}();" for i in range(FUNCTIONS)), "}",
              '__attribute__((section("units"), used)) static void (*entry)(void) = all;']
    (folder / "unit.c").write_text("\n".join(lines))
    (folder / "main.c").write_text(MAIN)
    run("gcc", "-O2", "-g", "-fno-eliminate-unused-debug-types", "-c", "unit.c", cwd=folder)

    def link(units: int) -> Path:
        run("gcc", "-O2", "-static", "-Wl,--build-id", "main.c", *["unit.o"] * units, "-o", "program",
            cwd=folder, timeout=600)
        return folder / "program"

    return link(int(megabytes / debug_megabytes(link(10)) * 10) + 1)


def debug_megabytes(program: Path) -> float:
    rows = map(str.split, run("size", "-A", program).stdout.splitlines())
    return sum(int(row[1]) for row in rows if row and row[0].startswith(".debug_")) / 1e6


def watch(cgroup: Cgroup, peaks: dict[str, float], is_done: Callable[[], bool]) -> None:
    while not is_done():
        for pid in usage.members(cgroup):
            with contextlib.suppress(OSError, IndexError):  # it has ended
                name = Path(f"/proc/{pid}/comm").read_text().strip()
                peaks[name] = max(peaks.get(name, 0), usage.status_mib(pid, "VmHWM"))
        time.sleep(0.01)


def report(cgroup: Cgroup, peaks: dict[str, float], *command: Argument) -> Cost:
    began = time.monotonic()
    process = Process(cgroup.enter(*command), {"DEBUGINFOD_URLS": "", "PERF_CONFIG": os.devnull})
    watch(cgroup, peaks, lambda: process.popen.poll() is not None)
    waited = time.monotonic() - began
    if INLINED not in process.stdout or "lines" in process.stderr:
        fail(f"{command[0]} did not name the inlined function:\n{process.stderr}{process.stdout[:500]}")
    return Cost(usage.cpu_ms(cgroup), waited * 1000, peaks, sum(peaks.values()))


def measure_ours(stage: Stage, seconds: float) -> tuple[Cost, float]:
    cgroup = stage.cgroup.child(stage.unique("tool"))
    peaks: dict[str, float] = {}
    with stage.collector(wrapper=cgroup.enter()) as collector:
        job = stage.runtime.start(PROGRAM, str(seconds),
                                  annotations={**profiles.PROFILED, "io.ociperf.frequency": str(FREQUENCY)})
        watch(cgroup, peaks, lambda: job.popen.poll() is not None)
        cost = report(cgroup, peaks, paths.CLI, "profile", job.id, "--socket", stage.socket, "-f", "folded")
        [worker] = profiles.helpers(collector, "worker")
        return cost, int(Path(f"/proc/{worker}/schedstat").read_text().split()[0]) / 1e6


def measure_perf(stage: Stage, seconds: float) -> Cost:
    """Outside a container, as perf needs addr2line beside the program."""
    cgroup, data = stage.cgroup.child(stage.unique("tool")), stage.folder / "perf.data"
    job = Process([f"{stage.rootfs}{PROGRAM}", str(seconds)])
    run(*cgroup.enter("perf", "record", "--call-graph", "dwarf", "-e", "cpu-clock", "-F", FREQUENCY,
                      "-p", job.popen.pid, "--no-buildid-cache", "--no-bpf-event", "-o", data), timeout=600)
    job.wait()
    return report(cgroup, {}, "perf", "report", "--inline", "--stdio", "-i", data)


def measure(stage: Stage, megabytes: float, seconds: float) -> DebugCosts:
    for folder in ("dev", "proc", "tmp"):
        (stage.rootfs / folder).mkdir(parents=True)
    program = build(stage.rootfs, megabytes)
    size = debug_megabytes(program)
    comparisons = []
    for file in ("plain", "compressed"):
        if file == "compressed":
            run("objcopy", "--compress-debug-sections=zlib", program, timeout=600)
        ours, worker_cpu_ms = measure_ours(stage, seconds)
        perf = measure_perf(stage, seconds)
        comparisons.append(Comparison(file, ours, perf, worker_cpu_ms, ours.cpu_ms / perf.cpu_ms,
                                      ours.peak_mib / perf.peak_mib))
    return DebugCosts(size, comparisons)


def print_table(costs: DebugCosts) -> None:
    for each in costs.comparisons:
        print(f"{f'{costs.debug_megabytes:.0f} MB of DWARF, {each.file}':<32}{'CPU':>12}{'wait':>12}"
              f"{'peak':>12}")
        for name, cost in (("ociperf", each.ours), (PERF, each.perf)):
            print(f"  {name:<30}{cost.cpu_ms:>9.0f} ms{cost.wait_ms:>9.0f} ms{cost.peak_mib:>8.0f} MiB")
        print(f"  {f'ociperf / {PERF}':<30}{each.cpu_ratio:>12.2f}{'':>12}{each.memory_ratio:>12.2f}")
        peaks = each.ours.peaks_mib
        print(f"  {'the worker':<30}{each.worker_cpu_ms:>9.0f} ms{peaks['ociperf-worker']:>20.0f} MiB")
        print(f"  {'its symbolizer':<30}{peaks['ociperf-symbols']:>32.0f} MiB")
