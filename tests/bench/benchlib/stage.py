"""A private place to run containers and collectors in."""

import contextlib
import io
import itertools
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Iterator, NoReturn, Sequence

from harness import bundle
from harness.cgroups import MOUNT, Cgroup
from harness.collector import Collector
from harness.process import Process
from harness.runtimes import Runtime
from harness.tools import Argument, run


def fail(message: str) -> NoReturn:
    sys.exit(f"{Path(sys.argv[0]).name}: {message}")


def check_rate_was_kept(recorder: Process) -> None:
    """Fewer samples would pass for cheaper ones."""
    if "sampled more slowly" in recorder.stderr:
        fail("the collector fell behind and sampled more slowly: run this on a quieter machine")


def enter(built: Sequence[Path], tools: Sequence[str]) -> None:
    """Starts anew with mounts of its own, where the runtime sees plain cgroup v2, as under tests/run."""
    if os.geteuid() != 0:
        fail("starting containers takes root: use sudo")
    for program in built:
        if not program.exists():
            fail(f"there is no {program}: run tests/run, or set OCIPERF_BUILD")
    for tool in tools:
        if not shutil.which(tool):
            fail(f"{tool} is not installed: run contrib/install-deps tests")

    if not os.environ.get("OCIPERF_BENCH_UNSHARED"):
        os.execvpe("unshare", ["unshare", "--mount", "--propagation", "private", sys.executable, *sys.argv],
                   {**os.environ, "OCIPERF_BENCH_UNSHARED": "1"})
    if (MOUNT / "unified/cgroup.controllers").exists():
        run("mount", "--bind", MOUNT / "unified", MOUNT)
    elif not (MOUNT / "cgroup.controllers").exists():
        run("mount", "-t", "cgroup2", "cgroup2", MOUNT)


class Stage:
    def __init__(self, folder: Path, cgroup: Cgroup) -> None:
        self.folder = folder
        self.cgroup = cgroup
        self.socket = folder / "ociperf.sock"
        self.rootfs = folder / "rootfs"
        self.runtime = Runtime("crun", folder / "crun-root", folder, self.rootfs, cgroup,
                               bundle.hooks(self.socket))
        self._numbers = itertools.count(1)

    def unique(self, prefix: str) -> str:
        return f"{prefix}-{next(self._numbers):06}"

    @contextlib.contextmanager
    def collector(self, *flags: Argument, wrapper: Sequence[Argument] = ()) -> Iterator[Collector]:
        collector = Collector(self.folder / self.unique("collector"), self.socket, [self.runtime.root])
        collector.wrapper = wrapper
        try:
            yield collector.start(*flags, interval=None)
        finally:
            # The harness prints the collector's log when it stops, and standard output is for the results.
            with contextlib.redirect_stdout(io.StringIO()):
                collector.stop()


@contextlib.contextmanager
def prepared_stage() -> Iterator[Stage]:
    with contextlib.ExitStack() as stack:
        # In memory, as /run is: the runtime's state on a disk would slow every variant and flatter a ratio.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ociperf-", dir="/run")))
        run("mount", "-t", "tmpfs", "tmpfs", folder)
        stack.callback(run, "umount", "--lazy", folder)
        cgroup = Cgroup("/").child(folder.name)
        stack.callback(cgroup.remove)
        stage = Stage(folder, cgroup)
        stack.callback(stage.runtime.close)
        yield stage


def copy_program(name: str, root: Path) -> str:
    """Copies one of the host's programs and its libraries to the same paths in `root`, and gives its path."""
    program = shutil.which(name, path=os.defpath) or fail(f"{name} is not in {os.defpath}")
    for folder in ("dev", "proc", "tmp"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for file in [program, *re.findall(r"(/\S+) \(0x", run("ldd", program).stdout)]:
        real, link = (root / path.lstrip("/") for path in (os.path.realpath(file), file))
        real.parent.mkdir(parents=True, exist_ok=True)
        link.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, real)
        if not link.exists():
            link.symlink_to(os.path.relpath(real, link.parent))
    return program
