"""Running the hook by hand, in a mount namespace where /dev/log is the test's own."""

import json
import os
import socket
import subprocess
from pathlib import Path
from typing import Any, Iterator

import pytest

from .cgroups import Cgroup
from .collector import Collector
from .mock_collector import MockCollector
from .paths import HOOK
from .profiles import helpers
from .tools import Argument, Result, require, run, unavailable


class Hook:
    def __init__(self, folder: Path, socket_path: Path) -> None:
        self.socket_path = socket_path
        self.dev = folder / "dev"
        self.dev.mkdir()
        for name in ("null", "zero"):
            (self.dev / name).touch()
        self.log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.log.bind(str(self.dev / "log"))

    def command(self, *arguments: Argument, before: str = ":") -> list[str]:
        """`before` is shell code that runs in the hook's mount namespace, and may redirect its streams."""
        script = ('mount --bind /dev/null "$0/null"; mount --bind /dev/zero "$0/zero"; '
                  f'mount --rbind "$0" /dev; {before}; exec "$@"')
        words = [require("unshare"), "--mount", "bash", "-ec", script, self.dev, HOOK,
                 "--socket", self.socket_path, *arguments]
        return [str(word) for word in words]

    def run(self, *arguments: Argument, state: Any = "", before: str = ":", **options: Any) -> Result:
        """Must exit 0 unless `status` says otherwise. A `state` that is no string is sent as JSON."""
        text = state if isinstance(state, str) else json.dumps(state)
        return run(*self.command("--timeout", "60s", *arguments, before=before), input=text, **options)

    def start(self, *arguments: Argument, **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(self.command(*arguments), stdin=subprocess.PIPE, bufsize=0, **options)

    def logged(self) -> str:
        """What has reached the system log since the last call, one message a line."""
        lines = []
        while True:
            try:
                lines.append(self.log.recv(1 << 16).decode())
            except BlockingIOError:
                return "\n".join(lines)


def adopters(collector: Collector) -> list[int]:
    """The live hooks that adopt for this collector."""
    return helpers(collector, "hook")


def record_state(folder: Path, uid: int, pid: int) -> None:
    """Writes what a user's crun keeps of a container with that first process."""
    ticks = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])
    folder.mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    (folder / "status").write_text(json.dumps({"pid": pid, "process-start-time": ticks}))
    run("chown", "-R", uid, folder.parent)


@pytest.fixture
def hook(folder: Path, socket_path: Path) -> Iterator[Hook]:
    if os.geteuid() != 0:
        unavailable("needs root: use sudo tests/run")
    hook = Hook(folder, socket_path)
    yield hook
    hook.log.close()


@pytest.fixture
def mock(socket_path: Path) -> Iterator[MockCollector]:
    with MockCollector(socket_path) as collector:
        yield collector


@pytest.fixture
def state(cgroup: Cgroup) -> Iterator[dict[str, Any]]:
    """The OCI state of a host process that is alone in the cgroup `own`, below the test's."""
    process = cgroup.child("own").start("hold").wait_held()
    yield {"ociVersion": "1.0.2", "id": "by-hand", "pid": process.popen.pid, "bundle": "/"}
    process.kill()
