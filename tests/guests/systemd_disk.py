"""The amd64 guest's kernel and disk: Debian with systemd and podman, and nothing of the product."""

import platform
import shutil
from collections.abc import Sequence
from pathlib import Path

from harness.tools import require, run

from .cache import cached
from .image import SCRIPTS
from .sysroot import DOWNLOAD_TIMEOUT

USERS = {"alice": 1000, "bob": 1001}
AGENT = SCRIPTS / "agent"
PREPARE = Path(__file__).parent / "prepare-systemd"
PREPARE_PODMAN = PREPARE.with_name("prepare-podman")
DISK_SIZE = "4G"

# A library that the product or a unit test in the guest links needs its package here.
PACKAGES = (
    "busybox-static",
    "crun",
    "dbus-user-session",
    "libbpf1",
    "libcap2-bin",
    "libcmocka0",
    "libdw1",
    "libjson-c5",
    "libmicrohttpd12",
    "libncursesw6",
    "libpam-systemd",
    "libpfm4",
    "libprotobuf-c1",
    "libsqlite3-0",
    "linux-image-cloud-amd64",
    "podman",
    "procps",
    "runc",
    "systemd-sysv",
    "udev",
    "uidmap",
)


def installed_debian(packages: tuple[str, ...] = PACKAGES, release: str = "") -> Path:
    # By default the host's own release, so that programs that were built on the host run in it.
    suite = release or platform.freedesktop_os_release().get("VERSION_CODENAME", "unstable")

    def install(folder: Path) -> None:
        run(require("mmdebstrap"), "--variant=minbase", "--architectures=amd64", "--format=directory",
            "--dpkgopt=force-unsafe-io", f"--include={','.join(packages)}", suite, folder,
            timeout=DOWNLOAD_TIMEOUT)

    return cached(f"{suite}-systemd", sorted(packages), install)


def disk_key(debian: Path, prepare: Path = PREPARE_PODMAN) -> object:
    return debian.name, AGENT.read_text(), PREPARE.read_text(), prepare.read_text(), USERS, DISK_SIZE


def make_disk(debian: Path, disk: Path, prepare: Path = PREPARE_PODMAN,
              programs: Sequence[Path] = ()) -> None:
    root = disk.with_suffix(".root")
    run("cp", "--archive", debian, root, timeout=DOWNLOAD_TIMEOUT)
    for program in AGENT, *programs:
        shutil.copy(program, root / "usr/local/sbin")
    for script in PREPARE, prepare:
        run("chroot", root, "sh", "-s", *USERS, input=script.read_text())
    run(require("mke2fs"), "-q", "-t", "ext4", "-d", root, disk, DISK_SIZE, timeout=DOWNLOAD_TIMEOUT)
    shutil.rmtree(root)
