"""Waits, who is blamed for them, stalls and bytes, against the kernel's own figures."""

from pathlib import Path

import pytest

from harness.collector import WITHOUT_BTF
from harness.disk import mount_disk
from harness.machine import CPUS, pinned
from harness.mock_systemd import MockSystemd
from harness.process import Process
from harness.waiting import wait_until

needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


@pytest.fixture(params=["cgroup", "shared"])
def either(request, unstarted_collector):
    return unstarted_collector.start("--engine", request.param)


def schedstat_wait(container):
    threads = (container.cgroup.directory / "cgroup.threads").read_text().split()
    return sum(int(Path(f"/proc/{thread}/schedstat").read_text().split()[1]) for thread in threads) / 1e9


def blamed(run):
    return {share.get("name", share["kind"]): share["seconds"] for share in run["delayed_by"]}


@pytest.mark.parametrize("work", [("spin", 300), ("sleeps", 3000)], ids=lambda work: work[0])
@pytest.mark.parametrize("may_move", [False, True], ids=["pinned", "free"])
def test_the_wait_is_the_sum_of_schedstat(either, crun, cli, record_property, work, may_move):
    for _ in range(len(CPUS) + 1 if may_move else 1):
        crun.start(*(() if may_move else pinned()), "busy").wait_held()
    container = crun.start(*(() if may_move else pinned()), "hold", *work, "hold").wait_held()
    wait_until(lambda: "S" in Path(f"/proc/{container.pid}/stat").read_text().split()[2], "its sleep")
    before, true_before = cli.stat(container.id), schedstat_wait(container)
    container.release().wait_held()
    wait_until(lambda: "S" in Path(f"/proc/{container.pid}/stat").read_text().split()[2], "its sleep")
    true = schedstat_wait(container) - true_before
    counted = cli.stat(container.id)["cpu_wait_seconds"] - before["cpu_wait_seconds"]

    record_property("wait", f"{counted:.4f} s for {true:.4f}, {counted / true - 1:+.3%}")
    assert counted == pytest.approx(true, rel=0.02)


@needs_two_cpus
def test_neighbours_are_blamed_by_what_they_took_of_its_cpu(either, crun, cli, record_property):
    endless = ("spin", 600_000)
    # A session each, or the kernel's autogroups would give the three one share together.
    crun.start(*pinned("sh", "-c", "setsid spin 600000 & " * 3 + "wait"), id="three")
    crun.start(*pinned(*endless), id="one")
    crun.start(*pinned(*endless, cpu=1), id="elsewhere")
    for name in ("three", "one", "elsewhere"):
        wait_until(lambda: any(run["id"] == name and run["cpu_seconds"] > 0.05 for run in cli.ls()), name)
    victim = crun.start(*pinned("hold", "spin", 300, "hold"), id="victim").wait_held()

    before = {run["id"]: run for run in cli.ls()}
    victim.release().wait_held()
    after = {run["id"]: run for run in cli.ls()}
    shares = {name: seconds - blamed(before["victim"]).get(name, 0)
              for name, seconds in blamed(after["victim"]).items()}
    of_three = shares["three"] / (shares["three"] + shares["one"])

    record_property("three, one, elsewhere",
                    f"{of_three:.1%}, {1 - of_three:.1%}, {shares.get('elsewhere', 0)} s")
    assert of_three == pytest.approx(0.75, abs=0.05)
    assert shares.get("elsewhere", 0) < 0.01 * sum(shares.values())
    victim = after["victim"]
    assert sum(blamed(victim).values()) == pytest.approx(victim["cpu_wait_seconds"], rel=0.01)
    assert after["one"]["cpu_wait_caused_seconds"] >= shares["one"] and "self" in blamed(after["three"])
    assert 0.001 < after["victim"]["cpu_wait_median_seconds"] <= after["victim"]["cpu_wait_p99_seconds"] < 1


def test_a_process_of_the_host_is_blamed_as_the_host(either, crun, cli):
    # In the tests' own session it would share one autogroup's weight with all else that runs there.
    host = Process(["setsid", *pinned("hold", "spin", 600_000)]).wait_held().release()
    try:
        run = cli.stat(crun.run(*pinned("spin", 100)).id)
    finally:
        host.kill()
    assert run["delayed_by"][0]["kind"] == "host" and run["delayed_by"][0]["seconds"] > 0.05


def test_a_user_never_learns_the_name_of_a_hidden_neighbour(unstarted_collector, crun, cli, alice):
    collector = unstarted_collector.start("--linger", "0")
    crun.start(*pinned("busy"), id="secret").wait_held()
    _, process = alice.running("hers", *pinned("hold", "spin", 100, "hold"))
    process.release().wait_held()

    def check(view):
        whole, hers = view(cli), view(alice)
        assert blamed(whole)["secret"] > 0.01 and "secret" not in str(hers)
        assert blamed(hers)["other"] >= blamed(whole)["secret"] - 1e-6

    check(lambda who: who.stat("hers"))
    check(lambda who: next(run for run in who.ls() if run["id"] == "hers"))
    process.wait()
    collector.wait_textfile(lambda textfile: not textfile.select("ociperf_cpu_seconds_total", name="hers"))
    check(lambda who: who.stat("hers"))
    check(lambda who: who.json("runs")[0])


