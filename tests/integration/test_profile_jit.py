"""JIT maps that come after the samples that they name."""

import os
import signal
import time

import pytest

from harness.process import Process
from harness.profiles import PROFILED, TIME_STAMP_LAG, Profile, helpers, read_profile, volume
from harness.waiting import wait_until

LINE = "1000000000 100 {}\n"


@pytest.fixture
def start(collector, crun, folder):
    """Has generated code run for 100 ms, and leaves its process waiting."""
    def started(*rest):
        container = crun.start("jit", 100, *rest, annotations=PROFILED, edit=volume(folder / "tmp", "/tmp"))
        return container.wait_held().release().wait_held()
    return started


@pytest.fixture
def write_map(folder):
    def write(text):
        (folder / "tmp/new").write_text(text)
        os.replace(folder / "tmp/new", folder / "tmp/perf-1.map")
    return write


@pytest.mark.parametrize("ends", [False, True])
def test_a_late_map_names_the_earlier_samples(start, write_map, cli, ends):
    container = start("stay")
    before = read_profile(cli, container.id)
    write_map(LINE.format("late"))
    after = read_profile(cli, container.wait().id if ends else container.id)
    assert "late" not in before.names and after.milliseconds("late") > 80
    assert not [name for name in after.names if name.startswith("[jit]")]


def test_a_map_at_the_exit_names_a_recording_that_began_later(collector, crun, cli, folder, write_map):
    container = crun.start("jit", 1500, "stay", edit=volume(folder / "tmp", "/tmp")).wait_held()
    recording = Process([*cli.command_line("profile", container.id, "-d", "1m", "-f", "folded"),
                         "--socket", cli.socket])
    wait_until(lambda: helpers(collector, "opener"), "the recording")
    container.release().wait_held()
    write_map(LINE.format("late"))
    container.wait()
    assert Profile.parse(recording.wait().stdout).milliseconds("late") > 1200


def test_an_address_that_the_map_gives_twice_stays_unnamed(start, write_map, cli):
    container = start("stay")
    read_profile(cli, container.id)
    write_map(LINE.format("first") + LINE.format("second"))
    assert not {"first", "second"} & read_profile(cli, container.wait().id).names


@pytest.mark.parametrize("worker_lags", [False, True])
def test_code_that_an_earlier_map_lacked_gets_no_name_from_a_later_one(collector, crun, cli, folder,
                                                                       write_map, worker_lags):
    container = crun.start("jit", 100, "stay", annotations=PROFILED, edit=volume(folder / "tmp", "/tmp"))
    read_profile(cli, container.wait_held().id)
    [worker] = helpers(collector, "worker")
    os.kill(worker, signal.SIGSTOP if worker_lags else signal.SIGCONT)
    container.release().wait_held()
    if not worker_lags:
        read_profile(cli, container.id)
    time.sleep(TIME_STAMP_LAG)
    write_map("10 1 other\n")
    os.kill(worker, signal.SIGCONT)
    read_profile(cli, container.id)
    write_map(LINE.format("successor"))
    assert "successor" not in read_profile(cli, container.wait().id).names


def test_only_the_samples_since_the_code_was_mapped_anew_are_named(start, write_map, cli):
    container = start("again", 200, "stay").release().wait_held()
    read_profile(cli, container.id)
    write_map(LINE.format("successor"))
    assert read_profile(cli, container.wait().id).milliseconds("successor") == pytest.approx(200, abs=40)


def test_another_programs_map_names_nothing_from_before_the_exec(start, write_map, cli):
    container = start("jit", 200, "stay").release().wait_held()
    read_profile(cli, container.id)
    write_map(LINE.format("successor"))
    assert read_profile(cli, container.wait().id).milliseconds("successor") == pytest.approx(200, abs=40)
