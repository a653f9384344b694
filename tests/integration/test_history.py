"""`ociperf runs`, and the history behind it."""

import contextlib
import json
import os
import select
import signal

import pytest

from harness.history import execute, made_run, write_history
from harness.profiles import helpers, read_profile
from harness.protocol import Connection, message
from harness.tools import run
from harness.users import ALICE, BOB, User
from harness.waiting import wait_until


def names(cli, *arguments):
    return [each["name"] for each in cli.json("runs", *arguments)]


def start_with(collector, runs, *flags):
    path = write_history(collector.state_dir, runs)
    collector.start(*flags)
    return path


def test_hiding_neighbours_takes_nothing_else_from_a_run(unstarted_collector, cgroup):
    stored = made_run("hers", uid=ALICE, cpu_wait_seconds=1, delayed_by=[
        {"kind": "container", "id": "his", "name": "his", "uid": BOB, "seconds": 1}], profiled=True)
    stored["quality"] = stored.pop("quality")  # in the collector's order
    start_with(unstarted_collector, [stored])
    seen = User(ALICE, unstarted_collector, cgroup).stat("hers")
    assert seen.items() >= {**stored, "delayed_by": [{"kind": "other", "seconds": 1}]}.items()


def test_a_run_is_listed_at_once_and_outlives_its_linger(unstarted_collector, crun, cli):
    collector = unstarted_collector.start(interval="1h")
    assert names(cli) == []
    crun.run("faults", 5000, id="nightly")
    final = cli.stat("nightly")
    assert cli.json("runs") == [final]
    assert (collector.state_dir / "history.db").stat().st_mode & 0o777 == 0o600

    collector.stop()
    collector.start("--linger", "0")
    wait_until(lambda: cli.ls(all=True) == [], "the linger's end")
    assert cli.stat("nightly") == cli.stat("nigh") == final
    assert "ENDED" in cli("runs").stdout and "nightly" in cli("runs").stdout
    assert "did you mean 'nightly'" in cli("stat", "nighly", status=1).stderr


def test_runs_that_are_pushed_out_before_an_interval_are_stored(unstarted_collector, alice):
    unstarted_collector.start("--max-user-runs", 1, interval="1h")
    for name in "abcd":
        alice("add", "--cgroup", alice.cgroup.child(name).directory, "--name", name)
        alice("remove", name)
    assert names(alice) == list("abcd")


def test_profile_means_the_same_run_after_the_linger(unstarted_collector, crun, cli):
    unstarted_collector.start("--linger", "0")
    crun.run("burn", 200, id="first", annotations={"io.ociperf.name": "job", "io.ociperf.profile": "cpu"})
    crun.run("noop", id="second", annotations={"io.ociperf.name": "job"})
    wait_until(lambda: cli.ls(all=True) == [], "the linger's end")
    assert read_profile(cli, "first").weight("burning") > 0
    assert "no profile of it is stored" in cli("profile", "job", status=1).stderr


def test_profile_waits_for_the_worker_after_the_linger(unstarted_collector, crun, cli):
    collector = unstarted_collector.start("--linger", "0")
    job = crun.start("hold", "burn", 50, annotations={"io.ociperf.profile": "cpu"}).wait_held()
    [worker] = wait_until(lambda: helpers(collector, "worker"), "the worker")
    os.kill(worker, signal.SIGSTOP)  # the collector makes it go on a second or two later
    job.wait()
    wait_until(lambda: cli.ls(all=True) == [], "the linger's end")
    assert 40 < read_profile(cli, job.id).milliseconds("burning") < 90


def test_a_run_is_stored_once_across_crashes(collector, crun, cli):
    container = crun.start("hold", "faults", 5000).wait_held()
    collector.textfile()
    state = collector.state_dir / "state"
    while_running = state.read_bytes()
    container.wait()
    stored = cli.json("runs")
    assert len(stored) == 1 and stored[0]["quality"] == []

    collector.textfile()
    collector.kill()
    collector.start()
    assert cli.json("runs") == stored

    collector.kill()
    state.write_bytes(while_running)
    collector.start()
    assert cli.json("runs") == stored


def test_the_state_file_makes_up_for_a_missed_write(collector, crun, cli):
    crun.run("noop", id="job")
    collector.stop()
    (collector.state_dir / "history.db").unlink()
    collector.start()
    assert names(cli) == ["job"]


