"""An ociperfd that keeps to its own folder: it never sees the machine's containers or settings."""

import contextlib
import os
import signal
from pathlib import Path
from typing import Callable, Iterator, Sequence

from . import protocol
from .cli import Cli
from .paths import BIN
from .process import Process
from .textfile import Textfile
from .tools import Argument
from .waiting import wait_until

# `tests/run --all` runs the integration tests under each.
ENGINE = os.environ.get("OCIPERF_TEST_ENGINE", "cgroup")
WITHOUT_BTF = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]


class Collector:
    """Set `textfile_path`, `bin` or `wrapper`, or write to `config`, before `start`."""

    def __init__(self, folder: Path, socket: Path, runtime_roots: Sequence[Path]) -> None:
        assert runtime_roots, "without --runtime-root it would adopt the machine's containers"
        folder.mkdir()
        self.socket = socket
        self.runtime_roots = runtime_roots
        self.state_dir = folder / "state"
        self.textfile_path = folder / "ociperf.prom"
        self.textfile_is_default = False
        self.config = folder / "ociperf.conf"
        self.config.touch()
        self.bin = BIN
        self.wrapper: Sequence[Argument] = ()  # a command that executes the collector, such as prlimit
        self._process: Process | None = None
        self._running = False

    @property
    def cli(self) -> Cli:
        return Cli(self.socket, self.bin / "ociperf")

    @property
    def process(self) -> Process:
        assert self._process, "the collector was never started"
        return self._process

    @property
    def pid(self) -> int:
        return self.process.popen.pid

    @property
    def log(self) -> str:
        """Standard error since the latest start."""
        return self.process.stderr

    def command_line(self, *flags: Argument, interval: str | None = "50ms") -> list[Argument]:
        return [*self.wrapper, self.bin / "ociperfd", "--config", self.config, "--socket", self.socket,
                "--state-dir", self.state_dir,
                *([] if self.textfile_is_default else ["--textfile", str(self.textfile_path)]),
                *(word for root in self.runtime_roots for word in ("--runtime-root", str(root))),
                *(["--interval", interval] if interval else []),
                *([] if "--engine" in flags else ["--engine", ENGINE]), *flags]

    def start(self, *flags: Argument, interval: str | None = "50ms") -> "Collector":
        """Returns when the socket accepts. Adoption follows a little later."""
        assert not self._running
        self._process = Process(self.command_line(*flags, interval=interval))
        self._running = True
        wait_until(self._accepts, "the collector's socket")
        return self

    def _accepts(self) -> bool:
        if self.process.popen.poll() is not None:
            self._running = False
            raise AssertionError(f"ociperfd exited {self.process.popen.returncode} at its start:\n{self.log}")
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError), protocol.Connection(self.socket):
            return True
        return False

    def stop(self, status: int = 0) -> None:
        """Sends SIGTERM. Fails if the collector had died, or exits with another status."""
        if not self._running:
            return
        self._running = False
        try:
            assert self.process.popen.poll() is None, f"ociperfd died: {self.process.popen.returncode}"
            self.process.popen.terminate()
            self.process.wait(status=status)
            self._check_filters()
        finally:
            self.process.kill()
            print(f"ociperfd's log:\n{self.log}")

    def wait_exit(self, status: int) -> None:
        """For a collector that ends by itself."""
        wait_until(lambda: self.process.popen.poll() is not None, "the collector's exit")
        self._running = False
        self.process.wait(status=status)
        self._check_filters()

    def kill(self) -> None:
        """A crash that the test means to cause."""
        assert self.process.popen.poll() is None, f"ociperfd had died already:\n{self.log}"
        self._running = False
        self.process.kill()
        self._check_filters()

    def _check_filters(self) -> None:
        """A helper that its filter ends is replaced, which would hide the cause."""
        assert "made the forbidden system call" not in self.log, self.log

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        os.kill(self.pid, signal.SIGSTOP)
        try:
            wait_until(lambda: "State:\tT" in Path(f"/proc/{self.pid}/status").read_text(), "SIGSTOP")
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def descriptors(self, pid: int | None = None) -> list[str]:
        """What each open descriptor refers to: the collector's, or those of one of its helpers."""
        targets = []
        for link in Path(f"/proc/{pid or self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                targets.append(os.readlink(link))
        return sorted(targets)

    def idle_descriptors(self) -> int:
        """The number of descriptors, without those of a write or a request that is under way."""
        self.textfile()
        # Not by their targets: one that is replaced between the listing and the look would be missed.
        return min(len(os.listdir(f"/proc/{self.pid}/fd")) for _ in range(100))

    def wait_descriptors(self, count: int) -> int:
        """Fails unless the descriptors fall back to `count`."""
        try:
            wait_until(lambda: len(self.descriptors()) <= count, f"{count} descriptors")
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.descriptors()}") from None
        return self.idle_descriptors()

    def connections(self) -> int:
        """How many clients are connected, those in the backlog included."""
        sockets = Path(f"/proc/{self.pid}/net/unix").read_text(errors="replace").splitlines()
        paths = (self.socket, f"{self.socket}.root")
        return sum(max(0, sum(line.endswith(f" {path}") for line in sockets) - 1) for path in paths)

    def request(self, name: str, fds: Sequence[int] = (), /, **members: object) -> list[protocol.Message]:
        return protocol.exchange(self.socket, protocol.message(name, **members), fds)

    def wait_textfile(self, condition: Callable[[Textfile], object], what: str = "the textfile") -> Textfile:
        """The first textfile for which `condition` holds."""
        def current() -> Textfile | None:
            textfile = Textfile.read(self.textfile_path)
            return textfile if condition(textfile) else None

        wait_until(self.textfile_path.exists, "the first textfile")
        return wait_until(current, what)

    def textfile(self) -> Textfile:
        """A textfile that holds all that happened before this call."""
        wait_until(self.textfile_path.exists, "the first textfile")
        # The next write may be under way already, and the snapshot of the one after it may be waiting.
        for _ in range(3):
            with self.textfile_path.open() as old:
                wait_until(lambda: os.fstat(old.fileno()).st_nlink == 0, "the next textfile")
        return Textfile.read(self.textfile_path)
