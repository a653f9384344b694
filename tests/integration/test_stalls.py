"""A collector that stands still, or whose disk does."""

import json
import shutil
import statistics
import time
from pathlib import Path

import pytest

from harness import bundle
from harness.disk import frozen, mount_disk
from harness.paths import HOOK
from harness.tools import run
from harness.waiting import wait_until


@pytest.fixture
def default_timeout(runtime, socket_path):
    runtime.set_hooks(bundle.hooks(socket_path, timeout=None))


def test_a_start_waits_out_a_stop_of_300_ms(collector, runtime, default_timeout, cli, record_property):
    undisturbed = cli.count(runtime.run("faults", 100_000, "hold").id)
    with collector.paused():
        container = runtime.start("faults", 100_000, "hold")
        wait_until(collector.connections, "the hook")
        time.sleep(0.3)
        assert container.stdout == ""
    counted = cli.count(container.wait().id)

    record_property("page-faults", f"{counted} for {undisturbed}, {counted / undisturbed - 1:+.3%}")
    assert cli.stat(container.id)["quality"] == []
    assert counted >= 100_000 and counted == pytest.approx(undisturbed, rel=0.01)


@pytest.mark.slow
def test_a_start_goes_on_late_after_a_stop_of_3_s(collector, runtime, default_timeout, cli):
    with collector.paused():
        resume = time.monotonic() + 3
        container = runtime.start("faults", 50_000, "hold", "faults", 100_000).wait_held()
        time.sleep(max(0, resume - time.monotonic()))
    assert cli.wait_run(container.id)["quality"] == ["late-start"]

    container.wait()
    assert cli.count(container.id) == pytest.approx(100_000, rel=0.01)
    assert "late-start" in collector.textfile().one("ociperf_container_info").labels["quality"]


def test_once_it_is_known_to_be_stuck_runs_do_not_wait(collector, runtime, default_timeout, cli):
    with collector.paused():
        begin = time.monotonic()
        ids = [runtime.run("noop").id for _ in range(5)]
        assert time.monotonic() - begin < 2.5
        survivor = runtime.start("hold").wait_held()
    assert cli.wait_run(survivor.id)["quality"] == ["late-start"]
    assert [each["id"] for each in cli.ls(all=True)] == [*ids, survivor.id]

    time.sleep(1)  # the adopting hook asks about the survivor, and would wait in the backlog as hooks do
    with collector.paused():
        container = runtime.start("hold")
        wait_until(collector.connections, "the hook")
        time.sleep(0.3)
    assert cli.stat(container.wait_held().id)["quality"] == []


@pytest.mark.parametrize("namespace", [[], ["unshare", "--map-root-user"]], ids=["plain", "as-rootless"])
def test_each_user_learns_of_a_stall_alone(collector, alice, bob, root, folder, namespace):
    hook = shutil.copy(HOOK, folder)
    notes = {user: Path(f"/dev/shm/ociperf-{user.uid}.stuck") for user in (alice, bob)}

    def waits(user):
        begin = time.monotonic()
        run(*user.command(*namespace, hook, "poststop", "--socket", collector.socket),
            input=json.dumps({"id": "web"}))
        return time.monotonic() - begin > 0.9

    try:
        with collector.paused():
            assert [waits(alice), waits(alice)] == [True, False]
            notes[alice].rename(notes[bob])
            assert [waits(bob), waits(root), waits(root)] == [True, True, False]
    finally:
        for note in notes.values():
            note.unlink(missing_ok=True)


def test_a_run_that_fell_within_a_stop_is_unknown(collector, runtime, cli):
    first = collector.idle_descriptors()
    with collector.paused():
        runtime.run("faults", 1000, id="missed", hooks=bundle.hooks(collector.socket, timeout="200ms"))

    missed = cli.wait_run("missed", "ended")
    assert (missed["quality"], missed["cpu_seconds"]) == (["late-start"], None)
    assert "page-faults" in missed["events"]
    assert all(event["value"] is None and event["error"] for event in missed["events"].values())
    assert "unknown" in cli("stat", "missed").stdout

    textfile = collector.textfile()
    assert textfile.select("ociperf_container_info", id="missed")
    assert not textfile.select("ociperf_events_total") + textfile.select("ociperf_cpu_seconds_total")
    assert not textfile.select("ociperf_image_events_total")
    assert not textfile.select("ociperf_image_cpu_seconds_total")
    collector.wait_descriptors(first)


