"""A collector without systemd goes on from its state file."""

import random
import shutil
import threading
import time
import zlib
from pathlib import Path

import pytest

from harness.profiles import read_profile
from harness.textfile import Textfile, Totals
from harness.waiting import wait_until

IMAGE = {"io.ociperf.image": "shop"}
SAMPLE = Path(__file__).parent / "formats/state-1"
FAULTS = 20_000


def edit_state(collector, old, new):
    path = collector.state_dir / "state"
    body = b"".join(path.read_bytes().splitlines(keepends=True)[:-1])
    assert old.encode() in body
    body = body.replace(old.encode(), new.encode())
    path.write_bytes(body + b'{"crc32":"%08x"}\n' % zlib.crc32(body))


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_run_goes_on_with_a_gap(collector, runtime, cli, end):
    annotations = {**IMAGE, "io.ociperf.label.team": 'a "b"\n', "io.ociperf.events": "{page-faults:u,cs}"}
    container = runtime.start("faults", FAULTS, "hold", "faults", FAULTS, "hold", annotations=annotations)
    container.wait_held()
    collector.textfile()
    before = cli.stat(container.id)
    getattr(collector, end)()
    collector.start()

    after = cli.stat(container.id)
    assert after.pop("elapsed_seconds") > before.pop("elapsed_seconds")
    assert after == {**before, "quality": ["gap"]}
    container.release().wait_held()
    added = cli.count(container.id, "page-faults:u") - before["events"]["page-faults:u"]["value"]
    assert added == pytest.approx(FAULTS, rel=0.01)
    textfile = collector.wait_textfile(lambda text: text.value("ociperf_registrations_total", result="known"))
    assert textfile.value("ociperf_image_runs_total", image="shop") == 1
    assert len(cli.ls(all=True)) == 1


def test_ended_and_refused_runs_and_all_totals_come_back(collector, crun, cli, cgroup):
    collector.stop()
    collector.start("--linger", "1h")
    for _ in range(2):
        crun.run("faults", 1000, id="twice", annotations=IMAGE)
    with cgroup.open() as descriptor:
        collector.request("register", [descriptor], id="no", origin="prestart", problem="a reason",
                          descriptors=["cgroup"])
    runs = cli.ls(all=True)
    assert [run["state"] for run in runs] == ["ended", "ended", "refused"]
    collector.stop()
    before = Textfile.read(collector.textfile_path).totals()

    collector.start("--linger", "1h")
    assert cli.ls(all=True) == runs
    after = collector.textfile().totals()
    own_time = ("ociperf_collector_cpu_seconds_total", frozenset[tuple[str, str]]())
    assert after.pop(own_time) >= before.pop(own_time)
    assert after == before


def test_a_series_keeps_its_expired_runs(unstarted_collector, crun, cli):
    collector = unstarted_collector.start("--linger", "1h")
    crun.run("faults", FAULTS, id="again")
    container = crun.start("hold", id="again").wait_held()
    before = collector.textfile().value("ociperf_events_total", id="again", event="page-faults")
    for _ in range(2):
        collector.stop()
        collector.start("--linger", "1ms")
        assert collector.textfile().value("ociperf_events_total", id="again", event="page-faults") == before
    assert [run["pid"] for run in cli.ls(all=True)] == [container.pid]


def test_a_run_that_ended_meanwhile_ends(collector, crun, cli):
    container = crun.start("faults", FAULTS, "hold", annotations=IMAGE).wait_held()
    collector.stop()
    container.wait()
    collector.start()
    run = cli.stat(container.id)
    assert (run["state"], run["quality"]) == ("ended", ["gap"])
    textfile = collector.textfile()
    assert textfile.value("ociperf_image_events_total", image="shop", event="page-faults") > FAULTS


def test_an_added_cgroup_keeps_its_events_and_one_made_anew_is_another(collector, cli, cgroup):
    kept, replaced = cgroup.child("kept"), cgroup.child("replaced")
    for name, each in (("kept", kept), ("replaced", replaced)):
        cli("add", "--cgroup", each.directory, "--name", name)
    collector.stop()
    replaced.remove()
    cgroup.child("replaced")
    collector.start("--events", "cs")
    assert [run["name"] for run in cli.ls()] == ["kept"]  # an answer also shows that counting has resumed
    kept.run("faults", FAULTS)
    assert cli.count("kept") > FAULTS


