"""Where threads slept or waited for a CPU, weighted by the time."""

import os
import re
import signal
import time

import pytest

from harness.collector import WITHOUT_BTF
from harness.continuous import next_second
from harness.interpreters import host_files, share
from harness.machine import pinned
from harness.profiles import helpers, read_profile, sample_count
from harness.waiting import wait_until

OFF_CPU = {"io.ociperf.profile": "off-cpu"}
DOZES = ("doze_sixty", "doze_thirty", "doze_ten")
WAITING = "[waiting for a CPU]"


def check_dozes(container, profile):
    """The true times have any wait for a CPU in them, as the profile's do."""
    true = [int(each) / 1000 for each in re.findall(r"dozed (\d+) (\d+) (\d+)", container.stdout)[0]]
    found = [profile.milliseconds(name) for name in DOZES]
    shares = [100 * each / sum(found) for each in found]
    assert shares == pytest.approx([100 * each / sum(true) for each in true], abs=3)
    assert sum(found) == pytest.approx(sum(true), rel=0.1) and profile.of("dozes").weight("[cut stack]") == 0
    return "/".join(f"{each:.1f}" for each in shares) + f", {sum(found) / sum(true):.1%} of the true time"


def test_sleeps_have_their_shares(collector, crun, cli, record_property):
    container = crun.run("dozes", 1000, annotations={**OFF_CPU, "io.ociperf.frequency": "199"})
    profile = read_profile(cli, container.id, "--off-cpu")
    record_property("60/30/10 shares", check_dozes(container, profile))
    assert max(profile.stacks, key=lambda stack: profile.stacks[stack])[-1].endswith("nanosleep")
    assert "off the CPU" in cli("profile", container.id, "--off-cpu").stdout


@pytest.mark.slow
def test_sleeps_have_their_shares_beside_many_switches(collector, crun, cli, record_property):
    cpus = os.sched_getaffinity(0)
    container = crun.run("chatter", min(cpus), "chatter", max(cpus), "dozes", 15000, annotations=OFF_CPU)
    run, profile = cli.wait_run(container.id, "ended"), read_profile(cli, container.id, "--off-cpu")
    switches = run["events"]["context-switches"]["value"]
    samples = sample_count(cli, container.id, "--off-cpu")
    record_property("60/30/10 shares", check_dozes(container, profile))
    record_property("each second", f"{switches / run['elapsed_seconds']:.0f} switches, "
                                   f"{samples / run['elapsed_seconds']:.0f} samples")
    assert samples < switches / 20 and " 0 lost" in profile.messages

    # Those four are off the CPU whenever they are not on it.
    off = 4 * run["elapsed_seconds"] - run["cpu_seconds"]
    record_property("the switching pairs", f"{profile.of('chatter').total / 1e9 / off:.1%} of the true time")
    assert 0.75 * off < profile.of("chatter").total / 1e9 < 1.03 * off


def test_a_thread_that_is_blocked_throughout_has_its_stack(collector, crun, cli):
    container = crun.start("hold").wait_held()
    profile = read_profile(cli, container.id, "--off-cpu", "--duration", "400ms")
    [stack] = profile.stacks
    assert stack[:2] == ("hold", "_start") and "main" in stack and "read" in stack[-1]
    assert 400 <= profile.milliseconds() < 800


def test_a_sleep_counts_once_however_often_it_is_read(unstarted_collector, crun, cli):
    unstarted_collector.start("--continuous-slice", "1s")
    container = crun.start("noop", "hold", annotations=OFF_CPU).wait_held()
    began = time.monotonic()
    first = read_profile(cli, container.id, "--off-cpu").milliseconds("main")
    later = next_second()
    time.sleep(0.3)
    assert read_profile(cli, container.id, "--off-cpu", "--since", later).milliseconds("main") >= 300
    slept = 1000 * (time.monotonic() - began)
    whole = read_profile(cli, container.wait().id, "--off-cpu").milliseconds("main")
    assert first < whole and whole == pytest.approx(slept, abs=0.2 * slept + 100)


def test_waiting_for_a_cpu_is_not_sleep(collector, crun, cli):
    neighbour = crun.start(*pinned("hold", "spin", 100000)).wait_held().release()
    container = crun.run(*pinned("burn", 300), annotations={"io.ociperf.profile": "cpu, off-cpu"})
    neighbour.kill()
    waited = cli.wait_run(container.id, "ended")["cpu_wait_seconds"] * 1000
    profile = read_profile(cli, container.id, "--off-cpu").of("burn")
    assert waited > 150 and profile.milliseconds(WAITING) == pytest.approx(waited, rel=0.3)
    assert share(profile, r"burning.*\[waiting for a CPU\]") > 0.8
    assert read_profile(cli, container.id).weight(WAITING) == 0


def test_python_has_its_own_frames_on_a_lock_and_a_socket(collector, crun, cli, folder):
    script = """import socket, threading, time
def on_lock(): threading.Event().wait(0.3)
def on_socket():
    near, far = socket.socketpair()
    threading.Timer(0.3, far.send, [b"x"]).start()
    near.recv(1)
time.sleep(0.3); on_lock(); on_socket()"""
    container = crun.run("/usr/bin/python3", "-c", script, annotations=OFF_CPU, edit=host_files(folder))
    profile = read_profile(cli, container.id, "--off-cpu")
    for pattern in (r"on_lock \(.*futex", r"on_socket \(.*recv"):
        assert share(profile, pattern) * profile.milliseconds() == pytest.approx(320, abs=60)


def test_the_last_sleep_of_a_thread_that_ends_counts(collector, crun, cli, folder):
    script = """import threading, time
for _ in range(10):
    thread = threading.Thread(target=time.sleep, args=[0.03]); thread.start(); thread.join()"""
    container = crun.run("/usr/bin/python3", "-c", script, annotations=OFF_CPU, edit=host_files(folder))
    profile = read_profile(cli, container.id, "--off-cpu")
    assert 290 < share(profile, "nanosleep") * profile.milliseconds() < 500


def test_a_sleeper_has_its_stack_again_after_the_workers_death(collector, crun, cli):
    container = crun.start("hold", annotations=OFF_CPU).wait_held()
    before = read_profile(cli, container.id, "--off-cpu").milliseconds("main")
    [worker] = helpers(collector, "worker")
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: set(helpers(collector, "worker")) - {worker}, "another worker")
    time.sleep(0.2)
    assert read_profile(cli, container.id, "--off-cpu").milliseconds("main") > before + 200


def test_without_bpf_or_the_annotation_it_says_why(unstarted_collector, crun, cli):
    unstarted_collector.wrapper = WITHOUT_BTF
    unstarted_collector.start("--engine", "cgroup")
    container = crun.start("hold").wait_held()
    assert "takes BPF" in cli("profile", container.id, "--off-cpu", status=1).stderr
    assert "io.ociperf.profile=off-cpu" in cli("profile", container.wait().id, "--off-cpu", status=1).stderr


def test_podman_can_ask_for_both_kinds(collector, podman, cli):
    podman.run("sh", "-c", "burn 50; sleep 0.1", name="job",
               annotations={"io.ociperf.profile": "cpu;off-cpu"})
    assert "burning" in read_profile(cli, "job").names and read_profile(cli, "job", "--off-cpu").total > 0