def test_a_counted_run_that_ends_within_a_stop_is_exact(collector, runtime, cli):
    hooks = bundle.hooks(collector.socket, stages=["prestart"])
    container = runtime.start("hold", "faults", 200_000, hooks=hooks).wait_held()
    with collector.paused():
        container.wait()
    assert cli.wait_run(container.id, "ended")["quality"] == []
    assert cli.count(container.id) == pytest.approx(200_000, rel=0.01)


@pytest.mark.parametrize("enable", ["true", "false"])
@pytest.mark.parametrize("overlap", [False, True], ids=["after", "beside"])
def test_a_cgroup_shared_within_a_stop_is_marked(collector, crun, cli, overlap, enable):
    crun.run("noop", id="bystander")
    first = crun.create("sleep", 1000, id="first")
    crun.command("start", "first")
    cgroup = first.cgroup

    def end_first():
        crun.command("kill", "first", "KILL")
        wait_until(lambda: not cgroup.populated(), "the first one's end")

    with collector.paused():
        if not overlap:
            end_first()
        second = crun.create("faults", 50_000, id="second", annotations={"io.ociperf.enable": enable},
                             hooks=bundle.hooks(collector.socket, timeout="200ms", stages=["prestart"]),
                             edit=lambda config: config["linux"].update(cgroupsPath=cgroup.path))
        crun.command("start", "second")
        wait_until(lambda: second.state["status"] == "stopped", "the second one's end")
        if overlap:
            end_first()

    assert cli.count("first") >= 50_000
    assert cli.stat("first")["quality"] == ["shared-cgroup"]
    assert cli.stat("bystander")["quality"] == []


def test_a_run_read_before_its_cgroup_was_used_again_is_not_marked(collector, crun, cli):
    crun.create("noop", id="first")
    crun.command("start", "first")
    first = cli.wait_run("first", "ended")
    collector.textfile()
    with collector.paused():
        crun.run("faults", 50_000, id="second", hooks=bundle.hooks(collector.socket, timeout="200ms"),
                 edit=lambda config: config["linux"].update(cgroupsPath=first["cgroup"]["path"]))

    assert cli.wait_run("second", "ended")["cgroup"] == first["cgroup"]
    assert cli.stat("first") == first


@pytest.mark.slow
def test_a_blocked_write_holds_up_no_start(unstarted_collector, crun, cli, folder, record_property):
    disk = mount_disk(folder / "disk")
    unstarted_collector.textfile_path = disk / "ociperf.prom"
    collector = unstarted_collector.start()
    # A start that waited for the write would pass the default timeout, and be marked.
    crun.set_hooks(bundle.hooks(collector.socket, timeout=None))

    def timed_start():
        begin = time.monotonic()
        crun.run("true")
        seconds = time.monotonic() - begin
        time.sleep(0.1)
        return seconds

    free = [timed_start() for _ in range(20)]
    collector.textfile()
    with frozen(disk):
        stale = collector.textfile_path.read_bytes()
        thaw = time.monotonic() + 10
        blocked = []
        while time.monotonic() < thaw:
            blocked.append(timed_start())
        runs = cli.ls(all=True)
        assert collector.textfile_path.read_bytes() == stale

    record_property("median start", f"{statistics.median(free) * 1000:.1f} ms free, "
                                    f"{statistics.median(blocked) * 1000:.1f} ms in {len(blocked)} blocked")
    assert [(run["state"], run["quality"]) for run in runs] == [("ended", [])] * len(free + blocked)
    assert collector.textfile().value("ociperf_image_runs_total") == len(runs)
