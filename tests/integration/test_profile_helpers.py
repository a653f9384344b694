"""The worker and the openers die or hang: no count is lost, no start waits, the next profile has names."""

import contextlib
import os
import signal
import time

import pytest

from harness import bundle, fuse
from harness.profiles import PROFILED, helpers, hung, is_alive, read_profile, volume
from harness.tools import run
from harness.waiting import wait_until

FAST = {**PROFILED, "io.ociperf.frequency": "997"}


def only_helper(collector, name):
    [pid] = wait_until(lambda: helpers(collector, name), f"the {name}")
    return pid


def assert_starts_whole_and_is_counted(crun, cli, socket_path):
    """With the hook's own deadline, past which the run would be marked. Gives its id."""
    container = crun.start("hold", "faults", 20_000, "hold", "burn", 50, annotations=PROFILED,
                           hooks=bundle.hooks(socket_path, timeout=None)).wait_held()
    before = cli.count(container.id)
    container.release().wait_held()
    assert cli.count(container.id) - before == pytest.approx(20_000, rel=0.01)
    assert "late-start" not in cli.stat(container.wait().id)["quality"]
    return container.id


def test_helpers_start_when_needed(collector, crun):
    crun.run("burn", 10)
    assert helpers(collector, "worker") == helpers(collector, "opener") == []

    crun.start("burn", 0, annotations=FAST).wait_held()
    assert only_helper(collector, "worker") != only_helper(collector, "opener")


@pytest.mark.parametrize("hangs", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_dead_or_hung_worker_is_replaced(collector, crun, cli, socket_path, hangs):
    running = crun.start("burn", 50, "hold", "faults", 20_000, "hold", "shares", 200, annotations=FAST)
    running.wait_held()
    assert "burning" in read_profile(cli, running.id).names
    before = cli.count(running.id)

    worker = only_helper(collector, "worker")
    if not hangs:
        os.kill(worker, signal.SIGKILL)
    with hung(worker) if hangs else contextlib.nullcontext():
        running.release().wait_held()
        id = assert_starts_whole_and_is_counted(crun, cli, socket_path)
        read_profile(cli, id)
        wait_until(lambda: not is_alive(worker), "the worker's end")

    assert cli.count(running.id) - before == pytest.approx(20_000, rel=0.01)
    assert read_profile(cli, crun.run("burn", 50, annotations=PROFILED).id).milliseconds("burning") > 40
    profile = read_profile(cli, running.wait().id)
    assert profile.milliseconds("burning") > 40 and profile.milliseconds("all_three") > 150
    assert "worker" in collector.log


def test_samples_that_die_with_the_worker_count_as_lost(collector, crun, cli):
    container = crun.start("burn", 20, "hold", "shares", 500, "hold", annotations=FAST).wait_held()
    read_profile(cli, container.id)
    with hung(only_helper(collector, "worker")):
        container.release().wait_held()

    messages = read_profile(cli, container.wait().id).messages
    assert "samples are lost" in messages and "ring-size" not in messages
    assert "lost-samples" in cli.stat(container.id)["quality"]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_stopped_worker_goes_on_and_loses_nothing(collector, crun, cli, restarts):
    read_profile(cli, crun.run("burn", 10, annotations=PROFILED).id)
    os.kill(only_helper(collector, "worker"), signal.SIGSTOP)
    id = crun.run("burn", 200, annotations=PROFILED).id
    if restarts:
        collector.stop()
        collector.start()
    profile = read_profile(cli, id)
    assert profile.milliseconds("burning") > 180 and " 0 lost" in profile.messages


def test_a_stop_with_a_hung_worker_marks_the_run(collector, crun, cli):
    read_profile(cli, crun.run("burn", 10, annotations=PROFILED).id)
    with hung(only_helper(collector, "worker")):
        id = crun.run("burn", 50, annotations=PROFILED).id
        collector.stop()
    collector.start()
    assert "worker failed" in read_profile(cli, id).messages
    assert "lost-samples" in cli.stat(id)["quality"]


@pytest.mark.slow
def test_what_an_idle_container_did_earlier_outlasts_the_worker(collector, crun, cli):
    container = crun.start("burn", 200, "hold", annotations=FAST).wait_held()
    time.sleep(8)  # the stacks are kept every 5 s
    os.kill(only_helper(collector, "worker"), signal.SIGKILL)
    assert read_profile(cli, container.wait().id).milliseconds("burning") > 150


@pytest.mark.parametrize("number", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)])
def test_a_dead_or_hung_opener_is_replaced(collector, crun, cli, number):
    container = crun.start("burn", 20, "hold", "spin", 100, "hold", "shares", 100, annotations=FAST)
    read_profile(cli, container.wait_held().id)
    opener = only_helper(collector, "opener")
    os.kill(opener, number)
    container.release().wait_held()
    assert read_profile(cli, container.id).milliseconds() > 100
    wait_until(lambda: not is_alive(opener), "the opener's end")
    assert "sixty" in read_profile(cli, container.wait().id).names


def test_a_program_on_fuse_has_names(collector, crun, cli, burners, folder):
    burners.install("alpha", folder / "files/program")
    with fuse.mounted(folder / "files", folder / "fuse", hangs=False):
        id = crun.run("/etc/program", 200, annotations=PROFILED, edit=volume(folder / "fuse", "/etc")).id
        assert read_profile(cli, id).milliseconds("alpha") > 150


@pytest.mark.slow
def test_a_hung_file_system_costs_its_containers_names_alone(collector, crun, cli, burners, folder,
                                                             socket_path):
    burners.install("alpha", folder / "files/program")
    with fuse.mounted(folder / "files", folder / "fuse", hangs=True) as server:
        stuck = crun.start("/etc/program", 200, "burn", 100, "hold", annotations=FAST,
                           edit=volume(folder / "fuse", "/etc"))
        wait_until(lambda: server.stdout, "an opener to hang")
        id = assert_starts_whole_and_is_counted(crun, cli, socket_path)
        assert read_profile(cli, id).milliseconds("burning") > 40

        profile = read_profile(cli, stuck.wait_held().wait().id)
        assert profile.of("program").milliseconds() > 150 and "alpha" not in profile.names
        assert "warning" in profile.messages
        assert cli.stat(stuck.id)["cpu_seconds"] > 0.29
        assert set(server.stdout.split()) == {"ociperf-opener"}

        assert read_profile(cli, crun.run("shares", 50, annotations=PROFILED).id).milliseconds("sixty") > 20
        wait_until(lambda: not helpers(collector, "opener"), "the openers to end")
        collector.stop()


@pytest.mark.slow
def test_a_hung_layer_of_an_overlay_costs_no_other_profile(collector, crun, cli, burners, folder):
    """As with images that are pulled lazily."""
    burners.install("alpha", folder / "files/program")
    for name in "empty", "overlay":
        (folder / name).mkdir()
    with fuse.mounted(folder / "files", folder / "fuse", hangs=True, in_reads_only=True) as server:
        run("mount", "-t", "overlay", "-o", f"lowerdir={folder}/fuse:{folder}/empty", "none",
            folder / "overlay")
        crun.start("/etc/program", 200, "hold", annotations=FAST, edit=volume(folder / "overlay", "/etc"))
        wait_until(lambda: server.stdout, "a helper to hang")
        profile = read_profile(cli, crun.run("burn", 100, annotations=PROFILED).id)
        assert profile.milliseconds("burning") > 90
        assert set(server.stdout.split()) == {"ociperf-opener"}
