"""Debian's arm64 packages, unpacked: the cross-compiler links against them, and the guest is made of them."""

import os
import platform
from pathlib import Path

from harness.tools import require, run

from .cache import cached

# A library that the product links needs only its -dev package here: the guest gets what its programs load.
PACKAGES = (
    "busybox-static",
    "crun",
    "libc6-dev",
    "libbpf-dev",
    "libcap-dev",
    "libcmocka-dev",
    "libdw-dev",
    "libiberty-dev",
    "libjson-c-dev",
    "liblzma-dev",
    "libmd-dev",
    "libmicrohttpd-dev",
    "libncurses-dev",
    "libpfm4-dev",
    "libprotobuf-c-dev",
    "libseccomp-dev",
    "libsqlite3-dev",
    "libsystemd-dev",
    "linux-image-cloud-arm64",
    "runc",
    "zlib1g-dev",
)
DOWNLOAD_TIMEOUT = 3600


def arm64_sysroot() -> Path:
    return unpacked_debian("arm64", PACKAGES)


def arm64_kernel(release: str) -> Path:
    return unpacked_debian("arm64", ("linux-image-cloud-arm64",), release)


def unpacked_programs() -> Path:
    """Engines and shells that the tests run on this machine without installing them."""
    architecture = run(require("dpkg"), "--print-architecture").stdout.strip()
    return unpacked_debian(architecture, ("containerd", "docker.io", "fish", "zsh"))


def unpacked_debian(architecture: str, packages: tuple[str, ...], release: str | None = None) -> Path:
    # By default the host's own release, whose C library its cross-compiler was built for.
    own = platform.freedesktop_os_release().get("VERSION_CODENAME", "unstable")
    suite = release or own

    def unpack(folder: Path) -> None:
        # By itself mmdebstrap adds the security archive, which drops a release when its support ends.
        mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").stdout.split()
        run(require("mmdebstrap"), "--variant=extract", f"--architectures={architecture}",
            "--format=directory", f"--include={','.join(packages)}", suite, folder,
            *(mirrors[:1] if release else []), timeout=DOWNLOAD_TIMEOUT)
        make_links_relative(folder)

    return cached(f"{suite}-{architecture}", sorted(packages), unpack)


def make_links_relative(root: Path) -> None:
    """Links such as libm.so are absolute, and would lead the linker to the host's files."""
    for path in root.rglob("*"):
        if path.is_symlink() and (target := path.readlink()).is_absolute():
            path.unlink()
            path.symlink_to(os.path.relpath(root / target.relative_to("/"), path.parent))
