"""Under a low limit of descriptors all containers start, and each is either exact or refused with the fix."""

import os
from pathlib import Path

import pytest

from harness.paths import CLI
from harness.process import Process
from harness.profiles import PROFILED
from harness.tools import require

EVENTS = ("context-switches", "cpu-migrations", "page-faults")
FAULTS = 10_000
RESERVE = 40
RESERVE_FIXED = 24
# The other two are the cgroup's folder, and what tells of its end.
EACH_CONTAINER = len(EVENTS) * (os.cpu_count() or 1) + 2
CPU_SENTINELS = 2 * (os.cpu_count() or 1)
BPF_PROGRAM = 18 + 4  # for accounts, and for languages


def start_with_room_for(containers, collector, engine="cgroup"):
    budget = containers * EACH_CONTAINER + EACH_CONTAINER // 2 + len(EVENTS) + CPU_SENTINELS + BPF_PROGRAM
    limit = budget + max(RESERVE, budget // 7)
    collector.wrapper = [require("prlimit"), f"--nofile={RESERVE}:{limit}"]
    collector.start("--engine", engine, "--events", ",".join(EVENTS))
    return limit


def start_held(runtime, **options):
    return runtime.start("hold", "faults", FAULTS, "hold", **options).wait_held()


def error_of_count(cli, container):
    before = cli.count(container.id)
    container.release().wait_held()
    return abs((cli.count(container.id) - before) / FAULTS - 1)


def test_the_soft_limit_is_raised_and_the_use_is_exported(unstarted_collector, crun):
    collector = unstarted_collector
    limit = start_with_room_for(4, collector)
    limits = Path(f"/proc/{collector.pid}/limits").read_text().split("Max open files")[1]
    assert limits.split()[:2] == [str(limit)] * 2

    idle = collector.idle_descriptors()
    start_held(crun)
    assert collector.textfile().value("ociperf_descriptors") == collector.idle_descriptors() - idle > 0
    assert collector.textfile().value("ociperf_descriptor_budget") <= limit - RESERVE


def test_those_that_fit_are_exact_and_the_others_refused(unstarted_collector, runtime, cli, record_property):
    start_with_room_for(4, unstarted_collector)
    containers = [start_held(runtime) for _ in range(7)]

    runs = {run["id"]: run for run in cli.ls(all=True)}
    assert [runs[container.id]["state"] for container in containers] == ["running"] * 4 + ["refused"] * 3
    assert all("LimitNOFILE" in runs[container.id]["error"] for container in containers[4:])
    assert "LimitNOFILE" in cli("ls", "--all").stdout
    worst = max(error_of_count(cli, container) for container in containers[:4])
    record_property(f"largest error under a low limit, {runtime.name}", f"{worst:.2%}")
    assert worst < 0.01

    for container in (containers[0], *containers[4:]):
        container.wait()
    assert error_of_count(cli, start_held(runtime)) < 0.01


def test_profiles_leave_room_for_counting(unstarted_collector, crun, cli):
    collector = unstarted_collector
    start_with_room_for(12, collector)
    for _ in range(12):
        last = start_held(crun, annotations=PROFILED)
        if warnings := cli.stat(last.id)["warnings"]:
            break
    assert "LimitNOFILE" in warnings[0]

    for container in (last, start_held(crun), start_held(crun)):
        assert error_of_count(cli, container) < 0.01
    textfile = collector.textfile()
    assert textfile.value("ociperf_descriptors") <= textfile.value("ociperf_descriptor_budget")


@pytest.mark.parametrize("profiles", [False, True], ids=["samples", "profile"])
def test_readers_leave_the_socket_to_hooks(unstarted_collector, crun, cli, profiles):
    collector = unstarted_collector
    limit = start_with_room_for(24, collector)
    # More than the half of the connections that readers may have, however many CPUs the limit is for.
    count = max(16, (limit // 8 - RESERVE_FIXED) // 4 + 1)
    watched = start_held(crun)
    arguments = ["profile", watched.id, "--duration", "1h"] if profiles else ["samples", watched.id]
    readers = [Process([CLI, *arguments, "--socket", collector.socket]) for _ in range(count)]

    def refused():
        return [reader for reader in readers if reader.popen.poll() is not None]

    try:
        collector.wait_textfile(lambda file: file.value("ociperf_sample_readers") + len(refused()) == count)
        assert error_of_count(cli, start_held(crun)) < 0.01
        assert 0 < len(refused()) < count
        assert all("raise" in reader.stderr or "try again" in reader.stderr for reader in refused())
    finally:
        for reader in readers:
            reader.kill()


def test_a_cgroup_too_deep_for_the_shared_engine_is_refused_past_the_budget(unstarted_collector, cgroup, cli):
    collector = unstarted_collector
    start_with_room_for(3, collector, "shared")
    for _ in range(130):
        cgroup = cgroup.child("d")

    results = [cli("add", "--cgroup", cgroup.child(name).directory, "--name", name, status=None)
               for name in "abcdefgh"]
    assert results[0].returncode == 0 and f"needs {EACH_CONTAINER} descriptors" in results[-1].stderr
    textfile = collector.textfile()
    assert textfile.value("ociperf_descriptors") <= textfile.value("ociperf_descriptor_budget")