def test_filters_and_the_limit(unstarted_collector, cli):
    start_with(unstarted_collector, [
        made_run("old", age=7200, image="localhost/shop:1", image_id="sha256:" + "ab" * 32),
        *(made_run(f"job-{n}", age=500 - n, image="localhost/shop:2") for n in range(101))])
    cut = cli("runs", "--json")
    assert [each["name"] for each in json.loads(cut.stdout)] == [f"job-{n}" for n in range(1, 101)]
    assert "only the latest 100 runs" in cut.stderr
    assert cli("runs", "--limit", "102").stderr == ""
    assert len(names(cli, "--since", "1h", "-n", "1000")) == 101
    assert names(cli, "--image", "localhost/shop:1") == names(cli, "--image", "ab" * 6) == ["old"]
    assert names(cli, "--image", "localhost/shop:1", "--since", "1h") == []
    assert "'localhost/shop:2' or 'localhost/shop:1'" in cli("runs", "--image", "shop", status=1).stderr
    for unknown in ("ab" * 5, "ab" * 6 + "c", "' OR 1 --"):
        assert "no ended run of the image" in cli("runs", "--image", unknown, status=1).stderr
    assert "several containers" in cli("stat", "job-", status=1).stderr
    assert "--limit" in cli("runs", "--limit", "0", status=2).stderr


def test_a_stored_name_beats_the_start_of_a_running_id(unstarted_collector, crun, cli):
    start_with(unstarted_collector, [made_run("1234", name="db")])
    crun.start("hold", id="db77").wait_held()
    assert cli.stat("db")["id"] == "1234"
    assert cli.stat("db7")["id"] == "db77"


def test_users_see_only_their_own(unstarted_collector, cgroup, cli):
    start_with(unstarted_collector, [made_run("private", uid=ALICE, image="secret:1")])
    alice, bob = (User(uid, unstarted_collector, cgroup) for uid in (ALICE, BOB))
    assert names(alice) == names(cli) == ["private"] and names(bob) == []
    assert alice.stat("private") == cli.stat("private")
    assert "no container" in bob.fails("stat", "private")
    assert "private" not in bob.fails("stat", "privat")
    assert "did you mean" not in bob.fails("runs", "--image", "secret")


def test_the_largest_owner_and_the_oldest_give_way(unstarted_collector, cli):
    path = start_with(unstarted_collector, [
        made_run("expired", age=3 * 86400, uid=BOB), made_run("modest", age=86400, uid=BOB),
        *(made_run(f"job-{n}", age=5000 - n, uid=ALICE) for n in range(2000))],
        "--history-size", "256KiB", "--history-age", "2d")
    wait_until(lambda: path.stat().st_size <= 256 * 1024, "the history to shrink")
    kept = names(cli, "--limit", "10000")
    assert kept[0] == "modest" and kept[-1] == "job-1999" and 100 < len(kept) < 2000
    assert execute(path, "SELECT id FROM runs WHERE id = 'expired'") == []


def test_format_1_still_opens(unstarted_collector, crun, cli):
    path = write_history(unstarted_collector.state_dir)
    execute(path, "UPDATE runs SET ended = strftime('%s', 'now') * 1000000000")  # or the sample would age out
    unstarted_collector.start()
    assert cli.count("web") == 20311
    crun.run("noop", id="new")
    assert sorted(names(cli)) == ["new", "web"]
    assert names(cli, "--image", "localhost/shop:2") == names(cli, "--image", "91ab07c2d5e4") == ["web"]


@pytest.mark.parametrize("spoil, reason", [
    (lambda path: path.write_text("no database " * 100), "not a database"),
    (lambda path: os.truncate(path, 8192), "malformed"),
    (lambda path: execute(path, "PRAGMA user_version = 2"), "format 2"),
], ids=["other", "cut", "newer"])
def test_an_unusable_history_is_set_aside(unstarted_collector, crun, cli, spoil, reason):
    path = write_history(unstarted_collector.state_dir)
    spoil(path)
    contents = path.read_bytes()
    unstarted_collector.start()
    crun.run("noop", id="new")
    assert names(cli) == ["new"]
    assert reason in unstarted_collector.log
    assert path.with_name("history.db.unusable-1").read_bytes() == contents


def test_a_changed_number_is_never_shown(unstarted_collector, cli):
    path = write_history(unstarted_collector.state_dir, [made_run("job", faults=7777)])
    path.write_bytes(path.read_bytes().replace(b'"value":7777', b'"value":7776'))
    unstarted_collector.start()
    assert "checksum" in cli("stat", "job", status=1).stderr
    assert names(cli) == []


