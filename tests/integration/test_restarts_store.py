"""Counters wait in the descriptor store, here a mock's."""

import os
import socket
import time

import pytest

from harness.mock_systemd import MockSystemd
from harness.process import Process
from harness.tools import require
from harness.waiting import wait_until

IMAGE = {"io.ociperf.image": "shop"}
FAULTS = 20_000
SO_PEEK_OFF = 42


@pytest.fixture
def systemd(folder, unstarted_collector):
    mock = MockSystemd(folder)
    unstarted_collector.wrapper = mock.wrapper
    yield mock
    try:
        unstarted_collector.stop()
    finally:
        mock.close()


@pytest.mark.parametrize("end, interval", [("stop", "50ms"), ("kill", "50ms"), ("kill", "1h")])
def test_no_count_is_lost(systemd, unstarted_collector, crun, cli, end, interval):
    collector = unstarted_collector.start(interval=interval)
    wait_until(collector.textfile_path.exists, "the first textfile")
    container = crun.start("hold", *["faults", FAULTS, "hold"] * 2, annotations=IMAGE).wait_held()
    before = cli.stat(container.id)
    for _ in range(2):
        getattr(collector, end)()
        container.release().wait_held()
        collector.start(interval=interval)

    run = cli.stat(container.id)
    assert (run["state"], run["quality"], run["started"]) == ("running", [], before["started"])
    added = run["events"]["page-faults"]["value"] - before["events"]["page-faults"]["value"]
    assert added == pytest.approx(2 * FAULTS, rel=0.01)
    assert run["cpu_seconds"] > before["cpu_seconds"]
    collector.stop()
    textfile = collector.start().textfile()
    assert {**cli.stat(container.id), "elapsed_seconds": run["elapsed_seconds"]} == run
    assert textfile.value("ociperf_image_runs_total", image="shop") == 1
    assert textfile.value("ociperf_registrations_total", result="counted") == 1
    container.wait()
    wait_until(lambda: not systemd.names(), "an empty store")


@pytest.mark.parametrize("ends", ["before the crash", "during the outage"])
def test_an_unsaved_run_is_whole_and_counted_once(systemd, unstarted_collector, crun, cli, ends):
    collector = unstarted_collector.start(interval="1h")
    wait_until(collector.textfile_path.exists, "the first textfile")
    container = crun.start("hold", "faults", FAULTS, annotations=IMAGE).wait_held()
    before = cli.count(container.id)
    if ends == "before the crash":
        container.wait()
    collector.kill()
    container.wait()

    for _ in range(2):
        textfile = collector.start().textfile()
        run = cli.stat(container.id)
        assert (run["state"], run["quality"]) == ("ended", [])
        assert cli.count(container.id) - before == pytest.approx(FAULTS, rel=0.01)
        assert textfile.value("ociperf_image_runs_total", image="shop") == 1
        wait_until(lambda: not systemd.names(), "an empty store")
        collector.kill()


@pytest.mark.parametrize("engine, marks", [("cgroup", ["shared-cgroup"]), ("shared", [])])
def test_after_a_crash_a_cgroup_is_its_latest_runs(systemd, unstarted_collector, cli, cgroup, engine, marks):
    collector = unstarted_collector.start("--engine", engine)
    cli("add", "--cgroup", cgroup.directory, "--name", "first")
    collector.stop()
    collector.textfile_path.unlink()
    collector.start("--engine", engine, interval="1h")
    wait_until(collector.textfile_path.exists, "the first textfile")
    cli("remove", "first")
    cli("add", "--cgroup", cgroup.directory, "--name", "second")
    wait_until(lambda: len(set(systemd.names())) == 2, "both runs' descriptors")
    cgroup.run("faults", FAULTS)
    collector.kill()

    collector.start("--engine", engine)
    assert [(run["name"], run["state"], run["quality"]) for run in cli.ls(all=True)] == [
        ("first", "ended", marks), ("second", "running", [])]
    assert cli.count("second") == pytest.approx(FAULTS, rel=0.02)
    assert marks or cli.count("first") == 0


def test_a_closed_account_does_not_go_on_after_a_crash(systemd, unstarted_collector, cli, cgroup):
    collector = unstarted_collector.start("--engine", "shared", interval="1h")
    wait_until(collector.textfile_path.exists, "the first textfile")
    cli("add", "--cgroup", cgroup.directory, "--name", "removed")
    cgroup.run("faults", FAULTS)
    final = cli.json("remove", "removed")
    cgroup.run("faults", FAULTS)
    collector.kill()

    collector.start("--engine", "shared")
    times = {key: pytest.approx(final[key], abs=0.05) for key in ("ended", "elapsed_seconds")}
    assert cli.stat("removed") == {**final, **times}


