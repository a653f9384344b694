"""Users other than root register what is delegated to them, and reach only their own runs."""

import json
import os
import socket
import struct

import pytest

from harness import fuse
from harness.cgroups import Cgroup
from harness.hook import record_state
from harness.process import Process
from harness.tools import run
from harness.users import ALICE, BOB, READER, READER_GROUP, SUBORDINATE, User
from harness.waiting import wait_until


@pytest.fixture
def collector(unstarted_collector):
    return unstarted_collector.start("--reader-group", READER_GROUP)


def test_a_user_counts_below_a_delegated_cgroup(collector, alice):
    own = alice.cgroup.child("web")
    os.chown(own.directory, SUBORDINATE, SUBORDINATE)
    process = own.start("hold", "faults", 20_000, "hold").wait_held()
    assert alice.register(own, "web", pid=process.popen.pid)["result"] == "counting"
    process.release().wait_held()
    assert alice.stat("web")["uid"] == ALICE
    assert alice.count("web") == pytest.approx(20_000, rel=0.01)


def test_what_is_not_delegated_is_refused(collector, alice, bob, cgroup):
    host = cgroup.child("service")
    host.start("hold").wait_held()
    half = cgroup.child("half")
    os.chown(half.directory, ALICE, ALICE)
    for foreign in (host, bob.cgroup, cgroup, half, Cgroup("/")):
        assert f"not delegated to uid {ALICE}" in alice.register(foreign, "x")["error"]
        assert alice.fails("add", "--cgroup", foreign.path, "--name", "x")
    assert collector.cli.ls() == []
    assert alice.json("add", "--cgroup", alice.cgroup.path, "--name", "mine")["uid"] == ALICE


def test_claims_are_checked_against_the_descriptor(collector, alice, bob):
    theirs, stranger = bob.running("theirs")
    own = alice.cgroup.child("own")
    first = own.start("hold").wait_held().popen.pid
    assert "is not that of the cgroup" in alice.register(theirs, "a", cgroup_path=own.path)["error"]
    assert "is not that of the cgroup" in alice.register(own, "b", cgroup_path=theirs.path)["error"]
    climbing = f"{alice.cgroup.path}/../user@{BOB}.service/theirs"
    assert "not a cgroup's path" in alice.register(theirs, "c", cgroup_path=climbing)["error"]
    assert "is not in its cgroup" in alice.register(own, "d", pid=stranger.popen.pid)["error"]

    with own.open() as folder, open(os.pidfd_open(stranger.popen.pid)) as pidfd:
        def answer(name):
            return alice.request("register", [folder, pidfd.fileno()], origin="prestart", id="e", pid=first,
                                 cgroup_path=own.path, descriptors=["cgroup", name])[-1]

        assert "pidfd is not that of its first process" in answer("pidfd")["error"]
        assert "'root' is not a folder" in answer("root")["error"]
    assert alice.ls() == []
    assert bob.stat("theirs")["quality"] == []


def test_a_mount_below_a_delegated_cgroup_delegates_nothing(collector, alice, cgroup):
    host = cgroup.child("service")
    host.start("hold").wait_held()
    place = alice.cgroup.child("place")
    holder = Process(["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && exec hold',
                      host.directory, place.directory]).wait_held()
    folder = os.open(f"/proc/{holder.popen.pid}/root{place.directory}", os.O_RDONLY)
    answer = alice.request("add", [folder], name="x", cgroup_path=place.path, descriptors=["cgroup"])
    os.close(folder)
    holder.wait()
    assert "is not that of the cgroup" in answer[-1]["error"]


def test_descriptors_that_hang_do_not_hold_the_collector(collector, alice, root, folder):
    root.running("steady")
    (folder / "source").mkdir()
    (folder / "source/file").touch()
    members = {"name": "x", "cgroup_path": alice.cgroup.path, "descriptors": ["cgroup"]}
    idle = collector.idle_descriptors()
    with fuse.mounted(folder / "source", folder / "fuse", hangs=True) as server:
        for path, words in (("fuse", "is not that of the cgroup"), ("fuse/file", "folders or pidfds")):
            descriptor = os.open(folder / path, os.O_RDONLY)
            assert words in alice.request("add", [descriptor], **members)[-1]["error"]
            os.close(descriptor)
        wait_until(lambda: "ociperf" in server.stdout, "the flush to hang")
        assert root.stat("steady")["state"] == "running"
    collector.wait_descriptors(idle)


