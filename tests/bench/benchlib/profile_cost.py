"""What it costs to get from a running container to its named stacks, with ociperf and with perf."""

import contextlib
import lzma
import os
import random
import re
import shutil
import signal
import statistics
from bisect import bisect
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Callable, Iterator

from harness import paths
from harness.process import Process
from harness.runtimes import Container
from harness.tools import Argument
from harness.waiting import wait_until

from . import usage
from .spread import Spread, interleave
from .stage import Stage, check_rate_was_kept, copy_program, fail

OURS, PERF, PERF_DWARF = TOOLS = ("ociperf", "perf -g", "perf dwarf")
CALL_GRAPHS = {PERF: ["-g"], PERF_DWARF: ["--call-graph", "dwarf"]}
FREQUENCIES = (99, 997)
# The collector keeps this rate on a deep stack, and no tick of the kernel has its period.
INTERRUPTION_FREQUENCY = 997
INTERRUPTION_SECONDS = 3
TIMER_JITTER_NS = 10_000


@dataclass(frozen=True)
class Cost:
    samples: float
    cpu_ms: float
    cpu_us_per_sample: float
    peak_mib: float
    summed_peak_mib: float  # with a library's pages counted again for each process


@dataclass(frozen=True)
class Comparison:
    frequency: int
    rounds: int
    tools: dict[str, Cost]  # medians
    cpu_ratios: dict[str, float]  # ociperf's over each other tool's
    memory_ratios: dict[str, float]


@dataclass(frozen=True)
class Costs:
    comparisons: list[Comparison]
    further_us: dict[str, Spread]  # the CPU time of each sample that a longer profile has more
    interruption_us: dict[str, Spread]  # what one sample takes from the workload


