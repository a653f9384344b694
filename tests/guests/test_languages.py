"""Debian's interpreters on arm64."""

import pytest

from harness.interpreters import FAST, STOCK, check_shares
from harness.profiles import Profile
from harness.tools import run

from .product import SHARED
from .sysroot import unpacked_debian

pytestmark = pytest.mark.parametrize("guest", [{"icount": False}], ids=["timed"], indirect=True)

ROOT = "/run/test/debian"
UNNEEDED = ("usr/share/doc", "usr/share/man", "usr/share/locale", "usr/share/zoneinfo", "gconv")


def profile(product, folder, packages, source, *command, release=None):
    """Runs a command among these packages, with the file `source` in its root."""
    archive = folder / "debian.tar"
    run("tar", "--create", "--file", archive, *(f"--exclude={path}" for path in UNNEEDED),
        "-C", unpacked_debian("arm64", packages, release), ".", "-C", source.parent, source.name)
    product.guest.copy_in(archive, f"{ROOT}/all.tar")
    product.guest.run(f"cd {ROOT}; tar xf all.tar; rm all.tar")
    product.start_collector()
    id = product.run_container("crun", *command, annotations=FAST, root=ROOT)
    product.wait_listed(id, "ended")
    result = product.guest.run(f"ociperf profile {id} --format folded")
    return Profile.parse(result.stdout, result.stderr)


def test_python(product, folder, record_property):
    found = profile(product, folder, ("python3-minimal",), STOCK / "shares.py", "/usr/bin/python3",
                    "/shares.py", 8000)
    record_property("60/30/10 shares", check_shares(found, tuple(
        rf"<module> \(shares.py\);main \(shares.py\);{name} \(shares.py\);spin \(shares.py\)"
        for name in ("sixty", "thirty", "Work.ten"))))


def test_off_cpu(product):
    """Emulation makes each sleep longer, so the workload says what they took. It sleeps up to 150 times a
    second, so at this frequency none is left to chance."""
    product.start_collector()
    id = product.run_container("crun", "busybox", "sh", "-c", "/bin/dozes 4000 >/shared/dozed",
                               annotations={"io.ociperf.profile": "off-cpu", "io.ociperf.frequency": "199"})
    product.wait_listed(id, "ended")
    found = Profile.parse(product.guest.run(f"ociperf profile {id} --off-cpu --format folded").stdout)
    true = [int(each) / 1000 for each in product.guest.run(f"cat {SHARED}/dozed").stdout.split()[1:]]
    assert [found.milliseconds(f"doze_{name}") for name in ("sixty", "thirty", "ten")] == pytest.approx(
        true, abs=0.01 * sum(true))
