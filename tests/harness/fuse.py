"""A FUSE file system of a test's own, which shows one folder and may never answer ociperf's programs."""

import contextlib
import importlib.util
import os
import sys
import threading
from pathlib import Path
from typing import Any, Iterator

from .process import Process
from .tools import unavailable
from .waiting import wait_until


@contextlib.contextmanager
def mounted(source: Path, mount_point: Path, hangs: bool, in_reads_only: bool = False) -> Iterator[Process]:
    """Put it below the `folder` fixture, which unmounts it. The server prints who hangs on it."""
    if not importlib.util.find_spec("fusepy") or not Path("/dev/fuse").exists():
        unavailable("needs python3-fusepy and /dev/fuse")
    mount_point.mkdir()
    hanging = ["read"] if in_reads_only else ["getattr", "open", "read", "flush", "statfs"]
    server = Process([sys.executable, "-m", __name__, source, mount_point, *(hanging if hangs else [])],
                     {"PYTHONPATH": str(Path(__file__).parents[1])})
    try:
        wait_until(lambda: mount_point.is_mount() or server.popen.poll() is not None, "the FUSE mount")
        assert mount_point.is_mount(), server.stderr
        yield server
    finally:
        server.kill()


def _serve(source: str, mount_point: str, hanging: list[str]) -> None:
    fusepy: Any = importlib.import_module("fusepy")

    class Mirror(fusepy.Operations):
        def __call__(self, operation: str, *arguments: Any) -> Any:
            if operation in hanging:
                with contextlib.suppress(OSError):
                    caller = Path(f"/proc/{fusepy.fuse_get_context()[2]}/comm").read_text().strip()
                    if caller.startswith("ociperf"):
                        print(caller, flush=True)
                        threading.Event().wait()
            return super().__call__(operation, *arguments)

        def getattr(self, path: str, handle: object = None) -> dict[str, Any]:
            status = os.lstat(source + path)
            return {key: getattr(status, key)
                    for key in ("st_mode", "st_nlink", "st_size", "st_mtime", "st_ctime")}

        def read(self, path: str, size: int, offset: int, handle: object) -> bytes:
            with open(source + path, "rb") as file:
                return os.pread(file.fileno(), size, offset)

    fusepy.FUSE(Mirror(), mount_point, foreground=True, ro=True)


if __name__ == "__main__":
    _serve(sys.argv[1], sys.argv[2], sys.argv[3:])
