"""The arm64 guest's kernel and its initramfs, which is its whole file system."""

import lzma
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.tools import require, run

from .cross_build import cross_build
from .sysroot import arm64_kernel, arm64_sysroot

SCRIPTS = Path(__file__).parent / "root"
PROGRAMS = ("busybox", "crun", "runc")
# For the agent's port. A kernel may have some of them built in.
MODULES = ("virtio", "virtio_ring", "virtio_mmio", "virtio_console")
PROGRAM_FOLDERS = ("usr/bin", "usr/sbin", "bin", "sbin")
MODULE_FOLDERS = ("usr/lib/modules", "lib/modules")
LIBRARY_FOLDERS = ("usr/lib/aarch64-linux-gnu", "lib/aarch64-linux-gnu")

# In the guest: the root file system for containers, with busybox and the workloads in its /bin.
CONTAINER_ROOT = "/srv/rootfs"


@dataclass(frozen=True)
class Image:
    kernel: Path
    initramfs: Path


def build_image(folder: Path, release: str | None = None) -> Image:
    """Writes an initramfs with today's product into `folder`. The kernel may be another Debian release's."""
    sysroot = arm64_sysroot()
    build = cross_build(sysroot)
    kernel_root = arm64_kernel(release) if release else sysroot
    image = Image(kernel=max(kernel_root.glob("boot/vmlinuz-*")), initramfs=folder / "initramfs")

    with tempfile.TemporaryDirectory(dir=folder) as staging:
        root = Path(staging) / "root"
        shutil.copytree(SCRIPTS, root)
        packaged = {name: find(sysroot, PROGRAM_FOLDERS, name) for name in PROGRAMS}
        for program in [*packaged.values(), *build.glob("bin/*"), build / "tests/unit/test_unwind"]:
            add_program(root, program, sysroot)
        for program in [packaged["busybox"], *build.glob("tests/workloads/*")]:
            add_program(root / CONTAINER_ROOT.lstrip("/"), program, sysroot)
        shutil.copy(find(sysroot, LIBRARY_FOLDERS, "libpfm.so.4"), root / "lib")  # loaded on demand
        add_modules(root, image.kernel.name.removeprefix("vmlinuz-"), kernel_root)
        listing = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
        run(require("cpio"), "--create", "--format=newc", "--owner=0:0", f"--directory={root}",
            f"--file={image.initramfs.resolve()}", input=listing)
    return image


def find(sysroot: Path, folders: tuple[str, ...], name: str) -> Path:
    for folder in folders:
        if (path := sysroot / folder / name).exists():
            return path
    raise FileNotFoundError(f"{name} is not in {sysroot}: add its package to tests/guests/sysroot.py")


def add_program(root: Path, program: Path, sysroot: Path) -> None:
    (root / "bin").mkdir(parents=True, exist_ok=True)
    shutil.copy(program, root / "bin")
    add_libraries(root, program, sysroot)


def add_libraries(root: Path, user: Path, sysroot: Path) -> None:
    """Copies what `user` loads, and no more: every byte is unpacked in emulated time."""
    (root / "lib").mkdir(exist_ok=True)
    dynamic_section = run("readelf", "--dynamic", user).stdout
    for name in re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic_section):
        if not (copy := root / "lib" / name).exists():
            shutil.copy(find(sysroot, LIBRARY_FOLDERS, name), copy)
            add_libraries(root, copy, sysroot)


def add_modules(root: Path, release: str, sysroot: Path) -> None:
    folder = root / "lib/modules" / release
    folder.mkdir(parents=True)
    for name in MODULES:
        for module in find(sysroot, MODULE_FOLDERS, release).rglob(f"{name}.ko*"):
            data = module.read_bytes()
            (folder / f"{name}.ko").write_bytes(lzma.decompress(data) if module.suffix == ".xz" else data)