@pytest.mark.parametrize("place", [0, 8], ids=["received", "dropped"])
def test_a_lingering_socket_does_not_hold_the_collector(collector, alice, root, place):
    with socket.create_server(("127.0.0.1", 0)) as server, alice.cgroup.open() as folder:
        with collector.paused(), socket.create_connection(server.getsockname()) as lingering:
            lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
            lingering.setblocking(False)
            with pytest.raises(BlockingIOError):
                while True:
                    lingering.send(bytes(1 << 20))
            connection = alice.connect()
            connection.send(b"{}\n", [folder] * place + [lingering.fileno()])
            lingering.close()
        with connection:
            assert "descriptors" in connection.replies()[-1]["error"]
        assert root.ls() == []


def test_others_runs_make_no_difference_to_an_answer(collector, alice, bob, root):
    questions = [("stat", "secret"), ("stat", "secre"), ("stat", "sekret"), ("samples", "secret"),
                 ("profile", "secret"), ("profile", "secret", "--duration", "1"), ("remove", "added"),
                 ("profile", "--image", "shop"), ("profile", "--image", "shop", "--duration", "1")]
    before = [alice.fails(*question) for question in questions]

    members = {"image": "shop", "annotations": {"io.ociperf.profile": "cpu"}}
    _, process = bob.running("secret", "hold", "spin", 50, **members)
    root.running("secret-too", **members)
    bob("add", "--cgroup", bob.cgroup.path, "--name", "added")
    assert [alice.fails(*question) for question in questions] == before

    process.wait()
    assert bob("profile", "secret").stdout
    assert [alice.fails(*question) for question in questions] == before
    assert alice.ls(all=True) == []
    assert {run["name"] for run in root.ls(all=True)} == {"secret", "secret-too", "added"}


def test_one_name_and_image_give_each_user_their_own_series(collector, alice, bob):
    for user, faults in ((alice, 10_000), (bob, 30_000)):
        user.running("web", "hold", "faults", faults, "hold", image="shop")[1].release().wait_held()
    textfile = collector.textfile()
    for user, faults in ((alice, 10_000), (bob, 30_000)):
        assert user.count("web") == pytest.approx(faults, rel=0.02)
        for metric in ("ociperf_events_total", "ociperf_image_events_total"):
            assert textfile.value(metric, uid=str(user.uid), event="page-faults") == user.count("web")


def test_a_user_cannot_disturb_roots_run_in_their_cgroup(collector, alice, root):
    own = alice.cgroup.child("box")
    pid = own.start("hold").wait_held().popen.pid
    assert root.register(own, "box", pid=pid, name="secret")["result"] == "counting"
    for members in ({"pid": pid}, {}, {"problem": "it shares"}):
        assert "secret" not in alice.register(own, "box", **members)["error"]
    alice.request("finish", id="box")
    assert [(run["name"], run["quality"]) for run in root.ls()] == [("secret", [])]


def test_root_takes_a_cgroup_from_a_user(collector, alice, root):
    own, _ = alice.running("box")
    assert root.json("add", "--cgroup", own.path, "--name", "roots")["state"] == "running"
    displaced = alice.stat("box")
    assert (displaced["state"], displaced["quality"]) == ("ended", ["gap"])
    assert "root has registered its cgroup" in displaced["warnings"][0]


def samples_of(reader):
    reader.popen.terminate()
    lines = map(json.loads, reader.wait(status=None).stdout.splitlines())
    return [line for line in lines if line["type"] == "sample"]


