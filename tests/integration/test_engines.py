"""The shared engine beside the cgroup engine, which is the reference: both watch the same cgroups."""

import time
from pathlib import Path

import pytest

from harness.collector import Collector
from harness.process import Process
from harness.waiting import wait_until

WORK = ("faults", 50_000, "sleeps", 2000, "spin", 1500)


class Pair:
    def __init__(self, reference, shared, record_property):
        self.reference, self.shared, self._record = reference, shared, record_property

    def add(self, name, cgroup):
        for collector in (self.reference, self.shared):
            collector.cli("add", "--cgroup", cgroup.directory, "--name", name)

    def assert_agree(self, name, *keys):
        expected, counted = (figures(each, name) for each in (self.reference, self.shared))
        for key in keys:
            self._record(f"{name} {key}", f"{counted[key] / expected[key] - 1:+.3%}")
            assert counted[key] == pytest.approx(expected[key], rel=0.01), key
        return counted


def figures(collector, name):
    run = collector.cli.stat(name)
    return {"cpu": run["cpu_seconds"], **{event: count["value"] for event, count in run["events"].items()}}


@pytest.fixture
def pair(unstarted_collector, folder, record_property):
    """No interval reads, so that only the engine itself can keep the numbers apart."""
    other = Collector(folder / "shared", folder / "shared.sock", unstarted_collector.runtime_roots)
    try:
        yield Pair(unstarted_collector.start("--engine", "cgroup", interval="1h"),
                   other.start("--engine", "shared", interval="1h"), record_property)
    finally:
        other.stop()


def engine_of(collector):
    return collector.textfile().one("ociperf_engine_info").labels["engine"]


def descend(cgroup, levels):
    for _ in range(levels):
        cgroup = cgroup.child("d")
    return cgroup


def test_nested_cgroups_agree(pair, cgroup):
    outer = cgroup.child("outer")
    inner = outer.child("between").child("inner")
    pair.add("outer", outer)
    pair.add("inner", inner)
    for process in [descend(inner, 40).start(*WORK), outer.child("beside").start(*WORK),
                    cgroup.child("stranger").start("faults", 50_000)]:
        process.wait()

    for name, workloads in (("inner", 1), ("outer", 2)):
        counted = pair.assert_agree(name, "cpu", "page-faults", "context-switches")
        assert counted["page-faults"] == pytest.approx(workloads * 50_000, rel=0.01)


def test_no_turn_on_a_cpu_is_missed(unstarted_collector, cgroup, cli):
    unstarted_collector.start("--engine", "shared", interval="1h")
    jobs = cgroup.child("jobs")
    cli("add", "--cgroup", jobs.directory, "--name", "jobs")
    for _ in range(20):
        before = cli.count("jobs")
        jobs.run("faults", 20_000)
        assert 20_000 <= cli.count("jobs") - before <= 20_200


def test_a_task_that_never_yields_is_counted_while_it_runs(pair, cgroup):
    spinning = cgroup.child("spinning")
    pair.add("spinning", spinning)
    process = spinning.start("spin", 600_000)
    try:
        wait_until(lambda: figures(pair.reference, "spinning")["cpu"] > 0.3, "some CPU time")
        for _ in range(5):
            before, counted, after = (figures(each, "spinning")["cpu"]
                                      for each in (pair.reference, pair.shared, pair.reference))
            assert 0.99 * before <= counted <= 1.01 * after
    finally:
        process.kill()
    pair.assert_agree("spinning", "cpu")


def test_a_task_that_is_moved_is_charged_to_each_cgroup_in_turn(pair, cgroup):
    stops = {name: cgroup.child(name) for name in ("first", "second")}
    for name, stop in stops.items():
        pair.add(name, stop)
    process = Process(["faults", 10**12])
    try:
        for stop in [*stops.values(), cgroup.child("unwatched")] * 2:
            (stop.directory / "cgroup.procs").write_text(str(process.popen.pid))
            time.sleep(0.6)  # how long does not matter: both engines see the same
    finally:
        process.kill()
    for name in stops:
        pair.assert_agree(name, "cpu", "page-faults")


def test_other_events_and_deep_cgroups_get_counters_of_their_own(unstarted_collector, crun, cgroup, cli):
    collector = unstarted_collector.start("--engine", "shared")
    deep = descend(cgroup, 130)
    cli("add", "--cgroup", deep.directory, "--name", "deep")
    deep.run("faults", 50_000)
    container = crun.run("faults", 50_000, annotations={"io.ociperf.events": "page-faults,minor-faults"})

    counted = [cli.count("deep"), cli.count(container.id), cli.count(container.id, "minor-faults")]
    assert counted == pytest.approx([50_000] * 3, rel=0.01)
    assert engine_of(collector) == "shared"


@pytest.mark.skipif(not Path("/sys/bus/event_source/devices/msr").exists(), reason="needs x86's msr PMU")
def test_a_default_event_whose_modifier_is_refused_costs_itself_alone(unstarted_collector, crun, cli):
    unstarted_collector.start("--engine", "shared", "--events", "msr/tsc/u,page-faults")
    events = cli.stat(crun.run("faults", 20_000).id)["events"]
    assert "leave out :u" in events["msr/tsc/u"]["error"]
    assert events["page-faults"]["value"] == pytest.approx(20_000, rel=0.01)


def test_perf_descriptors_do_not_grow_with_containers(unstarted_collector, cgroup, cli):
    collector = unstarted_collector.start("--engine", "shared")
    before = sum("perf_event" in each for each in collector.descriptors())
    for number in range(20):
        cli("add", "--cgroup", cgroup.child(str(number)).directory, "--name", number)
    assert sum("perf_event" in each for each in collector.descriptors()) == before


def test_ended_runs_make_room_in_a_small_map(unstarted_collector, crun, cli):
    unstarted_collector.start("--engine", "shared", "--max-containers", 1, interval="1h")
    for _ in range(5):
        assert cli.count(crun.run("faults", 20_000).id) == pytest.approx(20_000, rel=0.01)


@pytest.mark.parametrize("containers, engine", [(1, "cgroup"), (100_000, "shared")])
def test_auto_chooses_by_the_descriptors_that_the_limit_would_take(unstarted_collector, containers, engine):
    unstarted_collector.wrapper = ["prlimit", "--nofile=4096"]
    collector = unstarted_collector.start("--engine", "auto", "--max-containers", containers)
    assert engine_of(collector) == engine and f"the {engine} engine" in collector.log


@pytest.mark.parametrize("wrapper, cause", [
    (["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"],
     "CONFIG_DEBUG_INFO_BTF"),
    (["setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-bpf,-sys_admin"], "CAP_BPF"),
], ids=["no-btf", "no-capability"])
def test_where_it_cannot_run_shared_is_an_error_and_auto_falls_back(unstarted_collector, wrapper, cause):
    unstarted_collector.wrapper = wrapper
    failed = Process(unstarted_collector.command_line("--engine", "shared"))
    assert failed.popen.wait(60) == 1 and cause in failed.stderr

    if cause != "CAP_BPF":  # without CAP_SYS_ADMIN, Debian's kernels let it count nothing at all
        collector = unstarted_collector.start("--engine", "auto", "--max-containers", 100_000)
        assert engine_of(collector) == "cgroup" and cause in collector.log
