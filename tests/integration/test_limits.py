"""Each limit refuses by its name, and what one user takes costs root and other users nothing."""

import contextlib
import os
import re
import resource
import socket
import sys
from pathlib import Path

import pytest

from harness import bundle, protocol
from harness.process import Process
from harness.waiting import wait_until

FLOOD = """
import os, socket, sys
os.setuid(int(sys.argv[2]))
print("held", flush=True)
while True:
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
        try:
            client.connect(sys.argv[1])
            client.send(b'{"version": 1, "request": "list", "all": true}\\n')
        except OSError:
            pass
"""


@pytest.fixture
def many_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def add(user, name, **members):
    """Gives the error, or None."""
    own = user.cgroup.child(name)
    with own.open() as folder:
        return user.request("add", [folder], name=name, cgroup_path=own.path, descriptors=["cgroup"],
                            **members)[-1].get("error")


def test_containers_for_each_user_and_for_all(unstarted_collector, alice, bob, root):
    unstarted_collector.start("--max-containers", 4, "--max-user-containers", 2)
    assert [add(alice, "a"), add(alice, "b"), add(bob, "a")] == [None] * 3
    assert "max-user-containers" in add(alice, "c")
    assert "a quarter is root's: raise max-containers" in add(bob, "b")
    assert add(root, "a") is None
    assert "max-containers" in add(root, "b")
    alice("remove", "a")
    assert add(alice, "d") is None


def test_users_leave_root_descriptors(unstarted_collector, alice, bob, root):
    unstarted_collector.wrapper = ["prlimit", f"--nofile={100 + 100 * (os.cpu_count() or 1)}"]
    unstarted_collector.start("--max-user-descriptors", 40)

    def fill(user):
        return next(filter(None, (add(user, f"c{number}") for number in range(100))))

    assert "max-user-descriptors" in fill(alice)
    assert "users together" in fill(bob)
    assert "users together" in bob.fails("samples", "c0", "c1", "--duration", "10ms")
    fill(root)
    owners = [run["uid"] for run in root.ls()]
    assert owners.count(0) >= len(owners) / 2


def test_a_users_ended_runs_and_images_push_out_only_their_own(unstarted_collector, alice, bob, root):
    collector = unstarted_collector.start("--max-user-runs", 3, "--max-user-images", 2)
    for user, count in ((root, 5), (bob, 1), (alice, 6)):
        for number in range(count):
            assert add(user, f"c{number}", image=f"image-{number}") is None
            user.request("remove", name=f"c{number}")
    assert "error" in alice.register(root.cgroup, "refused")

    assert [run["name"] for run in alice.ls(all=True)] == ["c4", "c5", "refused"]
    assert len(root.ls(all=True)) == 5 + 1 + 3
    textfile = collector.textfile()
    images = [len(textfile.select("ociperf_image_runs_total", uid=str(user.uid)))
              for user in (root, bob, alice)]
    assert images == [5, 1, 2]


def test_connections(unstarted_collector, alice, bob):
    collector = unstarted_collector.start("--max-user-connections", 2)
    with alice.connect(), alice.connect():
        assert "max-user-connections" in alice.fails("ls")
        assert bob.ls() == []
    wait_until(lambda: collector.connections() == 0, "the connections to close")
    assert alice.ls() == []


def test_one_user_cannot_take_all_users_connections(unstarted_collector, alice, bob):
    unstarted_collector.wrapper = ["prlimit", "--nofile=1024"]
    unstarted_collector.start()
    with contextlib.ExitStack() as stack:
        for _ in range(32):
            stack.enter_context(alice.connect())
        assert "ulimit -n" in alice.fails("ls")
        assert bob.ls() == []


@contextlib.contextmanager
def accepted(user, count):
    """Connections on which the collector waits for a request."""
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(user.connect()) for _ in range(count)]
        assert user.ls() == []
        yield connections


