"""SIGHUP."""

import os
import signal

from harness.history import made_run, write_history
from harness.users import READER, READER_GROUP, User
from harness.waiting import wait_until


def reload(collector, text):
    """Gives what the collector logs."""
    collector.cli.ls()
    before = len(collector.log)
    collector.config.write_text(text)
    os.kill(collector.pid, signal.SIGHUP)
    wait_until(lambda: "the settings" in collector.log[before:] or collector.process.popen.poll() is not None,
               "the reload")
    assert collector.process.popen.poll() is None, "SIGHUP ended it"
    return collector.log[before:]


def status(collector):
    return collector.request("status")[0]["status"]


def test_times_and_limits_change_and_the_counts_go_on(unstarted_collector, crun, cli):
    write_history(unstarted_collector.state_dir, [made_run("old", age=7200)])
    unstarted_collector.config.write_text("interval = 1d\n")
    collector = unstarted_collector.start(interval=None)
    running = crun.start("hold", "faults", 5000, "hold").wait_held()
    crun.run("noop", id="ended")
    assert len(cli.json("runs")) == 2

    log = reload(collector, "interval = 50ms\nlinger = 0\nhistory-age = 1h\ntextfile-mode = 0600\n"
                            "max-containers = 1\nmax-name-size = 16\n")
    assert "changed textfile-mode, interval, linger, history-age, max-containers, max-name-size" in log
    collector.textfile()
    assert collector.textfile_path.stat().st_mode & 0o777 == 0o600
    assert [run["id"] for run in cli.ls(all=True)] == [running.id]
    assert [run["name"] for run in cli.json("runs")] == ["ended"]
    assert status(collector)["containers"]["limit"] == 1
    running.release().wait_held()
    assert cli.count(running.id) > 5000 and cli.stat(running.id)["quality"] == []

    raised = collector.config.read_text().replace("max-containers = 1", "max-containers = 9")
    assert "changed max-containers" in reload(collector, raised)
    named = crun.start("hold", annotations={"io.ociperf.name": "n" * 40}).wait_held()
    assert len(cli.stat(named.id)["name"]) <= 16


def test_the_reader_group_comes_and_goes(collector, crun, cgroup):
    crun.start("hold").wait_held()
    reader = User(READER, collector, cgroup, [READER_GROUP])
    reload(collector, f"reader-group = {READER_GROUP}\n")
    assert len(reader.ls()) == 1
    reload(collector, "")
    assert reader.ls() == []


def test_it_names_what_needs_a_restart_and_a_flag_still_wins(collector, crun, cli):
    for _ in range(2):
        log = reload(collector, "events = page-faults\nmax-containers = 5000\ninterval = 1h\n"
                                "reader-group = root\n")
        assert "restart the collector to change events, max-containers\n" in log
    assert (status(collector)["interval"], status(collector)["containers"]["limit"]) == (0.05, 2000)
    assert "context-switches" in cli.stat(crun.run("noop").id)["events"]


def test_the_stack_size_of_continuous_profiles_needs_a_restart(unstarted_collector):
    collector = unstarted_collector.start("--continuous-frequency", "19")
    assert "restart the collector to change stack-size\n" in reload(collector, "stack-size = 60KiB\n")


def test_a_bad_file_changes_nothing(collector):
    log = reload(collector, "only-annotated = true\nlinger = soon\n")
    assert f"{collector.config}:2" in log and "stay as they were" in log
    assert not status(collector)["only_annotated"]
    reload(collector, "only-annotated = true\n")
    assert status(collector)["only_annotated"]