class Trial:
    """One tool on one container, from a cold start. All of the tool's processes run in one cgroup."""

    def __init__(self, stage: Stage, tool: str, frequency: int) -> None:
        self.stage = stage
        self.tool = tool
        self.frequency = frequency
        self.cgroup = stage.cgroup.child(stage.unique("tool"))
        self.folder = stage.folder / stage.unique("trial")
        self.folder.mkdir()

    @contextlib.contextmanager
    def container(self, *command: Argument) -> Iterator[Container]:
        with contextlib.ExitStack() as stack:
            stack.callback(shutil.rmtree, self.folder)
            if self.tool == OURS:
                stack.enter_context(self.stage.collector(wrapper=self.cgroup.enter()))
            container = self.stage.runtime.start("hold", *command, hooks=None if self.tool == OURS else {})
            stack.callback(self.stage.runtime.command, "delete", "--force", container.id, status=None)
            yield container.wait_held()

    def start(self, step: str, *command: Argument) -> Process:
        # A child of Python would inherit Python's peak.
        timed: list[Argument] = ["time", "--format", "%M", "--output", self.folder / step, *command]
        return Process(self.cgroup.enter(*timed), {"DEBUGINFOD_URLS": "", "PERF_CONFIG": os.devnull})

    def peak_mib(self, step: str) -> float:
        return int((self.folder / step).read_text().split()[-1]) / 1024

    def rings_mib(self) -> float:
        return sum(usage.rings_mib(pid) for pid in usage.members(self.cgroup))

    def start_recording(self, container: Container) -> Process:
        if self.tool == OURS:
            recorder = self.start("record", paths.CLI, "profile", container.id, "--socket", self.stage.socket,
                                  "--duration", "10m", "--frequency", self.frequency, "--format", "folded")
        else:
            # By pid and with no cache of binaries, which spares perf the rest of the host and the copying.
            recorder = self.start("record", "perf", "record", *CALL_GRAPHS[self.tool], "-e", "cpu-clock",
                                  "-F", self.frequency, "-p", container.pid, "--no-buildid-cache",
                                  "--no-bpf-event", "-o", self.folder / "perf.data")
        wait_until(lambda: recorder.popen.poll() is not None or self.rings_mib(), f"{self.tool} to record")
        if recorder.popen.poll() is not None:
            fail(f"{self.tool} did not record: {recorder.stderr}")
        # perf maps its rings long before it samples.
        wait_until(lambda: any("poll" in Path(f"/proc/{pid}/wchan").read_text()
                               for pid in self.children(recorder)), f"{self.tool} to wait for samples")
        return recorder

    def stop_recording(self, recorder: Process) -> None:
        for pid in self.children(recorder):
            os.kill(pid, signal.SIGINT)
        recorder.wait(status=None)

    def children(self, process: Process) -> list[int]:
        return [pid for pid in usage.members(self.cgroup)
                if f"\nPPid:\t{process.popen.pid}\n" in Path(f"/proc/{pid}/status").read_text()]

    def cost(self, xz: str, cpu_seconds: float) -> Cost:
        with self.container(xz, "--test", *["/input.xz"] * 2000) as container:
            workload = container.cgroup
            container.release()
            wait_until(lambda: usage.cpu_ms(workload) > 50, "xz to start")
            recorder = self.start_recording(container)
            end = usage.cpu_ms(workload) + cpu_seconds * 1000
            wait_until(lambda: usage.cpu_ms(workload) >= end, "xz to work", 600)

            rings = self.rings_mib()
            timed = [recorder.popen.pid, *self.children(recorder)]
            daemons = {pid: usage.status_mib(pid, "VmHWM") for pid in usage.members(self.cgroup)
                       if pid not in timed}
            repeated = usage.repeated_mib([*daemons, *self.children(recorder)])
            self.stop_recording(recorder)
            for pid in daemons:
                with contextlib.suppress(OSError, IndexError):  # the opener has ended
                    daemons[pid] = usage.status_mib(pid, "VmHWM")
            peak = rings + sum(daemons.values()) + self.peak_mib("record")

            if self.tool == OURS:
                report = recorder.stdout
            else:
                # While the container runs: afterwards perf could not find its files.
                report = self.start("report", "perf", "report", "--stdio",
                                    "-i", self.folder / "perf.data").wait().stdout
                peak = max(peak, self.peak_mib("report"))
            cpu_ms = usage.cpu_ms(self.cgroup)

        counts = re.findall(r"([\d,]+) samples", recorder.stderr)
        if not counts or ("liblzma" if self.tool == PERF else "lzma_code") not in report:
            fail(f"{self.tool} did not name xz's frames:\n{recorder.stderr}{report[:500]}")
        samples = int(counts[0].replace(",", ""))
        return Cost(samples, cpu_ms, cpu_ms * 1000 / samples, peak - repeated, peak)

    def interruption_us(self) -> float:
        with self.container("interruptions", 1000 * INTERRUPTION_SECONDS, "hold") as container:
            recorder = self.start_recording(container)
            container.release().wait_held()
            self.stop_recording(recorder)
            gaps = re.findall(r"^interrupted (\d+) (\d+)", container.stdout, re.M)
        check_rate_was_kept(recorder)
        lengths = periodic({int(start): int(length) for start, length in gaps}, 10**9 // self.frequency)
        if len(lengths) < self.frequency * INTERRUPTION_SECONDS / 10:
            fail(f"only {len(lengths)} of {self.tool}'s samples came on time: run this on a quieter machine")
        return statistics.median(lengths) / 1000


def periodic(lengths: dict[int, int], period: int) -> list[int]:
    """Of interruptions by their start, the samples. A hypervisor can cause more interruptions than they do.
    Within 7 periods they have drifted from the kernel's ticks by more than the jitter.
    """
    starts = sorted(lengths)

    def has_one_at(time: int) -> bool:
        return bisect(starts, time - TIMER_JITTER_NS) < bisect(starts, time + TIMER_JITTER_NS)

    return [lengths[start] for start in starts
            if has_one_at(start - period) and has_one_at(start - 7 * period)]


def prepare_rootfs(stage: Stage) -> str:
    for workload in ("hold", "interruptions"):
        (stage.rootfs / "bin").mkdir(parents=True, exist_ok=True)
        shutil.copy(paths.WORKLOADS / workload, stage.rootfs / "bin")
    numbers = random.Random(0)
    text = "".join(f"{numbers.random()}\n" for _ in range(50_000))
    (stage.rootfs / "input.xz").write_bytes(lzma.compress(text.encode(), preset=0) * 20)
    return copy_program("xz", stage.rootfs)


def compare(frequency: int, rounds: int, trial: Callable[[str, int], Cost]) -> Comparison:
    """Each round runs every tool once, in a random order, so that drift hits all alike."""
    order = random.Random(frequency)
    costs: dict[str, list[Cost]] = {tool: [] for tool in TOOLS}
    for _ in range(rounds):
        for tool in order.sample(TOOLS, len(TOOLS)):
            costs[tool].append(trial(tool, frequency))
    medians = {tool: Cost(*[statistics.median(column) for column in zip(*map(astuple, costs[tool]))])
               for tool in TOOLS}
    ours, peers = medians[OURS], {tool: medians[tool] for tool in CALL_GRAPHS}
    return Comparison(frequency, rounds, medians,
                      {tool: ours.cpu_us_per_sample / peer.cpu_us_per_sample for tool, peer in peers.items()},
                      {tool: ours.peak_mib / peer.peak_mib for tool, peer in peers.items()})


def measure(stage: Stage, rounds: int, cpu_seconds: float) -> Costs:
    xz = prepare_rootfs(stage)

    def trial(tool: str, frequency: int) -> Cost:
        return Trial(stage, tool, frequency).cost(xz, cpu_seconds)

    def further_us(tool: str) -> float:
        short, long = (Trial(stage, tool, FREQUENCIES[-1]).cost(xz, cpu_seconds * part) for part in (0.5, 3))
        return (long.cpu_ms - short.cpu_ms) * 1000 / (long.samples - short.samples)

    def interruption_us(tool: str) -> float:
        return Trial(stage, tool, INTERRUPTION_FREQUENCY).interruption_us()

    return Costs([compare(frequency, rounds, trial) for frequency in FREQUENCIES],
                 *({tool: Spread.of(each) for tool, each in interleave(tools, rounds, figure).items()}
                   for tools, figure in (((OURS, PERF), further_us), (TOOLS, interruption_us))))


def print_table(costs: Costs) -> None:
    for comparison in costs.comparisons:
        print(f"{f'{comparison.frequency} Hz, medians of {comparison.rounds}':<26}"
              f"{'samples':>8}{'CPU':>11}{'a sample':>12}{'peak':>12}{'summed':>12}")
        for tool, cost in comparison.tools.items():
            print(f"  {tool:<24}{cost.samples:>8.0f}{cost.cpu_ms:>8.0f} ms{cost.cpu_us_per_sample:>9.1f} us"
                  f"{cost.peak_mib:>8.1f} MiB{cost.summed_peak_mib:>8.1f} MiB")
        for tool in CALL_GRAPHS:
            print(f"  {f'{OURS} / {tool}':<43}{comparison.cpu_ratios[tool]:>12.2f}"
                  f"{comparison.memory_ratios[tool]:>12.2f}")
        print()
    for title, spreads in (
            ("CPU time for each further sample of a long profile", costs.further_us),
            ("The workload's own pause for a sample of a deep stack", costs.interruption_us)):
        print(title)
        for tool, spread in spreads.items():
            print(f"  {tool:<24}{spread.median:>8.1f} us   "
                  f"{spread.first_quartile:.1f} to {spread.third_quartile:.1f}")
