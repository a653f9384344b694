"""A small file system of a test's own, to fill or to freeze."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import Iterator

from .tools import require, run, unavailable


def mount_disk(mount_point: Path, size: str = "8M", options: str = "loop") -> Path:
    """Put it below the `folder` fixture, which unmounts it."""
    image = mount_point.with_suffix(".img")
    mount_point.mkdir()
    run(require("mkfs.ext4"), "-q", image, size)
    mount = run("mount", "-o", options, image, mount_point, status=None)
    if mount.returncode != 0:
        unavailable(f"cannot mount a loop device: {mount.stderr.strip()}")
    return mount_point


@contextlib.contextmanager
def frozen(disk: Path) -> Iterator[None]:
    """Blocks every write to a disk from `mount_disk`."""
    assert disk.is_mount() and disk.with_suffix(".img").exists(), "this would freeze another file system"
    run(require("fsfreeze"), "--freeze", disk)
    try:
        yield
    finally:
        run("fsfreeze", "--unfreeze", disk)


def after_power_cut(disk: Path, mount_point: Path) -> Path:
    """Mounts what has reached a disk from `mount_disk`. Data that is only in the page cache is not there."""
    # Some other program's sync, by which all renames so far reach the journal.
    with open(disk / "other", "wb") as other:
        os.fsync(other.fileno())
    image = shutil.copy(disk.with_suffix(".img"), mount_point.with_suffix(".img"))
    mount_point.mkdir()
    run("mount", "-o", "loop", image, mount_point)
    return mount_point