def test_after_a_boot_no_cgroup_is_taken_for_the_same(collector, cli, cgroup):
    cli("add", "--cgroup", cgroup.directory, "--name", "old")
    collector.stop()
    edit_state(collector, Path("/proc/sys/kernel/random/boot_id").read_text().strip(), "another")
    collector.start()
    assert [(run["state"], run["quality"]) for run in cli.ls(all=True)] == [("ended", ["gap"])]


def test_adoption_finds_a_run_whose_path_does_not_open(collector, crun, cli):
    container = crun.start("faults", FAULTS, "hold", annotations=IMAGE).wait_held()
    collector.stop()
    edit_state(collector, '"cgroup_path":"', '"cgroup_path":"/elsewhere')
    collector.start()
    assert "gap" in cli.wait_run(container.id)["quality"]
    textfile = collector.textfile()
    assert textfile.value("ociperf_image_runs_total", image="shop") == 1
    assert textfile.value("ociperf_events_total", id=container.id, event="page-faults") > FAULTS


def test_a_profile_has_both_sides_of_a_restart(collector, crun, cli):
    container = crun.start("burn", 300, "hold", "shares", 300, "hold",
                           annotations={"io.ociperf.profile": "cpu"})
    container.wait_held()
    collector.stop()
    collector.start()
    container.release().wait_held()
    for _ in ("running", "ended"):
        profile = read_profile(cli, container.id)
        assert profile.milliseconds("burning") == pytest.approx(300, rel=0.3)
        assert profile.weight("sixty") > 0
        assert "restarted" in profile.messages
        container.wait()


def test_format_1_still_opens(unstarted_collector, cli):
    unstarted_collector.state_dir.mkdir()
    shutil.copy(SAMPLE, unstarted_collector.state_dir / "state")
    textfile = unstarted_collector.start().textfile()
    run = cli.stat("web")
    assert (run["state"], run["quality"]) == ("ended", ["late-start", "gap"])
    assert run["labels"] == {"team": "search"}
    assert (run["cpu_seconds"], run["events"]["page-faults"]["value"]) == (1.25, 20311)
    assert textfile.value("ociperf_events_total", name="web", event="page-faults") == 20311 + 100
    assert textfile.value("ociperf_image_events_total", image="shop:2", event="page-faults") == 20311 + 5000
    assert textfile.value("ociperf_image_runs_total", image="shop:2") == 7
    assert textfile.value("ociperf_registrations_total", result="counted") == 6


def test_an_unchanged_state_is_not_written_again(unstarted_collector):
    collector = unstarted_collector.start()
    versions = set()
    for _ in range(4):
        collector.textfile()
        versions.add((collector.state_dir / "state").stat().st_mtime_ns)
    assert len(versions) < 4


@pytest.mark.slow
def test_no_total_falls_over_50_kills_under_churn(unstarted_collector, crun, record_property):
    collector = unstarted_collector.start("--linger", "1h", interval="20ms")
    steady = crun.start("busy", annotations=IMAGE).wait_held()
    stopping, failures, jobs = threading.Event(), [], []
    highest: Totals = {}

    def churn():
        try:
            while not stopping.is_set():
                jobs.append(crun.run("faults", 500, annotations=IMAGE).id)
        except Exception as failure:
            failures.append(failure)

    def check():
        now = Textfile.read(collector.textfile_path).totals()
        assert not {key: (value, now.get(key)) for key, value in highest.items() if now.get(key, -1) < value}
        highest.update(now)

    wait_until(collector.textfile_path.exists, "the first textfile")
    thread = threading.Thread(target=churn)
    thread.start()
    moments = random.Random(1)
    try:
        for _ in range(50):
            until = time.monotonic() + moments.uniform(0, 0.25)
            while time.monotonic() < until:
                check()
            collector.kill()
            check()
            collector.start("--linger", "1h", interval="20ms")
    finally:
        stopping.set()
        thread.join()

    textfile = collector.textfile()
    check()
    runs = collector.cli.ls(all=True)
    assert not failures and not list(collector.state_dir.glob("state.unusable-*"))
    assert len({run["id"] for run in runs}) == len(runs)
    assert textfile.value("ociperf_image_runs_total", image="shop") == len(runs)
    assert [run["id"] for run in runs if run["state"] == "running"] == [steady.id]
    record_property("containers started over 50 kills, and those recorded", f"{len(jobs) + 1}, {len(runs)}")
