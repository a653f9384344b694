"""Facts about this machine, found without the product."""

import functools
import os
from pathlib import Path

from .tools import Argument, require, run

CPUS = sorted(os.sched_getaffinity(0))


def stolen_seconds() -> float:
    """What the hypervisor has taken from all CPUs. The kernel's perf time includes it."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


@functools.cache
def can_count(event: str) -> bool:
    result = run(require("perf"), "stat", "-x,", "-e", event, "true", status=None)
    return result.returncode == 0 and "<not supported>" not in result.stderr


def namespaces(pid: int) -> dict[str, dict[str, int]]:
    links = [link for link in Path(f"/proc/{pid}/ns").iterdir() if not link.name.endswith("_for_children")]
    return {link.name: {"dev": link.stat().st_dev, "inode": link.stat().st_ino} for link in links}


def pinned(*command: Argument, cpu: int = 0) -> tuple[Argument, ...]:
    """`cpu` is a place among CPUS."""
    return ("taskset", "-c", CPUS[cpu], *command)