def test_a_user_samples_their_own_runs_without_kernel_addresses(collector, alice, bob, root):
    work = ("hold", "faults", 100_000, "hold")
    processes = [user.running("early", *work)[1] for user in (alice, bob)]
    readers = [user.follow("--frequency", 999, "--event", "cpu-clock") for user in (alice, root)]
    processes += [user.running("late", *work)[1] for user in (alice, bob)]
    for process in processes:
        process.release().wait_held()
    own, everyones = map(samples_of, readers)

    assert {(sample["container"]["uid"], sample["container"]["id"]) for sample in own} == {
        (ALICE, "early"), (ALICE, "late")}
    assert f'"uid":{BOB}' not in readers[0].stdout
    assert any(sample["ip"] == "0x0" for sample in own)
    assert not any(int(sample["ip"], 16) >> 63 for sample in own)
    assert any(int(sample["ip"], 16) >> 63 for sample in everyones)


def test_tracepoints_are_for_root_alone(unstarted_collector, alice, root):
    tracepoint = "sched:sched_switch"
    unstarted_collector.wrapper = ["unshare", "--mount", "sh", "-c",
                                   'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "-"]
    unstarted_collector.start("--allowed-events", "*", "--events", f"page-faults,{tracepoint}")
    for user in (alice, root):
        user.running("plain")
        user.running("asks", annotations={"io.ociperf.events": f"cs,{tracepoint}"})

    assert tracepoint in root.stat("plain")["events"] and tracepoint in root.stat("asks")["events"]
    assert list(alice.stat("plain")["events"]) == ["page-faults"]
    assert list(alice.stat("asks")["events"]) == ["context-switches"]
    assert "for root alone" in alice.stat("asks")["warnings"][0]
    for command in ("samples", "profile"):
        assert "for root alone" in alice.fails(command, "plain", "--event", tracepoint)
    assert tracepoint in root("events", "sched").stdout
    assert tracepoint not in alice("events", "sched", status=None).stdout


def test_the_reader_group_reads_all_and_changes_nothing(collector, alice, root, cgroup):
    reader = User(READER, collector, cgroup, groups=[7, READER_GROUP])
    own, _ = alice.running("web", "burn", 0)
    root("add", "--cgroup", root.cgroup.path, "--name", "added")

    assert {run["name"] for run in reader.ls()} == {"web", "added"}
    assert reader.stat("web")["uid"] == ALICE
    assert reader("profile", "web", "--duration", "300ms", "--format", "folded").stdout
    assert "not delegated" in reader.register(own, "mine")["error"]
    assert "no cgroup that was added" in reader.fails("remove", "added")
    assert [run["quality"] for run in root.ls()] == [[], []]


def test_users_running_containers_are_adopted_as_theirs(unstarted_collector, alice, bob, root, folder):
    def record(user, id, cgroup):
        pid = cgroup.start(*user.command("busybox", "sleep", 600)).popen.pid
        wait_until(lambda: os.stat(f"/proc/{pid}").st_uid == user.uid, "the change of ids")
        state = folder / "user" / str(user.uid) / "crun" / id
        record_state(state, user.uid, pid)
        run("chown", "-R", user.uid, state.parents[1])
        state.parents[1].chmod(0o700)

    # More than the rate allows at once.
    for number in range(8):
        record(alice, f"web-{number}", alice.cgroup.child(f"web-{number}"))
    record(bob, "foreign", root.cgroup)
    unstarted_collector.start("--user-runtime-dir", folder / "user", "--max-user-requests", 2)

    wait_until(lambda: len(root.ls()) == 8, "the adoptions")
    assert {(run["uid"], *run["quality"]) for run in root.ls()} == {(ALICE, "late-start")}
    assert "not delegated" in root.wait_run("foreign", "refused")["error"]


def test_the_textfile_has_its_mode_and_group(unstarted_collector):
    collector = unstarted_collector.start("--textfile-mode", "0640", "--textfile-group", READER_GROUP)
    collector.textfile()
    status = collector.textfile_path.stat()
    assert (status.st_mode & 0o7777, status.st_gid) == (0o640, READER_GROUP)


@pytest.mark.parametrize("flag, value, words", [("--textfile-mode", "0666", "write 0644"),
                                                ("--textfile-mode", "rw", "write 0644"),
                                                ("--reader-group", "no-such-group", "there is no group")])
def test_a_bad_mode_or_group_names_the_fix(unstarted_collector, flag, value, words):
    assert words in run(*unstarted_collector.command_line(flag, value), status=2).stderr
