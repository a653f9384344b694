"""A Flask application under load has the same top functions as in py-spy, which records at the same time."""

import collections
import re
import socket

import pytest

from harness.interpreters import STOCK, conda, host_files
from harness.paths import CLI
from harness.process import Process
from harness.profiles import Profile, volume
from harness.waiting import wait_until

pytestmark = pytest.mark.slow

SECONDS, FREQUENCY = 12, 250


def innermost_shares(profile):
    """In percent, by the innermost Python function's plain name and file."""
    weights: collections.Counter[str] = collections.Counter()
    for stack, weight in profile.stacks.items():
        found = re.findall(r"([\w<>]+) \((?:[^;()]*/)?([^;/()]+)\)", ";".join(stack))
        if found:
            weights["{} ({})".format(*found[-1])] += weight
    return {name: 100 * weight / weights.total() for name, weight in weights.most_common()}


def request(path, route):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(path))
    connection.sendall(f"GET {route} HTTP/1.0\r\nHost: shop\r\n\r\n".encode())
    return connection


def test_the_top_ten_agree_with_py_spy(collector, crun, folder, record_property):
    spy, path = conda("py-spy") / "bin/py-spy", folder / "sockets/shop"

    def edit(config):
        host_files(folder)(config)
        volume(path.parent, "/tmp/sockets")(config)

    container = crun.start("/usr/bin/python3", STOCK / "shop.py", "/tmp/sockets/shop", edit=edit)
    wait_until(path.exists, "Flask to listen")
    recorders = [Process([CLI, "profile", container.id, "--socket", collector.socket,
                          "--duration", f"{SECONDS}s", "--frequency", FREQUENCY + 1, "--format", "folded"]),
                 Process([spy, "record", "--pid", container.pid, "--duration", SECONDS, "--rate", FREQUENCY,
                          "--format", "raw", "--nolineno", "--output", folder / "spy"])]
    while any(each.popen.poll() is None for each in recorders):
        for connection in [request(path, route) for route in ("/page", "/api") * 8]:
            with connection, connection.makefile("rb") as answer:
                assert b" 200 " in answer.read()[:20]

    ours = innermost_shares(Profile.parse(recorders[0].wait().stdout))
    theirs = innermost_shares(Profile.parse((folder / "spy").read_text()))
    names = list(dict.fromkeys([*list(ours)[:10], *list(theirs)[:10]]))
    for name in names:
        record_property(name, f"{ours.get(name, 0):.1f}%, in py-spy {theirs.get(name, 0):.1f}%")

    # py-spy also counts the time in which the client, woken by the socket, has taken the server's CPU.
    computing = [name for name in names if "socket" not in name]
    ours, theirs = ([100 * each.get(name, 0) / sum(each.get(other, 0) for other in computing)
                     for name in computing] for each in (ours, theirs))
    assert len(computing) >= 8 and ours == pytest.approx(theirs, abs=5)
