"""CPython on musl, as Alpine's images have it. Neither Debian nor conda-forge has such a build."""

import os
import platform
from pathlib import Path

from guests.cache import cached

from .tools import require, run

VERSION = "3.11"
BUILD_TIMEOUT = 1800


def unpack_source(folder: Path) -> Path:
    mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").stdout.split()[0]
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources.list").write_text(
        f"deb-src {mirror} {platform.freedesktop_os_release()['VERSION_CODENAME']} main\n")
    apt = ["env", "-C", str(folder), "apt-get", "-o", f"Dir::Etc::SourceList={folder}/sources.list",
           "-o", "Dir::Etc::SourceParts=-", "-o", f"Dir::State::Lists={folder}/lists",
           "-o", f"Dir::Cache={folder}"]
    run(*apt, "update", timeout=BUILD_TIMEOUT)
    run(*apt, "source", "--download-only", f"python{VERSION}", timeout=BUILD_TIMEOUT)
    run("tar", "--extract", "--file", next(folder.glob("*.orig.tar.?z")), "-C", folder)
    return next(folder.glob("Python-*"))


def musl_python() -> Path:
    """It has only the built-in modules and those in Python."""
    def build(folder: Path) -> None:
        source = unpack_source(folder / "build")
        final = str(folder).removesuffix(".new")
        inside = ["env", "-C", str(source)]
        # musl-gcc reports glibc's triplet, which configure then finds to be wrong.
        run("sed", "-i", "s/MULTIARCH=$($CC --print-multiarch.*)/MULTIARCH=/",
            source / "configure")
        run(*inside, "./configure", f"CC={require('musl-gcc')}", "OPT=-O1 -DNDEBUG", "--enable-shared",
            f"--prefix={final}", f"LDFLAGS=-s -Wl,-rpath,{final}/lib", timeout=BUILD_TIMEOUT)
        run(*inside, "make", f"-j{os.cpu_count()}", "python", timeout=BUILD_TIMEOUT)
        for name, place in (("python", "bin/python3"), ("Lib", f"lib/python{VERSION}"),
                            (f"libpython{VERSION}.so.1.0", f"lib/libpython{VERSION}.so.1.0")):
            (folder / place).parent.mkdir(exist_ok=True)
            (source / name).rename(folder / place)
        (folder / f"lib/python{VERSION}/lib-dynload").mkdir()
        run("rm", "-r", folder / "build")

    return cached("musl-python", VERSION, build) / "bin/python3"
