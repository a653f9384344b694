"""Containers that start beside a running collector, and that their hook did not register."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import bundle
from harness.hook import adopters, record_state
from harness.tools import run
from harness.waiting import wait_until

MOMENTS = 10


def running(cli, name):
    return wait_until(lambda: [run for run in cli.ls() if (run["name"], run["state"]) == (name, "running")],
                      f"{name} to be counted", MOMENTS)[0]


def wake_ups(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])


def registrations(collector):
    textfile = collector.textfile()
    return {result: textfile.value("ociperf_registrations_total", result=result)
            for result in ("counted", "adopted", "known", "ignored", "refused")}


def test_one_whose_hook_reached_nobody(collector, runtime, cli, folder):
    collector.textfile()
    container = runtime.start("hold", "faults", 50_000, hooks=bundle.hooks(folder / "absent")).wait_held()
    assert running(cli, container.id)["quality"] == ["late-start"]
    assert cli.count(container.wait().id) == pytest.approx(50_000, rel=0.01)


def test_each_restart_by_podman(collector, podman, cli):
    podman.start("sh", "-c", "sleep 1; exit 1", name="flaky", flags=["--restart=on-failure:2"])
    wait_until(lambda: len(cli.json("runs")) == 3, "three runs", MOMENTS + 5)
    runs = cli.json("runs")
    assert [run["name"] for run in runs] == ["flaky"] * 3 and runs[0]["quality"] == []
    assert all(run["quality"] == (["late-start"] if run["origin"] == "adopt" else []) for run in runs)


def test_a_refused_one_gets_the_next_free_place(unstarted_collector, crun, cli):
    collector = unstarted_collector.start("--max-containers", 1)
    first, second, third = (crun.start("hold").wait_held() for _ in range(3))
    time.sleep(0.5)  # past adoption's first look, which finds no room either
    assert [run["state"] for run in cli.ls(all=True)] == ["running", "refused", "refused"]

    first.wait()
    assert running(cli, second.id)["quality"] == ["late-start"]
    second.wait()
    running(cli, third.id)
    assert [(run["id"], run["state"]) for run in cli.ls(all=True)] == [
        (first.id, "ended"), (second.id, "ended"), (third.id, "running")]
    results = registrations(collector)
    assert results.pop("known") <= 1  # the first, if it started before the adopting hook did
    assert results == {"counted": 1, "adopted": 2, "ignored": 0, "refused": 2}


def test_a_refused_one_gets_the_room_that_a_reload_makes(unstarted_collector, crun, cli):
    collector = unstarted_collector
    collector.config.write_text("max-containers = 2")
    collector.start()
    collector.config.write_text("max-containers = 1")
    os.kill(collector.pid, signal.SIGHUP)
    collector.textfile()
    _, second = (crun.start("hold").wait_held() for _ in range(2))
    time.sleep(0.5)
    cli.wait_run(second.id, "refused")
    collector.config.write_text("max-containers = 2")
    os.kill(collector.pid, signal.SIGHUP)
    running(cli, second.id)


def test_a_refused_one_is_listed_while_it_runs_and_is_once_in_the_history(unstarted_collector, crun, cli):
    collector = unstarted_collector.start("--max-containers", 1, "--linger", "50ms")
    first, second, third = (crun.start("hold").wait_held() for _ in range(3))
    time.sleep(0.5)
    assert [run["state"] for run in cli.ls(all=True)] == ["running", "refused", "refused"]
    third.wait()
    wait_until(lambda: len(cli.ls(all=True)) == 2, "the end of its lingering")

    first.wait()
    running(cli, second.id)
    second.wait()
    collector.textfile()
    assert sorted((run["id"], run["state"]) for run in cli.json("runs")) == [
        (first.id, "ended"), (second.id, "ended"), (third.id, "refused")]


def test_a_user_who_logs_in_later_and_passes_the_rate(unstarted_collector, alice, root, folder):
    collector = unstarted_collector.start("--user-runtime-dir", folder / "user", "--max-user-requests", 2)
    collector.textfile()
    home = folder / f"user/{alice.uid}"
    home.mkdir(parents=True)
    time.sleep(0.3)  # so that the mount comes second, as it may under logind
    run("mount", "-t", "tmpfs", "-o", f"uid={alice.uid},mode=700", "none", home)

    wait_until(lambda: "max-user-requests" in alice.request("list")[-1].get("error", ""), "the limit")
    record_state(home / "crun/web", alice.uid, alice.cgroup.child("web").start("hold").wait_held().popen.pid)
    adopted = running(root, "web")
    assert (adopted["uid"], adopted["quality"]) == (alice.uid, ["late-start"])

    run("umount", home)
    home.rmdir()
    wait_until(lambda: len(adopters(collector)) == 1, "the end of the user's hook")


def test_a_root_that_comes_later_with_a_namespace(unstarted_collector, runc, cli, folder):
    unstarted_collector.runtime_roots = [folder / "later/runc"]
    unstarted_collector.start().textfile()
    runc.root = folder / "later/runc/k8s.io"
    running(cli, runc.start("hold", hooks={}).wait_held().id)


def test_dockers_other_runtimes_are_left_out(unstarted_collector, runc, cli, folder):
    runc.root /= "moby"
    unstarted_collector.start().textfile()
    runc.start("hold", hooks={}).wait_held()
    wrapped = runc.start("hold", hooks=bundle.hooks(folder / "absent")).wait_held()
    running(cli, wrapped.id)
    assert len(cli.ls()) == 1


def test_a_killed_adopter_is_replaced(collector, crun, cli):
    [adopter] = wait_until(lambda: adopters(collector), "the adopting hook", MOMENTS)
    os.kill(adopter, signal.SIGKILL)
    running(cli, crun.start("hold", hooks={}).wait_held().id)


@pytest.mark.parametrize("flag", ["--max-containers=1", "--only-annotated"])
@pytest.mark.slow
def test_it_rests_beside_containers_that_are_not_counted(unstarted_collector, crun, flag):
    collector = unstarted_collector.start(flag)
    [adopter] = wait_until(lambda: adopters(collector), "the adopting hook", MOMENTS)
    crun.start("hold", annotations={"io.ociperf.enable": "true"}).wait_held()
    crun.start("hold", annotations={"io.ociperf.enable": "false"}).wait_held()
    crun.start("hold").wait_held()

    def rests():
        before = wake_ups(adopter)
        time.sleep(2.5)
        return wake_ups(adopter) == before

    time.sleep(0.5)
    wait_until(rests, "the adopting hook to rest")
    left_out = {"ignored": 2, "refused": 0} if flag == "--only-annotated" else {"ignored": 1, "refused": 1}
    assert registrations(collector) == {"counted": 1, "adopted": 0, "known": 0, **left_out}


def outages(collector, **members):
    return [(item["from"], item["until"]) for item in collector.request("runs", outages=True, **members)
            if item["type"] == "outage"]


@pytest.mark.parametrize("end", ["stop", "kill"])
@pytest.mark.slow
def test_runs_says_when_the_collector_was_down(collector, crun, cli, end):
    crun.run("noop")
    assert cli("runs").stderr == ""
    time.sleep(1)  # idle, so that the state file is not written
    collector.textfile()
    stopped = time.time()
    getattr(collector, end)()
    time.sleep(1)
    collector.start().textfile()
    assert "the collector was down for " in cli("runs").stderr

    [(since, until)] = outages(collector)
    assert stopped - 0.5 < since < stopped + 0.5 and stopped + 1 < until < time.time()
    time.sleep(0.2)
    assert cli("runs", "--since", "100ms").stderr == ""
    crun.run("noop")
    assert "was down" not in cli("runs", "--limit", 1).stderr

    for _ in range(3):
        collector.stop()
        collector.start()
    assert outages(collector)[0] == (since, until)
    assert "was down 2 times between" in cli("runs").stderr


def test_runs_says_when_the_collector_stood_still(collector, cli):
    collector.textfile()
    with collector.paused():
        time.sleep(2.5)
    collector.textfile()
    assert "the collector was down for " in cli("runs").stderr
    [(since, until)] = outages(collector)
    assert until - since >= 2.5