def test_root_goes_before_the_requests_on_users_open_connections(collector, alice):
    with accepted(alice, 5) as connections, contextlib.ExitStack() as stack:
        with collector.paused():
            for number, connection in enumerate(connections):
                own = alice.cgroup.child(f"c{number}")
                with own.open() as folder:
                    connection.send(protocol.message("add", name=f"c{number}", cgroup_path=own.path,
                                                     descriptors=["cgroup"]), [folder])
            roots = stack.enter_context(protocol.Connection(Path(f"{collector.socket}.root")))
            roots.send(protocol.message("list"))
        assert [line["type"] for line in roots.replies()] == ["done"]
        assert [connection.replies()[-1]["type"] for connection in connections] == ["done"] * 5


def test_the_rate_binds_requests_on_open_connections(unstarted_collector, alice):
    collector = unstarted_collector.start("--max-user-requests", 6)
    costly = b'{"version": 1, "request": "list", "padding": [' + b"{}," * 30_000 + b"{}]}\n"
    with accepted(alice, 20) as connections:
        with collector.paused():
            for connection in connections:
                connection.send(costly)
        errors = [connection.replies()[-1].get("error", "") for connection in connections]
    assert "" in errors and any("max-user-requests" in error for error in errors)


def test_the_request_rate(unstarted_collector, alice, bob, root):
    unstarted_collector.start("--max-user-requests", 2)
    errors = [alice.request("list")[-1].get("error") for _ in range(50)]
    assert errors[:3] == [None] * 3
    assert sum("max-user-requests" in (error or "") for error in errors) >= 25
    assert bob.ls() == []
    assert all(root.request("list")[-1]["type"] == "done" for _ in range(50))
    wait_until(lambda: alice.request("list")[-1]["type"] == "done", "the rate to allow a request")


def test_readers_and_their_frequency(unstarted_collector, alice, bob, root):
    unstarted_collector.start("--max-readers", 3, "--max-user-readers", 1, "--max-user-frequency", 50)
    readers = [alice.follow("--frequency", 999)]
    assert "capped at 50 Hz, the limit that the collector's max-user-frequency" in readers[0].stderr
    assert "max-user-readers" in alice.fails("samples")
    assert "max-user-readers" in alice.fails("profile", "any")
    readers += [bob.follow(), root.follow("--frequency", 999)]
    assert readers[-1].stderr == ""
    for reader in readers:
        reader.kill()
    wait_until(lambda: alice("samples", "--duration", "1ms", status=None).returncode == 0, "a reader's place")


def test_profiles(unstarted_collector, alice, bob):
    unstarted_collector.start("--max-user-profiles", 1)
    for user, name in ((alice, "first"), (alice, "second"), (bob, "first")):
        user.running(name, annotations={"io.ociperf.profile": "cpu"})
    assert alice.stat("first")["warnings"] == bob.stat("first")["warnings"] == []
    assert "max-user-profiles" in alice.stat("second")["warnings"][0]


def test_sizes(unstarted_collector, root):
    unstarted_collector.start("--max-request-size", "4KiB", "--max-name-size", 16, "--max-labels", 1,
                              "--max-label-size", 20)
    assert "4096 bytes (max-request-size)" in root.request("list", padding="x" * 5000)[-1]["error"]
    root.running("direct", name="n" * 50, image="i" * 50)
    root.running("annotated", annotations={f"io.ociperf.{key}": key[0] * 50
                                           for key in ("name", "image", "label.a", "label.b")})
    direct, annotated = root.ls()
    assert [(run["name"], run["image"]) for run in (direct, annotated)] == [("n" * 16, "i" * 32)] * 2
    assert annotated["labels"] == {"a": "l" * 20}
    assert re.findall(r"max-[a-z-]+", " ".join(annotated["warnings"])) == [
        "max-name-size", "max-name-size", "max-label-size", "max-labels"]