def test_user_and_system_time_are_split_as_in_cpu_stat(either, crun, cli):
    container = crun.start("burn", 300, "faults", 100_000, "hold").wait_held()
    true = dict(line.split() for line in (container.cgroup.directory / "cpu.stat").read_text().splitlines())
    run = cli.stat(container.id)
    assert run["user_seconds"] + run["system_seconds"] == pytest.approx(run["cpu_seconds"], abs=1e-6)
    assert run["user_seconds"] == pytest.approx(int(true["user_usec"]) / 1e6, abs=0.03)
    assert run["system_seconds"] == pytest.approx(int(true["system_usec"]) / 1e6, abs=0.03)


def test_a_short_jobs_bytes_and_its_stall_on_them(either, crun, cli, folder, record_property):
    disk = mount_disk(folder / "disk", "32M")

    def dd(*arguments):
        mount = {"destination": "/tmp", "source": str(disk), "options": ["bind"]}
        return cli.stat(crun.run("dd", "bs=4k", "count=256", *arguments,
                                 edit=lambda config: config["mounts"].append(mount)).id)

    wrote = dd("if=/dev/zero", "of=/tmp/file", "conv=fsync")
    read = dd("if=/tmp/file", "of=/dev/null", "iflag=direct")
    asleep = read["elapsed_seconds"] - read["cpu_seconds"] - read["cpu_wait_seconds"]
    record_property("stalled", f"{read['io_wait_seconds'] * 1000:.1f} ms of {asleep * 1000:.1f} asleep")
    assert wrote["written_bytes"] == pytest.approx(2**20, rel=0.05)
    assert (read["read_bytes"], read["written_bytes"]) == (2**20, pytest.approx(0, abs=8192))
    assert 0 < read["io_wait_seconds"] <= asleep
    assert cli.stat(crun.run("sleeps", 100).id)["io_wait_seconds"] == 0


@pytest.mark.parametrize("has_store", [False, True], ids=["state-file", "descriptor-store"])
def test_waits_and_blame_survive_a_restart(unstarted_collector, folder, crun, cli, has_store):
    systemd = MockSystemd(folder)
    collector = unstarted_collector
    collector.wrapper = systemd.wrapper if has_store else ()
    try:
        collector.start()
        crun.start(*pinned("busy"), id="neighbour").wait_held()
        container = crun.start(*pinned("spin", 100, "hold", "spin", 100, "hold")).wait_held()
        before = cli.stat(container.id)
        collector.stop()
        collector.start()
        kept = cli.stat(container.id)
        container.release().wait_held()
        after = cli.stat(container.id)
        collector.stop()
    finally:
        systemd.close()
    for key in ("cpu_wait_seconds", "user_seconds"):
        assert kept[key] == pytest.approx(before[key], rel=0.1) and after[key] > 1.2 * before[key]
    assert blamed(after)["neighbour"] > blamed(kept)["neighbour"] >= blamed(before)["neighbour"] > 0


def test_a_window_has_only_its_own_time(collector, crun):
    crun.start(*pinned("busy"), id="neighbour").wait_held()
    container = crun.start(*pinned("spin", 100, "hold")).wait_held()
    idle, busy = (collector.request("window", container=id, duration=0.2)[0]["run"]
                  for id in (container.id, "neighbour"))
    assert idle["cpu_seconds"] < 0.005 and idle["cpu_wait_seconds"] < 0.05
    assert 0 < busy["cpu_seconds"] <= busy["elapsed_seconds"] + 0.005 and busy["elapsed_seconds"] >= 0.2


def test_without_bpf_the_files_give_what_they_can(unstarted_collector, crun, cli):
    unstarted_collector.wrapper = WITHOUT_BTF
    collector = unstarted_collector.start("--engine", "cgroup", interval="1h")
    container = crun.start("burn", 100, "hold", "burn", 50).wait_held()
    run = cli.stat(container.id)
    assert run["user_seconds"] == pytest.approx(0.1, abs=0.03)
    assert run["cpu_wait_seconds"] is run["delayed_by"] is None
    assert "BPF" in run["unknown"]["cpu_wait_seconds"]

    with collector.paused():
        directory = container.cgroup.directory
        container.release()
        wait_until(lambda: not directory.exists(), "the removal of its cgroup")
    assert any("lower bounds" in warning for warning in cli.wait_run(container.id, "ended")["warnings"])
