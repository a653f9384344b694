"""How real containers end, and what `diff` makes of it."""

import pytest

GATE = ("--fail-over", "page-faults=1000%")
SEGFAULT = ("sh", "-c", "ulimit -c 0; ulimit -s 64; deeper() { deeper; }; deeper")


def of_image(image):
    return {"io.ociperf.image": image}


def failed_runs(collector, image):
    return collector.textfile().value("ociperf_image_failed_runs_total", image=image)


def test_an_image_that_segfaults_does_not_pass(collector, engine, cli):
    engine.run("faults", 5000, annotations=of_image("good"))
    crashed = engine.start(*SEGFAULT, annotations=of_image("bad"))
    crashed.wait(139)
    assert "failed, with exit code 139" in cli("diff", "image:good", "image:bad", *GATE, status=1).stderr
    assert [each["exit"] for each in cli.json("runs")] == [
        {"code": 0, "signal": None, "stopped": False}, {"code": 139, "signal": "SEGV", "stopped": False}]
    assert "139, signal SEGV (failed)" in cli("stat", crashed.name).stdout
    assert "SEGV" in cli("ls", "--all").stdout
    assert (failed_runs(collector, "good"), failed_runs(collector, "bad")) == (0, 1)


def test_an_image_without_its_command_does_not_pass(collector, engine, cli):
    engine.run("faults", 5000, annotations=of_image("good"))
    assert engine.start("no-such-program", annotations=of_image("bad")).wait(None).popen.returncode != 0
    assert "failed" in cli("diff", "image:good", "image:bad", *GATE, status=1).stderr


def test_a_job_that_was_killed_at_its_timeout_does_not_pass(collector, crun, cli):
    crun.start("hold", "faults", 5000, annotations=of_image("good")).wait_held().wait()
    hung = crun.start("hold", "faults", 5000, annotations=of_image("bad")).wait_held()
    crun.command("kill", hung.id, "KILL")
    hung.wait(137)
    assert "was stopped, while other runs" in cli("diff", "image:good", "image:bad", *GATE, status=1).stderr


def test_exits_and_failed_runs_outlive_the_collector(collector, crun, cli):
    container = crun.start("sh", "-c", "read line; exit 3", id="job", annotations=of_image("shop"))
    assert cli.wait_run("job")["exit"] is None
    container.wait(3)
    ended = cli.stat("job")
    assert ended["exit"] == {"code": 3, "signal": None, "stopped": False}
    collector.stop()
    collector.start()
    assert cli.ls(all=True) == cli.json("runs") == [ended] and failed_runs(collector, "shop") == 1


@pytest.mark.parametrize("on_term, code, signal",
                         [("exit 0", 0, None), ("exit 143", 143, None), ("", 137, "KILL")],
                         ids=["obeys", "obeys-with-a-code", "ignores"])
def test_a_service_that_podman_stopped_has_not_failed(collector, podman, cli, on_term, code, signal):
    service = podman.start("sh", "-c", f"trap '{on_term}' TERM; echo held; while :; do sleep 0.05; done",
                           name="service", annotations=of_image("service"))
    service.wait_held()
    podman.command("stop", "--time", 30 if on_term else 1, "service")
    service.wait(code)
    assert cli.wait_run("service", "ended")["exit"] == {"code": code, "signal": signal, "stopped": True}
    cli("diff", "service", "image:service", *GATE)
    assert failed_runs(collector, "service") == 0


@pytest.mark.parametrize("signal, code, stopped", [
    ("QUIT", 1, False), ("HUP", 1, False), ("QUIT", 0, True), ("USR1", 138, True), ("37", 165, True)],
    ids=["thread-dump", "bad-reload", "quits", "own-stop-signal", "real-time"])
def test_another_signal_is_a_stop_only_if_the_code_says_so(collector, crun, cli, signal, code, stopped):
    service = crun.start("sh", "-c", f"trap 'exit {code}' {signal}; echo held; while :; do sleep 0.05; done",
                         annotations=of_image("service")).wait_held()
    crun.command("kill", service.id, signal)
    service.wait(code)
    assert cli.wait_run(service.id, "ended")["exit"]["stopped"] == stopped
    assert failed_runs(collector, "service") == (not stopped)


def test_a_stop_stands_when_the_pid_namespace_ends_first(collector, crun, cli):
    first = crun.start("hold").wait_held()

    def share_pids(config):
        [pids] = [each for each in config["linux"]["namespaces"] if each["type"] == "pid"]
        pids["path"] = f"/proc/{first.pid}/ns/pid"

    slow = crun.start("sh", "-c", "trap '' TERM; echo held; sleep 1000", edit=share_pids).wait_held()
    crun.command("kill", slow.id, "TERM")
    first.release()
    slow.wait(137)
    assert cli.wait_run(slow.id, "ended")["exit"] == {"code": 137, "signal": "KILL", "stopped": True}


def test_an_added_cgroup_says_why_it_has_none(collector, cgroup, cli):
    cli("add", "--cgroup", cgroup.child("own").directory, "--name", "added")
    run = cli.json("remove", "added")
    assert run["exit"] is None and "no first process" in run["unknown"]["exit"]
