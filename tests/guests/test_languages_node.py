"""Debian's Node on arm64."""

import pytest

from harness.interpreters import STOCK, check_shares

from .test_languages import profile

pytestmark = pytest.mark.parametrize("guest", [{"icount": False}], ids=["timed"], indirect=True)


@pytest.mark.parametrize("release, packages",
                         [("bookworm", ("nodejs",)), ("trixie", ("nodejs", "base-files"))],
                         ids=["18", "20"])
def test_node(product, folder, release, packages, record_property):
    """Under emulation Node takes about 7 s to start. In trixie, base-files has the link /lib."""
    found = profile(product, folder, packages, STOCK / "shares.js", "/usr/bin/node", "/shares.js", 30000,
                    release=release)
    record_property("60/30/10 shares", check_shares(found, tuple(
        rf"main \(shares.js\);{name} \(shares.js\);spin \(shares.js\)"
        for name in ("sixty", "thirty", "ten"))))
