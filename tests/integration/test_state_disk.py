"""The state folder on a disk that fails, and state files that cannot be used."""

import contextlib
import shutil

import pytest

from harness.disk import after_power_cut, mount_disk
from harness.process import Process
from harness.profiles import read_profile
from harness.textfile import Textfile
from harness.tools import run
from harness.waiting import wait_until

IMAGE = {"io.ociperf.image": "shop"}
OWN_TIME = "ociperf_collector_cpu_seconds_total"


@pytest.fixture
def disk(folder):
    """The `folder` fixture unmounts it."""
    path = folder / "disk"
    path.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=256k", "none", path)
    return path


@contextlib.contextmanager
def full(disk):
    # It goes on for a while, as a write that is under way frees the pages of the file that it replaces.
    with open(disk / "filler", "wb", buffering=0) as filler:
        for _ in range(200):
            with contextlib.suppress(OSError):
                filler.write(bytes(4096))
            run("true")
    yield
    (disk / "filler").unlink()


@contextlib.contextmanager
def read_only(disk):
    wait_until(lambda: run("mount", "-o", "remount,ro", disk, status=None).returncode == 0, "the remount")
    yield
    run("mount", "-o", "remount,rw", disk)


def runs(textfile):
    return textfile.value("ociperf_image_runs_total", image="shop")


def failing(textfile):
    return textfile.value("ociperf_state_write_failing")


@pytest.mark.parametrize("fault", [full, read_only])
def test_totals_stand_still_while_the_state_cannot_be_written(unstarted_collector, disk, crun, cli, fault):
    collector = unstarted_collector
    collector.state_dir = disk / "state"
    collector.start()
    crun.run("noop", annotations=IMAGE)
    collector.textfile()

    with fault(disk):
        crun.run("noop", annotations=IMAGE)
        collector.wait_textfile(failing)
        textfile = collector.textfile()
        assert runs(textfile) == 1 and textfile.value("ociperf_write_failures_total") > 0
        assert len(cli.ls(all=True)) == 2
        assert collector.log.count("cannot write") == 1

        collector.kill()
        after = collector.start().textfile()
        assert runs(after) == 1
        assert after.value(OWN_TIME) == textfile.value(OWN_TIME)
        crun.run("noop", annotations=IMAGE)
    assert runs(collector.wait_textfile(lambda text: not failing(text) and runs(text) > 1)) == 2
    assert collector.log.count("can be written again") == 1


@pytest.mark.parametrize("fault", [full, read_only])
def test_one_disk_keeps_both_last_good_files(unstarted_collector, disk, crun, fault):
    collector = unstarted_collector
    collector.state_dir, collector.textfile_path = disk, disk / "ociperf.prom"
    collector.start()
    crun.run("noop", annotations=IMAGE)
    collector.textfile()
    with fault(disk):
        crun.run("noop", annotations=IMAGE)
        wait_until(lambda: collector.log.count("cannot write") >= 2, "both failures")
        assert runs(Textfile.read(collector.textfile_path)) == 1
    assert collector.wait_textfile(lambda text: runs(text) == 2).value("ociperf_write_failures_total") >= 2


def test_a_deleted_folder_comes_back_with_its_lock(collector, crun, folder):
    crun.run("noop", annotations=IMAGE)
    collector.textfile()
    with collector.paused():
        shutil.rmtree(collector.state_dir)
    wait_until((collector.state_dir / "state").exists, "the state file")

    second = Process(collector.command_line("--socket", folder / "second.sock")).wait(status=1)
    assert "another collector uses" in second.stderr
    collector.kill()
    assert runs(collector.start().textfile()) == 1


def test_a_second_collector_on_the_socket_changes_nothing(collector, folder, cli):
    second = Process(collector.command_line("--state-dir", folder / "second")).wait(status=1)
    assert "another collector listens" in second.stderr
    assert cli.ls() == [] and not (folder / "second/state").exists()


def test_unusable_files_are_set_aside(collector, crun, cli):
    crun.run("noop", annotations=IMAGE)
    collector.stop()
    path = collector.state_dir / "state"
    good = path.read_bytes()
    cases = [(b"", "version"), (good[:-1], "checksum"), (good[:len(good) // 2], "checksum"),
             (good.replace(b"shop", b"shoe"), "checksum"), (b'{"version":2}\nnew', "format 2")]
    for contents, reason in cases:
        path.write_bytes(contents)
        collector.start()
        assert cli.ls(all=True) == []
        collector.stop()
        assert reason in collector.log
    for number, (contents, _) in enumerate(cases, 1):
        assert (collector.state_dir / f"state.unusable-{number}").read_bytes() == contents


def test_a_damaged_file_on_a_read_only_disk_is_set_aside_later(unstarted_collector, disk):
    unstarted_collector.state_dir = disk
    (disk / "state").write_text("damaged")
    with read_only(disk):
        unstarted_collector.start().wait_textfile(failing)
    unstarted_collector.wait_textfile(lambda text: not failing(text))
    assert (disk / "state.unusable-1").read_text() == "damaged"


def test_a_power_cut_costs_only_the_latest_intervals(unstarted_collector, folder, crun, cli):
    collector = unstarted_collector
    # Like XFS, ext4 then does not write a file's data just because it replaces another.
    disk = mount_disk(folder / "disk", "16M", "loop,noauto_da_alloc")
    collector.state_dir = disk / "state"
    collector.start()
    crun.run("burn", 200, id="early", annotations={**IMAGE, "io.ociperf.profile": "cpu"})
    collector.stop()
    collector.start().textfile()
    crun.run("noop", id="late", annotations=IMAGE)
    collector.textfile()
    assert len(cli.json("runs")) == 2
    collector.kill()

    collector.state_dir = after_power_cut(disk, folder / "after") / "state"
    assert runs(collector.start().textfile()) in (1, 2)
    assert [each["name"] for each in cli.json("runs")] == ["early", "late"]
    assert read_profile(cli, "early").weight("burning") > 0


def test_a_stop_on_a_full_disk_loses_nothing(unstarted_collector, disk, crun, cli):
    collector = unstarted_collector
    run("mount", "-o", "remount,size=2m", disk)
    collector.state_dir = disk
    collector.start("--linger", 0).textfile()
    profiled = crun.start("burn", 200, "hold", id="profiled", annotations={"io.ociperf.profile": "cpu"})
    profiled.wait_held()
    with open(disk / "bulk", "wb") as bulk:
        bulk.write(bytes(shutil.disk_usage(disk).free - 100_000))
    with full(disk):
        for name in "abc":
            crun.run("noop", id=name, annotations=IMAGE)
        wait_until(lambda: "wait in memory" in collector.log and len(cli.ls(all=True)) == 1, "waiting runs")
        collector.stop()
    assert runs(collector.start().textfile()) == 3
    assert [each["name"] for each in cli.json("runs")] == list("abc")
    profiled.wait()
    assert read_profile(cli, "profiled").weight("burning") > 0


def test_a_stop_that_cannot_write_says_what_is_lost(unstarted_collector, disk, crun):
    collector = unstarted_collector
    collector.state_dir = disk
    collector.start().textfile()
    with read_only(disk):
        for name in "abc":
            crun.run("noop", id=name)
        collector.stop(status=1)
    assert "3 ended runs could not be written" in collector.log and "from 'a' to 'c'" in collector.log
    assert "the totals since the last good write" in collector.log
