"""What a profile with a language's own frames takes from its program, and what it costs beside py-spy."""

import contextlib
import re
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from harness import paths
from harness.cgroups import Cgroup
from harness.interpreters import conda, host_files, installed
from harness.runtimes import Container
from harness.tools import Argument

from . import usage
from .spread import Spread, interleave
from .stage import Stage, check_rate_was_kept, fail

PROGRAMS = paths.SOURCE / "tests/bench/programs"
LANGUAGES = {"Python": ("/usr/bin/python3", "batches.py", "descend (batches.py)"),
             "Java": ("java", "Batches.java", "Batches.descend"),
             "Node": ("node", "batches.js", "descend (batches.js)")}
FREQUENCY = 99
# At 99 Hz the slowdown is within a machine's noise. Here it is not, and gives the cost of a sample.
HIGH_FREQUENCY = 997
WARM_UP_BATCHES = 5
OURS = "ociperf"
PEERS: dict[str, list[str]] = {"py-spy": [], "py-spy --nonblocking": ["--nonblocking"]}


@dataclass(frozen=True)
class Slowdown:
    percent: Spread
    percent_at_high_frequency: Spread


@dataclass(frozen=True)
class LanguageCosts:
    slowdowns: dict[str, Slowdown]
    python_cpu_ms: dict[str, Spread]
    python_cpu_ratios: dict[str, float]  # ociperf's over each peer's


@contextlib.contextmanager
def running(stage: Stage, language: str) -> Iterator[Container]:
    name, source, _ = LANGUAGES[language]
    program = installed(name)
    container = stage.runtime.start(program, PROGRAMS / source,
                                    edit=host_files(stage.folder, program.parents[1], PROGRAMS)).wait_held()
    for _ in range(WARM_UP_BATCHES):
        batch_seconds(container)
    yield container
    container.wait()


def batch_seconds(container: Container) -> float:
    container.release().wait_held()
    return int(re.findall(r"^took (\d+)", container.stdout, re.M)[-1]) / 1e9


@contextlib.contextmanager
def recording(cgroup: Cgroup, expected: str, *command: Argument) -> Iterator[None]:
    recorder = cgroup.start(*command)
    yield
    recorder.popen.send_signal(signal.SIGINT)
    if expected not in recorder.wait(status=None).stdout:
        fail(f"{Path(str(command[0])).name} did not name {expected}:\n{recorder.stderr}")
    check_rate_was_kept(recorder)


def our_command(stage: Stage, container: Container, frequency: int) -> list[Argument]:
    return [paths.CLI, "profile", container.id, "--socket", stage.socket, "--duration", "10m",
            "--frequency", frequency, "--format", "folded"]


def slowdown(stage: Stage, tools: Cgroup, language: str, rounds: int) -> Slowdown:
    def trial(frequency: str) -> float:
        with contextlib.ExitStack() as stack:
            if int(frequency):
                stack.enter_context(recording(tools, LANGUAGES[language][2],
                                              *our_command(stage, container, int(frequency))))
            batch_seconds(container)  # in which the recording begins
            seconds = batch_seconds(container)
        return seconds

    with stage.collector(wrapper=tools.enter()), running(stage, language) as container:
        plain, *profiled = interleave(["0", str(FREQUENCY), str(HIGH_FREQUENCY)], rounds, trial).values()
    return Slowdown(*(Spread.of([100 * (slow / fast - 1) for slow, fast in zip(each, plain)])
                      for each in profiled))


def python_cpu_ms(stage: Stage, tools: Cgroup, tool: str, seconds: float) -> float:
    """The collector runs already, as on a host. Its helpers start for this profile."""
    spy = conda("py-spy") / "bin/py-spy"
    with stage.collector(wrapper=tools.enter()), running(stage, "Python") as container:
        cgroup = tools if tool == OURS else stage.cgroup.child(stage.unique("peer"))
        command = our_command(stage, container, FREQUENCY) if tool == OURS else [
            spy, "record", "--pid", container.pid, "--rate", FREQUENCY, "--format", "raw",
            "--output", "/dev/stdout", *PEERS[tool]]
        before = usage.cpu_ms(cgroup)
        with recording(cgroup, "descend (", *command):
            while seconds > 0:
                seconds -= batch_seconds(container)
        return usage.cpu_ms(cgroup) - before


def measure(stage: Stage, rounds: int, seconds: float) -> LanguageCosts:
    tools = stage.cgroup.child("tools")
    slowdowns = {language: slowdown(stage, tools, language, 10 * rounds) for language in LANGUAGES}
    trials = interleave([OURS, *PEERS], rounds, lambda tool: python_cpu_ms(stage, tools, tool, seconds))
    cpu = {tool: Spread.of(values) for tool, values in trials.items()}
    return LanguageCosts(slowdowns, cpu, {peer: cpu[OURS].median / cpu[peer].median for peer in PEERS})


def print_table(costs: LanguageCosts) -> None:
    def shown(spread: Spread, digits: int) -> str:
        return (f"{spread.median:.{digits}f} "
                f"({spread.first_quartile:.{digits}f} to {spread.third_quartile:.{digits}f})")

    print(f"{'Slowdown in percent':<24}{f'{FREQUENCY} Hz':>26}{f'{HIGH_FREQUENCY} Hz':>26}")
    for language, each in costs.slowdowns.items():
        print(f"  {language:<22}{shown(each.percent, 2):>26}{shown(each.percent_at_high_frequency, 2):>26}")
    print(f"\n{'A Python profile':<24}{'CPU time in ms':>26}{'ociperf over it':>26}")
    for tool, spread in costs.python_cpu_ms.items():
        print(f"  {tool:<22}{shown(spread, 0):>26}{costs.python_cpu_ratios.get(tool, 1):>26.2f}")