def test_an_event_that_is_no_longer_allowed_goes_on_counting(systemd, unstarted_collector, crun, cli):
    collector = unstarted_collector.start("--engine", "shared")
    annotations = {"io.ociperf.events": "page-faults,context-switches,minor-faults"}
    container = crun.start("hold", "faults", FAULTS, "sleeps", 100, "hold", annotations=annotations)
    container.wait_held()
    collector.stop()
    collector.start("--engine", "shared", "--allowed-events", "minor-faults")
    container.release().wait_held()
    assert cli.stat(container.id)["quality"] == []
    assert cli.count(container.id) > FAULTS and cli.count(container.id, "context-switches") >= 100


@pytest.mark.parametrize("before, after", [
    (("--engine", "cgroup"), ("--engine", "cgroup", "--max-containers", 3000)),
    (("--engine", "shared"), ("--engine", "shared", "--max-containers", 3000)),
    (("--engine", "cgroup"), ("--engine", "shared")),
], ids=["larger", "larger-shared", "other-engine"])
def test_a_new_bpf_program_takes_over_the_accounts(systemd, unstarted_collector, crun, cli, before, after):
    collector = unstarted_collector.start(*before)
    container = crun.start("hold", *["faults", FAULTS, "hold"] * 2).wait_held()
    first = cli.stat(container.id)
    collector.stop()
    container.release().wait_held()
    collector.start(*after)
    container.release().wait_held()

    run = cli.stat(container.id)
    true_seconds = int((container.cgroup.directory / "cpu.stat").read_text().split()[1]) / 1e6
    assert run["quality"] == [] and run["setup_cpu_seconds"] == first["setup_cpu_seconds"]
    assert run["cpu_seconds"] + run["setup_cpu_seconds"] == pytest.approx(true_seconds, abs=0.0005)
    assert run["events"]["page-faults"]["value"] == pytest.approx(2 * FAULTS, rel=0.005)


def test_a_busy_container_is_counted_once_while_two_programs_run(systemd, unstarted_collector, crun, cli):
    collector = unstarted_collector.start()
    container = crun.start("hold", "spin", 1000, "hold").wait_held()
    collector.stop()
    container.release()
    collector.start("--max-containers", 3000)
    container.wait_held()

    run = cli.stat(container.id)
    true_seconds = int((container.cgroup.directory / "cpu.stat").read_text().split()[1]) / 1e6
    assert run["cpu_seconds"] + run["setup_cpu_seconds"] == pytest.approx(true_seconds, rel=0.005)


def test_an_exec_and_an_exit_between_two_collectors_are_seen(systemd, unstarted_collector, runc, cli):
    collector = unstarted_collector.start()
    container = runc.create("faults", 1000, "sh", "-c", "exit 3")
    collector.stop()
    runc.command("start", container.id)
    wait_until(lambda: container.state["status"] == "stopped", "its end")
    ended = time.time()

    run = collector.start().cli.stat(container.id)
    assert (run["state"], run["quality"], run["exit"]["code"]) == ("ended", [], 3)
    assert run["events"]["page-faults"]["value"] in range(1000, 1150)
    assert run["ended"] < ended
    assert run["elapsed_seconds"] == pytest.approx(run["ended"] - run["started"], abs=0.01)


def test_past_the_stores_limit_a_run_has_a_gap(systemd, unstarted_collector, cli, cgroup):
    collector = unstarted_collector.start()
    cli("add", "--cgroup", cgroup.child("first").directory, "--name", "first")
    systemd.capacity = len(wait_until(systemd.names, "the first run's descriptors"))
    systemd.capacity += systemd.engine_descriptors()
    cli("add", "--cgroup", cgroup.child("second").directory, "--name", "second")
    collector.stop()
    collector.start()
    assert [(run["name"], run["quality"]) for run in cli.ls()] == [("first", []), ("second", ["gap"])]


def test_unknown_descriptors_are_removed(systemd, unstarted_collector, cgroup):
    systemd.add("00000007", os.open(cgroup.directory, os.O_RDONLY))
    systemd.add("other", os.open("/dev/zero", os.O_RDONLY))
    unstarted_collector.start()
    wait_until(lambda: not systemd.names(), "an empty store")
    assert "/dev/zero" not in unstarted_collector.descriptors()


