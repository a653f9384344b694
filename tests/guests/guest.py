"""A running guest, and the host's end of its agent."""

import contextlib
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.tools import require

from .image import Image

CgroupLayout = Literal["v1", "hybrid", "v2"]

# Only there to end a hang: emulation on a loaded machine is slow.
TIMEOUT_SECONDS = 300.0
CONSOLE_LINES_SHOWN = 40


class GuestError(Exception):
    """A command failed in the guest, or the guest does not answer."""


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str


class Guest:
    def __init__(self, channel: socket.socket, console: Path) -> None:
        self._channel = channel
        self._replies = channel.makefile("rb")
        self._console = console

    def run(self, script: str, *, check: bool = True, timeout: float = TIMEOUT_SECONDS) -> Result:
        """Runs a script under `sh -e`, as root. What it puts in the background lives on."""
        body = script.encode()
        result = self._request(f"run {len(body)}", body, timeout)
        if check and result.status != 0:
            raise GuestError(f"{script!r} exited with {result.status}:\n{result.stdout}{result.stderr}")
        return result

    def write(self, path: str, content: bytes, mode: int = 0o644) -> None:
        """Makes a file in the guest, and the folders that lead to it."""
        result = self._request(f"put {len(content)} {mode:o} {path}", content, TIMEOUT_SECONDS)
        if result.status != 0:
            raise GuestError(f"cannot write {path}: {result.stderr}")

    def copy_in(self, source: Path, path: str) -> None:
        self.write(path, source.read_bytes(), source.stat().st_mode & 0o777)

    def console(self) -> str:
        """What the kernel and QEMU have printed."""
        return self._console.read_text(errors="replace")

    def wait_until_ready(self) -> None:
        with self._answer_expected("booting", TIMEOUT_SECONDS):
            if self._replies.readline() != b"ready\n":
                raise EOFError("no greeting from the agent")

    def _request(self, header: str, body: bytes, timeout: float) -> Result:
        with self._answer_expected(f"{header} {body[:200]!r}", timeout):
            self._channel.sendall(header.encode() + b"\n" + body)
            if not (reply := self._replies.readline()):
                raise EOFError("QEMU has ended")
            status, stdout_size, stderr_size = map(int, reply.split())
            return Result(status, self._read_text(stdout_size), self._read_text(stderr_size))

    def _read_text(self, size: int) -> str:
        data = self._replies.read(size)
        if len(data) < size:
            raise EOFError("QEMU has ended")
        return data.decode(errors="replace")

    @contextlib.contextmanager
    def _answer_expected(self, activity: str, timeout: float) -> Iterator[None]:
        self._channel.settimeout(timeout)
        try:
            yield
        except (OSError, EOFError) as error:
            tail = "\n".join(self.console().splitlines()[-CONSOLE_LINES_SHOWN:])
            raise GuestError(f"no answer from the guest ({activity}): {error}\n{tail}") from error


@contextlib.contextmanager
def boot(image: Image, *, cpus: int = 1, icount: bool = True, cgroups: CgroupLayout = "v2",
         processor: str = "cortex-a72", memory: str = "1G", arguments: str = "") -> Iterator[Guest]:
    """With `icount` the PMU counts instructions and cycles exactly; without it, only cycles, by the clock."""
    ours, theirs = socket.socketpair()
    command = [
        require("qemu-system-aarch64"), "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
        "-machine", "virt,gic-version=3", "-cpu", f"{processor},pmu=on", "-smp", str(cpus), "-m", memory,
        *(["-icount", "shift=0"] if icount else []),
        "-kernel", str(image.kernel), "-initrd", str(image.initramfs),
        "-append", f"console=ttyAMA0 quiet panic=-1 cryptomgr.notests cgroups={cgroups} {arguments}",
        "-serial", "stdio",
        "-chardev", f"socket,id=agent,fd={theirs.fileno()}",
        "-device", "virtio-serial-device", "-device", "virtserialport,chardev=agent,nr=1",
    ]
    with ours, theirs, tempfile.NamedTemporaryFile(prefix="ociperf-console-") as console:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                              pass_fds=[theirs.fileno()]) as qemu:
            try:
                theirs.close()
                guest = Guest(ours, Path(console.name))
                guest.wait_until_ready()
                yield guest
            finally:
                qemu.kill()
