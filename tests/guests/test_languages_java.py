"""Debian's JVM on arm64."""

import re

import pytest

from harness.interpreters import check_shares, share
from harness.java import SHARES, compiled
from harness.profiles import Profile
from harness.tools import run
from harness.waiting import wait_until

from .guest import TIMEOUT_SECONDS
from .sysroot import unpacked_debian

pytestmark = pytest.mark.parametrize("guest", [{"icount": False}], ids=["timed"], indirect=True)

ROOT = "/run/test/debian"
JVM = "usr/lib/jvm/java-17-openjdk-arm64"
LIBRARIES = ("ld-linux*", "libc.so*", "libm.so*", "libz.so*", "libgcc_s.so*", "libstdc++.so*")


def test_java(product, folder, record_property):
    debian = unpacked_debian("arm64", ("openjdk-17-jre-headless",))
    libraries = [path.relative_to(debian) for name in LIBRARIES for top in ("lib", "usr/lib")
                 for path in (debian / top).rglob(name)]
    run("tar", "--create", "--file", folder / "java.tar", "--exclude=classes_nocoops.jsa", "--exclude=zero",
        "-C", debian, JVM, "etc/java-17-openjdk", *libraries, "-C", compiled(), ".")
    product.guest.copy_in(folder / "java.tar", f"{ROOT}/all.tar")
    product.guest.run(f"cd {ROOT}; tar xf all.tar; rm all.tar")
    product.start_collector()

    def profile(seconds):
        result = product.guest.run(
            f"ociperf profile {id} --duration {seconds}s --frequency 499 --format folded")
        return Profile.parse(result.stdout, result.stderr)

    # In emulated time a JVM's start would take most of the samples, so it is left out.
    id = product.run_container("crun", f"/{JVM}/bin/java", "-cp", "/", "Shares", 1000000,
                               root=ROOT, detach=True)
    wait_until(lambda: share(profile(10), "Shares.sixty") > 0.3, "Java to warm up", TIMEOUT_SECONDS)
    found = profile(45)
    assert int(re.findall(r"(\d+) samples", found.messages)[0]) >= 3000
    record_property("60/30/10 shares", check_shares(found, SHARES))
