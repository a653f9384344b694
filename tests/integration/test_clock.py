"""Steps of the wall clock. Only the test's collector sees them, through a preloaded library."""

import json
import struct
import time
import zlib

import pytest

from harness.history import made_run, write_history
from harness.preload import preloading
from harness.waiting import wait_until

DAY = 86400


@pytest.fixture
def step(session_folder, folder, unstarted_collector):
    """Sets how many seconds the collector's wall clock is ahead."""
    path = folder / "step"
    path.write_bytes(bytes(8))
    unstarted_collector.wrapper = [*preloading("wall_clock", session_folder), f"WALL_CLOCK_STEP={path}"]

    def set_step(seconds):
        with path.open("r+b") as file:
            file.write(struct.pack("q", seconds))
    return set_step


def names(cli, *arguments):
    return [each["name"] for each in cli.json("runs", *arguments)]


def shown_elapsed(cli, name):
    [line] = [line for line in cli("stat", name).stdout.splitlines() if "seconds elapsed" in line]
    return float(line.split()[0].replace(",", ""))


def pretend_a_boot(collector):
    path = collector.state_dir / "state"
    header, *lines, _ = path.read_bytes().splitlines(keepends=True)
    text = json.dumps({**json.loads(header), "boot_id": "another"}).encode() + b"\n" + b"".join(lines)
    path.write_bytes(text + b'{"crc32":"%08x"}\n' % zlib.crc32(text))


@pytest.mark.parametrize("seconds", [DAY, -DAY])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_step_is_not_in_the_elapsed_time(step, unstarted_collector, crun, cli, seconds, restarts):
    collector = unstarted_collector.start()
    began = time.monotonic()
    container = crun.start("hold", id="job").wait_held()
    held = time.monotonic()
    step(seconds)
    if restarts:
        collector.stop()
        collector.start()
    least = time.monotonic() - held
    assert least < shown_elapsed(cli, "job") < time.monotonic() - began
    container.wait()
    assert least < shown_elapsed(cli, "job") < time.monotonic() - began
    [stored] = cli.json("runs")
    assert stored["elapsed_seconds"] == pytest.approx(shown_elapsed(cli, "job"), abs=1e-6)
    assert stored["ended"] == pytest.approx(max(time.time() + seconds, stored["started"]), abs=60)


def test_an_adopted_run_has_its_true_age(step, unstarted_collector, crun, cli):
    began = time.monotonic()
    container = crun.start("hold", id="job", hooks={}).wait_held()
    held = time.monotonic()
    step(DAY)
    unstarted_collector.start()
    cli.wait_run("job")
    least = time.monotonic() - held
    container.wait()
    assert least < shown_elapsed(cli, "job") < time.monotonic() - began + 0.01  # the kernel's tick


def test_a_step_ahead_ages_nothing(step, unstarted_collector, crun, cli):
    collector = unstarted_collector.start()
    crun.run("noop", id="job", annotations={"io.ociperf.image": "shop"})
    step(400 * DAY)
    for _ in range(2):
        assert names(cli, "--since", "10m") == [each["name"] for each in cli.ls(all=True)] == ["job"]
        collector.textfile()
        assert 'ociperf_image_runs_total{image="shop",uid="0"} 1' in collector.textfile_path.read_text()
        collector.stop()
        collector.start()


@pytest.mark.parametrize("boots", [False, True])
def test_a_step_back_keeps_the_order(step, unstarted_collector, crun, cli, boots):
    collector = unstarted_collector.start("--linger", "0")
    crun.run("noop", id="first", annotations={"io.ociperf.name": "job"})
    if boots:
        collector.stop()
        pretend_a_boot(collector)
    step(-DAY)
    if boots:
        collector.start("--linger", "0")
    crun.run("noop", id="second", annotations={"io.ociperf.name": "job"})
    wait_until(lambda: cli.ls(all=True) == [], "the linger's end")
    assert [each["id"] for each in cli.json("runs")] == ["first", "second"]
    assert cli.stat("job")["id"] == "second"


def test_the_time_that_a_machine_was_off_ages_its_runs(step, unstarted_collector, crun, cli):
    collector = unstarted_collector.start()
    crun.run("noop", id="done")
    crun.start("hold", id="cut-off").wait_held()
    collector.stop()
    crun.close()
    pretend_a_boot(collector)
    step(DAY)
    collector.start()
    assert names(cli, "--since", "23h") == ["cut-off"] and names(cli, "--since", "25h") == ["done", "cut-off"]
    assert "unknown seconds elapsed # the collector did not see it end" in " ".join(
        cli("stat", "cut-off").stdout.split())


def test_a_profile_has_its_true_duration(step, unstarted_collector, crun, cli):
    collector = unstarted_collector.start()
    began = time.monotonic()
    container = crun.start("hold", "burn", 50, annotations={"io.ociperf.profile": "cpu"}).wait_held()
    step(DAY)
    container.wait()
    [path] = wait_until(lambda: list(collector.state_dir.glob("profiles/*.profile")), "the stored profile")
    header = json.loads(path.read_bytes().split(b"\n")[0])
    assert 0.05 < header["until"] - header["from"] < time.monotonic() - began


def test_what_the_first_release_stored_keeps_its_elapsed_time(unstarted_collector, cli):
    write_history(unstarted_collector.state_dir, [made_run("old")])
    unstarted_collector.start()
    [old] = cli.json("runs")
    assert old["elapsed_seconds"] == 1 and shown_elapsed(cli, "old") == 1
    for member in "exit", "command":
        assert old[member] is None and "not measured" in old["unknown"][member]
