"""OCI images for the guests, as archives."""

import shutil
from pathlib import Path

from harness.interpreters import STOCK
from harness.paths import BUILD, SOURCE
from harness.tools import run

from .sysroot import unpacked_debian

PACKAGING = SOURCE / "contrib/packaging"
PYTHON = "localhost/python:1"
PYTHON_FRAME = "sixty (shares.py)"


def packed(root: Path, name: str, command: str, folder: Path) -> Path:
    archive = folder / f"{root.name}.tar"
    run(PACKAGING / "pack-image", root, name, command, archive)
    return archive


def product_archive(folder: Path) -> Path:
    return Path(run(PACKAGING / "build-image", "--build", BUILD, "--output", folder).stdout.strip())


def python_archive(folder: Path) -> Path:
    """Debian's Python, with /shares.py."""
    root = shutil.copytree(unpacked_debian("amd64", ("python3-minimal",)), folder / "python", symlinks=True,
                           ignore=shutil.ignore_patterns("dev", "share", "gconv", "libssl*", "libcrypto*"))
    shutil.copy(STOCK / "shares.py", root)
    return packed(root, PYTHON, "python3", folder)
