"""Counts against workloads whose true numbers are known, and against perf."""

import statistics

import pytest

from harness.machine import CPUS
from harness.tools import require

pytestmark = pytest.mark.usefixtures("collector")


@pytest.fixture
def neighbour(collector, crun, cli):
    busy = crun.start("busy", id="neighbour").wait_held()
    yield
    assert cli.count("neighbour") > 10_000, "the neighbour was not busy"
    busy.wait()


def overhead(engine, cli, event):
    """What the C library's start and the exit take."""
    return statistics.median(cli.count(engine.run("noop").name, event) for _ in range(3))


def error(measured, expected):
    return f"{measured:g} for {expected:g}, {measured / expected - 1:+.3%}"


def test_page_faults(engine, cli, neighbour, record_property):
    result = cli.stat(engine.run("faults", 100_000).name)
    faults = result["events"]["page-faults"]
    counted = faults["value"] - overhead(engine, cli, "page-faults")

    record_property("page-faults", error(counted, 100_000))
    assert counted == pytest.approx(100_000, rel=0.01)
    assert (faults["raw"], faults["running_ratio"]) == (faults["value"], 1)
    assert (result["state"], result["quality"], result["warnings"]) == ("ended", [], [])


def test_sleeps(engine, cli, neighbour, record_property):
    container = engine.run("sleeps", 30_000)
    expected = 30_000 + int(container.stdout.removeprefix("preempted "))
    counted = cli.count(container.name, "context-switches") - overhead(engine, cli, "context-switches")

    record_property("context-switches", error(counted, expected))
    assert counted == pytest.approx(expected, rel=0.01)


def test_cpu_time(engine, cli, neighbour, record_property):
    counted = cli.median_run(lambda: engine.run("spin", 1000).name)["cpu_seconds"]
    record_property("CPU seconds", error(counted, 1))
    assert 1 <= counted <= 1.005


def test_an_added_cgroup_agrees_with_perf(cli, cgroup, neighbour, record_property):
    service = cgroup.child("service")
    workload = service.start("hold", "faults", 100_000, "sleeps", 5000, "spin", 100).wait_held()
    cli("add", "--cgroup", service.directory, "--name", "service")

    # The workload stands still until both count, and has ended before either stops.
    events = ["page-faults", "context-switches"]
    perf = cgroup.child("perf").start(require("perf"), "stat", "-a", "-x,", "-e", ",".join(events),
                                      "-G", ",".join([service.path] * len(events)), "hold").wait_held()
    workload.wait()
    rows = [line.split(",") for line in perf.wait().stderr.splitlines()]
    theirs = {row[2]: float(row[0]) for row in rows if len(row) > 2}
    ours = {event: cli.count("service", event) for event in events}

    for event in events:
        record_property(event, error(ours[event], theirs[event]))
    assert ours == pytest.approx(theirs, rel=0.01)


def test_stat_reads_now(collector, runtime, cli):
    collector.stop()
    collector.start(interval="1000s")
    container = runtime.start("hold", "faults", 50_000, "hold").wait_held()
    before = cli.count(container.id)
    container.release().wait_held()
    assert cli.count(container.id) - before == pytest.approx(50_000, rel=0.01)


def test_an_idle_container_does_not_count(runtime, cli, neighbour):
    container = runtime.start("hold").wait_held()
    before = cli.count(container.id)
    runtime.run("faults", 50_000)
    assert cli.count(container.id) - before < 10


def test_a_process_from_exec_is_counted(runtime, cli):
    container = runtime.start("hold").wait_held()
    before = cli.count(container.id)
    runtime.command("exec", container.id, "faults", 200_000)
    assert cli.count(container.id) - before == pytest.approx(200_000, rel=0.02)


def test_work_on_each_cpu_is_summed(cli, cgroup):
    service = cgroup.child("service")
    cli("add", "--cgroup", service.directory, "--name", "service")
    for cpu in CPUS:
        service.run("taskset", "--cpu-list", cpu, "faults", 50_000)
    assert cli.count("service") == pytest.approx(50_000 * len(CPUS), rel=0.01)
