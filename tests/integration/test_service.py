"""The collector's side of systemd's protocols, against sockets that the tests hold."""

import contextlib
import os
import re
import select
import socket
import sys
import threading
from pathlib import Path

import pytest

from harness import protocol
from harness.profiles import helpers
from harness.tools import TIMEOUT, run
from harness.waiting import wait_until

# Passes on the test's descriptors as systemd does. The arguments are where to fetch them, and the command.
ACTIVATE = """
import fcntl, os, sys, socket
with socket.socket(socket.AF_UNIX) as link:
    link.connect(sys.argv[1])
    names, received, _, _ = socket.recv_fds(link, 1000, 10)
copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 100) for fd in received]
os.closerange(3, 100)
for number, fd in enumerate(copies, 3):
    os.dup2(fd, number)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(copies)), LISTEN_FDNAMES=names.decode())
os.execv(sys.argv[2], sys.argv[2:])
"""

# In a mount namespace, so that the journal is the test's.
JOURNAL = """
mount -t tmpfs none /run
mkdir -p /run/systemd/journal
ln -s "$0" /run/systemd/journal/socket
JOURNAL_STREAM=$(stat --dereference --format %d:%i /proc/$$/fd/2) exec "$@"
"""


@pytest.fixture
def bound():
    with contextlib.ExitStack() as stack:
        def bind(path, kind=socket.SOCK_DGRAM):
            made = stack.enter_context(socket.socket(socket.AF_UNIX, kind))
            made.bind(str(path))
            if kind != socket.SOCK_DGRAM:
                made.listen()
            made.settimeout(TIMEOUT)
            return made

        yield bind


def receive(mock, **wanted):
    """The fields of the next datagram that has the wanted ones."""
    while True:
        pairs = [line.split("=", 1) for line in mock.recv(1 << 16).decode().splitlines()]
        fields = dict(pairs)
        assert len(fields) == len(pairs)
        if wanted.items() <= fields.items():
            return fields


def passing(link, **descriptors):
    """A wrapper with which the next command inherits these."""
    def hand_over():
        with link.accept()[0] as peer:
            numbers = [each.fileno() for each in descriptors.values()]
            socket.send_fds(peer, [":".join(descriptors).encode()], numbers)

    threading.Thread(target=hand_over, daemon=True).start()
    return [sys.executable, "-c", ACTIVATE, link.getsockname()]


def test_it_tells_its_state_and_feeds_the_watchdog(unstarted_collector, bound, folder, cgroup):
    notify = bound(folder / "notify")
    collector = unstarted_collector
    collector.wrapper = ["env", f"NOTIFY_SOCKET={folder}/notify", "WATCHDOG_USEC=400000"]
    collector.start()
    receive(notify, READY="1")
    receive(notify, STATUS="Counting 0 containers")
    collector.cli("add", "--cgroup", cgroup.path, "--name", "job")
    receive(notify, STATUS="Counting 1 container")
    for _ in range(3):
        receive(notify, WATCHDOG="1")
    collector.stop()
    receive(notify, STOPPING="1")


def test_a_start_that_fails_is_never_ready(unstarted_collector, bound, folder):
    notify = bound(folder / "notify")
    unstarted_collector.socket.touch()
    run("env", f"NOTIFY_SOCKET={folder}/notify", *unstarted_collector.command_line(), status=1)
    notify.sendto(b"END=1", notify.getsockname())
    assert receive(notify) == {"END": "1"}


def test_a_hook_waits_on_the_activated_socket_through_a_restart(unstarted_collector, bound, folder, crun):
    collector = unstarted_collector
    listener, link = bound(collector.socket, socket.SOCK_STREAM), bound(folder / "link", socket.SOCK_STREAM)
    collector.wrapper = passing(link, socket=listener)
    assert collector.start().cli.ls() == []
    collector.stop()
    assert collector.socket.is_socket()

    container = crun.start("faults", 20_000)
    assert select.select([listener], [], [], TIMEOUT)[0]
    collector.wrapper = passing(link, socket=listener)
    collector.start()
    container.wait()
    found = collector.cli.stat(container.id)
    assert found["quality"] == []
    assert found["events"]["page-faults"]["value"] >= 20_000