def test_series_past_the_limit_are_users_and_are_counted(unstarted_collector, alice, root):
    collector = unstarted_collector.start("--events", "page-faults")
    assert [add(alice, "a"), add(alice, "b"), add(root, "r")] == [None] * 3
    whole = collector.textfile()
    with_image, alone = len(whole.select(uid="0")), len(whole.select(name="a"))
    assert with_image > alone >= 5
    collector.stop()

    textfile = collector.start("--events", "page-faults", "--max-series", with_image + alone + 3).textfile()
    assert len(textfile.select(uid="0")) == with_image
    assert [series.labels["name"] for series in textfile.select(uid=str(alice.uid))] == ["a"] * alone
    assert textfile.value("ociperf_series_left_out") == with_image
    assert len(alice.ls()) == 2


def test_root_gets_past_a_full_backlog(collector, root):
    spare = Path(f"{collector.socket}.root")
    assert spare.stat().st_mode & 0o777 == 0o600

    def waits_at_spare():
        return Path("/proc/net/unix").read_text(errors="replace").count(f" {spare}\n") == 2

    with collector.paused():
        with contextlib.suppress(BlockingIOError):
            while True:
                with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
                    client.connect(str(collector.socket))
        listing = Process(root.command_line("ls", "--json", "--socket", collector.socket))
        wait_until(waits_at_spare, "root's connection")
    assert listing.wait().stdout.strip() == "[]"


def test_a_user_waits_behind_little_of_anothers_flood(collector):
    queued = 0
    with collector.paused(), contextlib.suppress(BlockingIOError):
        while True:
            with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
                client.connect(str(collector.socket))
            queued += 1
    assert 64 < queued < 256


def test_roots_containers_are_whole_during_a_flood(collector, alice, crun, cli, many_descriptors,
                                                   record_property):
    crun.set_hooks(bundle.hooks(collector.socket, timeout=None))
    empty = cli.count(crun.run("faults", 0).id)
    with contextlib.ExitStack() as stack:
        for _ in range(1000):
            stack.enter_context(alice.connect())
        for _ in range(2):
            flood = Process([sys.executable, "-c", FLOOD, collector.socket, alice.uid])
            stack.callback(flood.kill)
            flood.wait_held()
        runs = [cli.stat(crun.run("faults", 20_000).id) for _ in range(10)]
        rejected = collector.textfile().value("ociperf_rejected_requests_total")

    errors = [(run["events"]["page-faults"]["value"] - empty) / 20_000 - 1 for run in runs]
    record_property("refused connections", int(rejected))
    record_property("worst error of faults", f"{max(errors, key=abs):+.3%}")
    assert [run["quality"] for run in runs] == [[]] * 10
    assert max(abs(error) for error in errors) < 0.01
    assert rejected > 1000
    assert collector.log.count("rejected a request") < rejected / 50


@pytest.mark.slow
@pytest.mark.parametrize("owner", ["root", "alice"])
def test_memory_and_descriptors_are_level(unstarted_collector, request, owner, record_property):
    user = request.getfixturevalue(owner)
    sanitizer = f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:quarantine_size_mb=1"
    unstarted_collector.wrapper = ["env", sanitizer]
    collector = unstarted_collector.start("--linger", 0, "--image-linger", 0, "--max-user-requests", 10**6)
    process = user.cgroup.start("hold").wait_held()

    def churn(numbers):
        for number in numbers:
            own = user.cgroup.child(f"c{number}")
            (own.directory / "cgroup.procs").write_text(str(process.popen.pid))
            assert user.register(own, f"c{number}", image=f"image-{number}")["result"] == "counting"
            (user.cgroup.directory / "cgroup.procs").write_text(str(process.popen.pid))
            own.directory.rmdir()
            with user.connect() as connection:
                connection.send(protocol.message("finish", id=f"c{number}"))
        wait_until(lambda: user.ls(all=True) == [], "the runs to expire")
        status = Path(f"/proc/{collector.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]), collector.idle_descriptors()

    warm = churn(range(3000))  # fills the history's page cache
    final = churn(range(3000, 13_000))
    record_property("KiB and descriptors, before and after 10,000", f"{warm} {final}")
    assert collector.textfile().value("ociperf_registrations_total", result="counted") == 13_000
    assert final[1] == warm[1]
    # A leak of the smallest block, 32 bytes, for each run would be more.
    assert final[0] - warm[0] < 300
