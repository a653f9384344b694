"""Parts of a running collector that die or are deleted."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness.mock_systemd import MockSystemd
from harness.paths import BIN
from harness.profiles import read_profile
from harness.tools import run
from harness.waiting import wait_until


def faults(collector) -> list[str]:
    report = json.loads(collector.cli("doctor", "--json", status=None).stdout)
    return [each["text"] for each in report["findings"]
            if each["result"] == "failed" and each["check"] == "parts"]


def launcher_of(collector):
    return int(Path(f"/proc/{collector.pid}/task/{collector.pid}/children").read_text())


def sockets_of(collector):
    return collector.socket, Path(f"{collector.socket}.root")


def test_deleted_sockets_come_back_and_no_container_is_missed(collector, crun, cli):
    cli.ls()
    common, for_root = sockets_of(collector)
    with collector.paused():
        common.unlink()
        for_root.unlink()
        missed = crun.start("hold").wait_held()
    wait_until(lambda: "listens anew" in collector.log and for_root.exists(), "both sockets")
    cli.wait_run(missed.id)
    assert [path.stat().st_mode & 0o777 for path in (common, for_root)] == [0o666, 0o600]
    assert cli.stat(crun.run("noop").id)["quality"] == []
    assert faults(collector) == []


def test_it_ends_if_the_socket_cannot_be_made(collector):
    collector.cli.ls()
    with collector.paused():
        collector.socket.unlink()
        collector.socket.write_text("someone's file")
    collector.wait_exit(1)
    assert "is not a socket" in collector.log and collector.socket.read_text() == "someone's file"


def test_doctor_names_what_keeps_roots_socket_away(collector):
    collector.cli.ls()
    _, for_root = sockets_of(collector)
    with collector.paused():
        for_root.unlink()
        for_root.touch()
    assert "is not a socket" in wait_until(lambda: faults(collector), "the fault")[0]
    for_root.unlink()
    wait_until(lambda: for_root.is_socket() and not faults(collector), "root's socket")


def test_it_saves_all_and_ends_when_the_launcher_is_killed(collector, crun, cli):
    crun.run("noop", id="job")
    os.kill(launcher_of(collector), signal.SIGKILL)
    collector.wait_exit(1)
    assert "the launcher has ended" in collector.log
    assert collector.start().cli.stat("job")["quality"] == []


def test_a_stopped_launcher_goes_on(collector, crun, cli):
    launcher = launcher_of(collector)
    os.kill(launcher, signal.SIGSTOP)
    wait_until(lambda: "the launcher was stopped" in collector.log, "the launcher")
    crun.run("burn", 200, id="job", annotations={"io.ociperf.profile": "cpu"})
    assert read_profile(cli, "job").weight("burning") > 0


def test_doctor_names_a_missing_helper(unstarted_collector, folder):
    collector = unstarted_collector
    collector.bin = Path(shutil.copytree(BIN, folder / "bin"))
    assert faults(collector.start()) == []
    (collector.bin / "ociperf-worker").unlink()
    assert faults(collector) == [f"the collector's helper {collector.bin}/ociperf-worker is missing"]


def test_doctor_names_a_history_that_cannot_be_written(collector, crun, cli):
    path = collector.state_dir / "history.db"
    path.mkdir()
    crun.run("noop")
    assert "history cannot be written" in wait_until(lambda: faults(collector), "the fault")[0]
    path.rmdir()
    wait_until(lambda: not faults(collector), "the history")


@pytest.fixture
def systemd(folder):
    mock = MockSystemd(folder)
    yield mock
    mock.close()


def test_it_ends_for_a_state_folder_that_only_systemd_can_make(unstarted_collector, systemd, folder):
    collector = unstarted_collector
    collector.state_dir = folder / "sandbox/state"
    collector.state_dir.mkdir(parents=True)
    # As under ProtectSystem=strict with StateDirectory=.
    sandbox = 'mount --bind -o ro $0 $0; mount --bind $0/state $0/state; mount -o remount,bind,rw $0/state'
    collector.wrapper = ["unshare", "--mount", "sh", "-ec", f'{sandbox}; exec "$@"', folder / "sandbox",
                         *systemd.wrapper]
    collector.start().textfile()
    with collector.paused():
        run("rm", "-r", collector.state_dir)
    collector.wait_exit(1)
    assert "is gone, and cannot be made" in collector.log