def test_a_deleted_activated_socket_is_replaced(unstarted_collector, bound, folder, crun):
    collector = unstarted_collector
    for_root = Path(f"{collector.socket}.root")
    collector.wrapper = passing(bound(folder / "link", socket.SOCK_STREAM),
                                socket=bound(collector.socket, socket.SOCK_STREAM),
                                root=bound(for_root, socket.SOCK_STREAM))
    collector.start().cli.ls()
    collector.socket.unlink()
    for_root.unlink()
    wait_until(lambda: collector.log.count("listens anew") == 2, "both sockets")
    assert collector.cli.stat(crun.run("noop").id)["quality"] == []
    assert "fix: systemctl restart ociperf.socket" in collector.cli("doctor", status=1).stdout


def test_the_activated_socket_wins_and_is_used_for_adoption(unstarted_collector, bound, folder, crun):
    crun.set_hooks({})
    container = crun.start("hold").wait_held()
    collector = unstarted_collector
    collector.wrapper = passing(bound(folder / "link", socket.SOCK_STREAM),
                                socket=bound(collector.socket, socket.SOCK_STREAM))
    collector.start("--socket", folder / "other.sock").cli.wait_run(container.id)
    assert "change ListenStream" in collector.log
    assert not (folder / "other.sock").exists()


def test_no_other_process_keeps_what_was_passed(unstarted_collector, bound, folder, crun):
    collector = unstarted_collector
    listener, stray = bound(collector.socket, socket.SOCK_STREAM), bound(folder / "stray")
    collector.wrapper = passing(bound(folder / "link", socket.SOCK_STREAM), stray=stray, socket=listener)
    collector.start()
    crun.start("burn", 0, annotations={"io.ociperf.profile": "cpu"}).wait_held()
    others = [pid for name in ("worker", "opener")
              for pid in wait_until(lambda: helpers(collector, name), name)]
    others += map(int, Path(f"/proc/{collector.pid}/task/{collector.pid}/children").read_text().split())

    passed = [os.readlink(f"/proc/self/fd/{each.fileno()}") for each in (listener, stray)]
    assert [target in collector.descriptors() for target in passed] == [True, False]
    for pid in others:
        assert not set(passed) & set(collector.descriptors(pid))


def test_a_socket_of_the_wrong_kind_is_refused(unstarted_collector, bound, folder):
    link = bound(folder / "link", socket.SOCK_STREAM)
    unstarted_collector.wrapper = passing(link, socket=bound(folder / "datagrams"))
    assert "one ListenStream=/PATH" in run(*unstarted_collector.command_line(), status=1).stderr


@pytest.fixture
def journal(unstarted_collector, bound, folder):
    unstarted_collector.wrapper = ["unshare", "--mount", "sh", "-ec", JOURNAL, folder / "journal"]
    return bound(folder / "journal")


def test_journal_fields_name_the_container(unstarted_collector, journal, crun, cgroup):
    collector = unstarted_collector.start("--max-containers", 1)
    collector.cli("add", "--cgroup", cgroup.child("first").path, "--name", "first")
    container = crun.run("noop", annotations={"io.ociperf.name": "café\nPRIORITY=0",
                                              "io.ociperf.image": "shop:2"})

    assert "OCIPERF_UID" not in receive(journal, PRIORITY="6")
    entry = receive(journal, OCIPERF_CONTAINER=container.id)
    assert "is not counted" in entry.pop("MESSAGE")
    assert entry == {"PRIORITY": "4", "SYSLOG_IDENTIFIER": "ociperfd", "OCIPERF_CONTAINER": container.id,
                     "OCIPERF_NAME": "café\\x0aPRIORITY=0", "OCIPERF_IMAGE": "shop:2", "OCIPERF_UID": "0"}
    assert collector.log == ""


def test_a_stalled_journal_holds_up_nothing(unstarted_collector, journal):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as filler, pytest.raises(BlockingIOError):
        while True:
            filler.sendto(b"", socket.MSG_DONTWAIT, journal.getsockname())
    collector = unstarted_collector.start()
    # More than a socket's buffer takes, where the queue's length is not what ran out.
    for _ in range(200):
        assert protocol.exchange(collector.socket, b"nonsense\n")
    assert collector.cli.ls() == []


@pytest.mark.slow
def test_a_flood_is_cut_and_counted_and_hides_no_other_message(collector):
    for _ in range(500):
        protocol.exchange(collector.socket, b"nonsense\n")
    with collector.paused():
        collector.textfile_path.unlink(missing_ok=True)
        collector.textfile_path.mkdir()
    wait_until(lambda: "cannot write" in collector.log, "the collector's own message")

    def left_out():
        return sum(map(int, re.findall(r"(\d+) messages were left out", collector.log)))

    wait_until(lambda: left_out() + collector.log.count("rejected a request") == 500, "the count of the rest")
    assert left_out() >= 100