def test_a_damaged_run_is_the_only_one_that_is_lost(unstarted_collector, cli):
    path = write_history(unstarted_collector.state_dir,
                         [made_run(f"job-{n}", faults=7000 + n, age=100 - n) for n in range(20)])
    path.write_bytes(path.read_bytes().replace(b'"value":7007', b'"value":9007'))
    unstarted_collector.start()
    assert "lost from the history" in cli("runs").stderr
    assert names(cli) == [f"job-{n}" for n in range(20) if n != 7]
    assert not list(path.parent.glob("*.unusable-*"))


PAGE = 4096


@pytest.mark.parametrize("damage", ["header", "root", "leaf", "cut"])
def test_what_can_be_read_of_a_damaged_file_is_kept(unstarted_collector, cli, damage):
    # Some runs are longer than a page.
    made = [made_run(f"job-{n}", age=1000 - n, uid=ALICE * (n % 2), image="shop", image_id="ab" * 32,
                     warnings=["w" * 997 * n] if 0 < n < 12 else []) for n in range(300)]
    path = write_history(unstarted_collector.state_dir, made)
    [(root,)] = execute(path, "SELECT rootpage FROM sqlite_master WHERE name = 'runs'")
    contents = bytearray(path.read_bytes())
    page = {"header": 0, "root": root - 1}.get(damage, contents.index(b'{"id":"job-200"') // PAGE)
    contents[page * PAGE:(page + 1) * PAGE] = bytes(PAGE)
    if damage == "cut":
        del contents[page * PAGE:]
    path.write_bytes(contents)
    readable = [each for each in made if b'{"id":"%s"' % each["id"].encode() in contents]
    assert len(readable) > 150

    unstarted_collector.start()
    listed = cli.json("runs", "--limit", 1000)
    assert listed == cli.json("runs", "--limit", 1000, "--image", "ab" * 6)
    assert [{member: each[member] for member in made[0]} for each in listed] == readable
    assert path.with_name("history.db.unusable-1").read_bytes() == contents


@pytest.mark.parametrize("limit", [("--history-age", "1d"), ("--history-size", "256KiB")],
                         ids=["age", "size"])
@pytest.mark.slow
def test_searches_are_answered_while_many_runs_are_removed(unstarted_collector, limit):
    path = write_history(unstarted_collector.state_dir, [
        *(made_run(f"old-{n}", age=200_000 - n) for n in range(30_000)), made_run("fresh")])
    size = path.stat().st_size
    [answer, _] = unstarted_collector.start(*limit, interval="1h").request("runs", limit=1)
    assert path.stat().st_size > size / 10, "the answer waited for the removal"
    assert answer["run"]["name"] == "fresh"
    wait_until(lambda: path.stat().st_size <= 256 * 1024, "the history to shrink")


def test_a_full_disk_is_logged_once_and_heals(unstarted_collector, folder, crun, cli):
    collector = unstarted_collector
    disk = collector.state_dir
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=512k", "none", disk)
    image = {"io.ociperf.image": "shop"}
    collector.start(interval="1h").wait_textfile(lambda _: True)
    crun.run("noop", id="first", annotations=image)
    assert names(cli) == ["first"]

    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(1 << 20))
    crun.run("noop", id="second", annotations=image)
    assert "latest runs are not in the history" in cli("runs").stderr
    assert "latest runs are not in the history" in cli("diff", "image:shop", "first", status=1).stderr
    assert collector.log.count("wait in memory") == 1

    (disk / "filler").unlink()
    assert names(cli) == ["first", "second"]
    assert collector.log.count("takes runs again") == 1


def test_a_user_who_finds_nothing_is_told_who_sees_more(collector, root, bob):
    hint = "only root and the reader-group see"
    for question in (["ls"], ["runs"], ["stat", "web"], ["profile", "web"], ["samples", "web"],
                     ["runs", "--image", "shop"], ["profile", "--image", "shop"],
                     ["profile", "--image", "shop", "--duration", "1s"]):
        assert hint in bob(*question, status=None).stderr
        assert hint not in root(*question, status=None).stderr
    assert bob("ls", "--json").stderr == ""


@pytest.mark.slow
def test_a_client_that_never_reads_its_runs_is_dropped(unstarted_collector):
    collector = unstarted_collector
    start_with(collector, [made_run(f"run-{number}") for number in range(2000)])
    with Connection(collector.socket) as connection:
        connection.send(message("runs", limit=2000))
        hangup = select.poll()
        hangup.register(connection.socket, select.POLLHUP)
        assert hangup.poll(90_000)
        received = b"".join(iter(lambda: connection.socket.recv(1 << 16), b""))
    assert b'"run"' in received and b'"done"' not in received
