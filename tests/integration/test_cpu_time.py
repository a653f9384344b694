"""CPU time against the cgroup's cpu.stat, and the runtime's set-up apart from the program."""

import random

import pytest

from harness.cgroups import MOUNT
from harness.collector import WITHOUT_BTF
from harness.process import Process
from harness.tools import run
from harness.waiting import wait_until

COUNTING_ENGINES = ["cgroup", "shared"]


@pytest.fixture(params=COUNTING_ENGINES)
def either(request, unstarted_collector):
    return unstarted_collector.start("--engine", request.param)


@pytest.fixture
def neighbour():
    busy = Process(["busy"])
    yield
    busy.kill()


def settled_seconds(cgroup):
    """A parent's cpu.stat outlives the container's cgroup. A task's last microseconds may come late."""
    readings = []

    def repeats():
        readings.append(int((cgroup.directory / "cpu.stat").read_text().split()[1]) / 1e6)
        return readings[-2:] == [readings[-1]] * 2

    wait_until(repeats, "cpu.stat to stand still")
    return readings[-1]


def error_of_job(runtime, cgroup, cli, *command):
    """As a share of what is allowed, and in seconds."""
    before = settled_seconds(cgroup)
    result = cli.stat(runtime.run(*command).id)
    true = settled_seconds(cgroup) - before
    assert result["quality"] == [] and result["warnings"] == []
    error = result["cpu_seconds"] + result["setup_cpu_seconds"] - true
    return abs(error) / max(0.005 * true, 0.0005), error, true


def test_a_short_program_has_none_of_the_runtimes_work(either, engine, cli, record_property):
    result = cli.median_run(lambda: engine.run("spin", 10).name)
    faults, switches = (result["events"][name]["value"] for name in ("page-faults", "context-switches"))
    record_property("10 ms", f"{result['cpu_seconds'] * 1000:.2f} ms and {faults} faults, "
                             f"after {result['setup_cpu_seconds'] * 1000:.1f} ms of set-up")
    assert 0.010 <= result["cpu_seconds"] <= 0.013
    assert 10 <= faults <= 45 and switches >= 1
    assert result["setup_cpu_seconds"] > 0 and result["quality"] == []


def test_a_hook_in_the_container_is_set_up_too(either, runc, cli):
    def add_hook(config):
        config["hooks"]["startContainer"] = [{"path": "/bin/faults", "env": ["PATH=/bin"],
                                              "args": ["faults", "5000", "spin", "50"]}]

    result = cli.stat(runc.run("noop", edit=add_hook).id)
    assert result["setup_cpu_seconds"] > 0.05 and result["cpu_seconds"] < 0.01
    assert result["events"]["page-faults"]["value"] < 100


def test_the_set_up_of_a_used_cgroup_has_none_of_its_past(either, crun, cgroup, cli):
    cgroup.child("used").run("spin", 200)
    assert cli.stat(crun.run("noop", id="used").id)["setup_cpu_seconds"] < 0.1


def test_a_created_container_has_counted_nothing(either, runc, cli):
    container = runc.create("faults", 1000)
    result = cli.stat(container.id)
    assert (result["cpu_seconds"], result["events"]["page-faults"]["value"]) == (0, 0)
    runc.command("start", container.id)
    assert cli.wait_run(container.id, "ended")["events"]["page-faults"]["value"] in range(1000, 1050)


@pytest.mark.parametrize("command", [("sleeps", 3000), ("spin", 30), ("sh", "-c", "noop; faults 3000; noop")],
                         ids=lambda command: command[0])
def test_it_agrees_with_cpu_stat(either, runtime, cgroup, cli, neighbour, record_property, command):
    share, error, true = error_of_job(runtime, cgroup, cli, *command)
    record_property("error", f"{error * 1000:+.3f} ms of {true * 1000:.1f}")
    assert share <= 1


@pytest.mark.slow
@pytest.mark.unsanitized("the same as the quick test, only longer")
def test_300_jobs_agree_with_cpu_stat(either, crun, runc, cgroup, cli, neighbour, record_property):
    chance = random.Random(1)
    errors = []
    for _ in range(300):
        length = round(10 * 60 ** chance.random())
        command = chance.choice([("spin", length), ("sleeps", length * 10), ("faults", length * 500)])
        errors.append(error_of_job(chance.choice([crun, runc]), cgroup, cli, *command))
    share, error, true = max(errors)
    record_property("worst error", f"{error * 1000:+.3f} ms of {true * 1000:.1f}")
    assert share <= 1


def test_without_bpf_the_time_is_the_cgroups_and_the_rest_unknown(unstarted_collector, crun, cli):
    unstarted_collector.wrapper = WITHOUT_BTF
    collector = unstarted_collector.start("--engine", "cgroup")
    container = crun.start("hold", "sleeps", 3000, "hold").wait_held()
    before, true_before = cli.stat(container.id), settled_seconds(container.cgroup)
    container.release().wait_held()
    true = settled_seconds(container.cgroup) - true_before
    result = cli.stat(container.id)

    assert result["cpu_seconds"] - before["cpu_seconds"] == pytest.approx(true, abs=0.0005)
    assert result["setup_cpu_seconds"] is None and "BPF" in result["unknown"]["setup_cpu_seconds"]
    assert "CONFIG_DEBUG_INFO_BTF" in collector.log


def test_a_cgroup_deep_below_the_mount_of_a_subtree(unstarted_collector, cgroup, cli):
    top = cgroup
    for _ in range(20):
        top = top.child("d")
    job = top.child("job")
    inside = ["unshare", "--mount", "sh", "-c", f'mount --bind {top.directory} {MOUNT} && exec "$@"', "sh"]
    unstarted_collector.wrapper = inside
    unstarted_collector.start("--engine", "shared")
    run(*inside, *cli.command_line("add", "--socket", cli.socket, "--cgroup", MOUNT / "job", "--name", "job"))

    # Compared after the move, during which cpu.stat can take in a tick of the process's earlier time.
    process = job.start("hold", "faults", 20_000).wait_held()
    true_before, before = settled_seconds(job), cli.stat("job")["cpu_seconds"]
    process.wait()
    true = settled_seconds(job) - true_before
    assert cli.count("job") == pytest.approx(20_000, rel=0.01)
    assert cli.stat("job")["cpu_seconds"] - before == pytest.approx(true, rel=0.005, abs=0.0005)


def test_too_many_watched_cgroups_within_each_other_are_marked(collector, cgroup, cli):
    for level in range(17):
        cgroup = cgroup.child("d")
        cli("add", "--cgroup", cgroup.directory, "--name", f"level-{level}")
    cgroup.run("noop")
    assert [bool(run["quality"]) for run in cli.ls()] == [False] * 16 + [True]