def test_a_busy_systemd_delays_no_answer(systemd, unstarted_collector, cli, cgroup):
    unstarted_collector.start(interval="1h")
    wait_until(unstarted_collector.textfile_path.exists, "the first textfile")
    with systemd.busy():
        for number in range(30):
            cli("add", "--cgroup", cgroup.child(str(number)).directory, "--name", number)
    wait_until(lambda: len(set(systemd.names())) == 30, "every run's descriptors")


def add_runs(collector, cgroup, count):
    children = [cgroup.child(str(number)) for number in range(count)]
    for number, child in enumerate(children):
        collector.cli("add", "--cgroup", child.directory, "--name", number)
    return children


def assert_whole(collector, children):
    """After work in the first and the last of them while no collector ran."""
    for child in children[0], children[-1]:
        child.run("faults", FAULTS)
    runs = collector.start().cli.ls()
    assert [(run["name"], run["quality"]) for run in runs] == [(each.directory.name, []) for each in children]
    for run in runs[0], runs[-1]:
        assert run["events"]["page-faults"]["value"] == pytest.approx(FAULTS, rel=0.02)


def queued_in(descriptor):
    """The descriptors in a stored socket, which keeps them."""
    found: list[int] = []
    with socket.socket(fileno=os.dup(descriptor)) as queue:
        queue.setsockopt(socket.SOL_SOCKET, SO_PEEK_OFF, 0)
        while (message := queue.recvmsg(64, socket.CMSG_SPACE(253 * 4), socket.MSG_PEEK))[0]:
            found += memoryview(message[1][0][2]).cast("i")
    return found


def test_more_runs_than_the_store_has_room_lose_nothing(systemd, unstarted_collector, cli, cgroup):
    collector = unstarted_collector.start()
    collector.textfile()
    systemd.capacity = 2 * systemd.engine_descriptors() + 16
    collector.wrapper = ["env", f"FDSTORE={systemd.capacity}", *systemd.wrapper]
    collector.stop()
    children = add_runs(collector.start(), cgroup, 100)
    for child in children[1::3]:
        cli("remove", child.directory.name)
    del children[1::3]
    collector.textfile()
    collector.kill()
    assert_whole(collector, children)

    for child in children:
        cli("remove", child.directory.name)
    wait_until(lambda: not systemd.names(), "an empty store")


def test_a_run_takes_one_place_however_many_counters_it_has(systemd, unstarted_collector, cgroup):
    collector = unstarted_collector.start()
    children = add_runs(collector, cgroup, 3)
    collector.stop()
    assert len(systemd.names()) == 3
    assert_whole(collector, children)


def test_a_crash_within_a_restore_loses_nothing(systemd, unstarted_collector, cgroup):
    collector = unstarted_collector.start()
    children = add_runs(collector, cgroup, 5)
    collector.stop()
    # strace ends it when it has looked into some of the sockets.
    collector.wrapper = [*systemd.wrapper, require("strace"), "-D", "-o", "/dev/null", "-e", "trace=recvmsg",
                         "-e", "inject=recvmsg:signal=KILL:when=6"]
    Process(collector.command_line()).wait(status=-9)
    collector.wrapper = systemd.wrapper
    assert_whole(collector, children)


def test_a_run_that_a_crash_left_in_two_sockets_is_one_run(systemd, unstarted_collector, cgroup):
    collector = unstarted_collector.start()
    children = add_runs(collector, cgroup, 2)
    collector.stop()
    name = systemd.names()[0]
    descriptor = systemd.take(name)
    systemd.add(name, descriptor)
    systemd.add("r0000099", os.dup(descriptor))
    assert_whole(collector, children)
    wait_until(lambda: len(systemd.names()) == 2, "one copy of each")


def test_what_version_0_1_stored_is_taken_over(systemd, unstarted_collector, cgroup):
    collector = unstarted_collector.start()
    children = add_runs(collector, cgroup, 3)
    collector.stop()
    for serial, name in enumerate(sorted(systemd.names()), 1):
        queue = systemd.take(name)
        for descriptor in queued_in(queue):
            systemd.add(f"{serial:08x}", descriptor)
        os.close(queue)

    collector.start()
    wait_until(lambda: len(systemd.names()) == 3, "a socket for each run")
    collector.kill()
    assert_whole(collector, children)
