"""Each process keeps only the capabilities that it needs, and runs under its filter."""

import os
import shutil
from pathlib import Path

import pytest

from harness import rights
from harness.paths import BIN
from harness.profiles import PROFILED, helpers, read_profile
from harness.rights import Rights
from harness.tools import require, run
from harness.waiting import wait_until

SERVICE_USER = 54320
GRANTED = ",".join(f"+{name}" for name in rights.COLLECTOR | rights.LAUNCHER | {"sys_admin"})
NEEDS_ADMIN = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
COLLECTOR = rights.COLLECTOR | ({"sys_admin"} if NEEDS_ADMIN else set())


def rights_of(pid):
    """Those of each thread, which must be the same. Filters that the tests run under are not counted."""
    first, *others = [Rights.parse(path.read_text()) for path in Path(f"/proc/{pid}/task").glob("*/status")]
    assert all(other == first for other in others)
    first.filters -= int(Path("/proc/self/status").read_text().split("Seccomp_filters:")[1].split()[0])
    return first


def all_rights(collector):
    [worker], [opener] = helpers(collector, "worker"), helpers(collector, "opener")
    [launcher] = Path(f"/proc/{collector.pid}/task/{collector.pid}/children").read_text().split()
    return [rights_of(pid) for pid in (collector.pid, launcher, opener, worker)]


def as_service_user(collector, folder):
    """As a unit with User= and AmbientCapabilities= starts it."""
    collector.bin = shutil.copytree(BIN, folder / "bin")
    for path in (folder, collector.state_dir.parent, collector.socket.parent):
        os.chown(path, SERVICE_USER, SERVICE_USER)
    collector.wrapper = [require("setpriv"), f"--reuid={SERVICE_USER}", f"--regid={SERVICE_USER}",
                         "--clear-groups", f"--inh-caps={GRANTED}", f"--ambient-caps={GRANTED}"]


@pytest.mark.parametrize("uid", [0, SERVICE_USER])
def test_each_process_has_only_what_it_needs(unstarted_collector, crun, cli, folder, uid):
    collector = unstarted_collector
    if uid:
        as_service_user(collector, folder)
    adopted = crun.start("hold").wait_held()
    collector.start()
    container = crun.start("burn", 100, "hold", annotations=PROFILED).wait_held()
    assert "burning" in read_profile(cli, container.id).names
    assert cli.wait_run(adopted.id, "running")["uid"] == 0

    assert all_rights(collector) == [Rights(uid, COLLECTOR, 1), Rights(uid, rights.LAUNCHER, 1),
                                     Rights(0, rights.ROOTS_OPENER, 2), Rights(rights.WORKER_ID, set(), 2)]
    assert ("keeps CAP_SYS_ADMIN" in collector.log) == NEEDS_ADMIN

    # The kernel gives a process's files to root when its own user may not trace it.
    [worker] = helpers(collector, "worker")
    assert Path(f"/proc/{worker}/mem").stat().st_uid == 0


def test_the_service_user_sees_the_removal_of_a_closed_cgroup(unstarted_collector, cli, cgroup, folder):
    as_service_user(unstarted_collector, folder)
    unstarted_collector.start()
    closed = cgroup.child("closed")
    closed.directory.chmod(0o700)
    cli("add", "--cgroup", closed.path, "--name", "closed")
    closed.directory.rmdir()
    assert cli.stat("closed")["state"] == "ended"


def test_the_adopting_hook_may_only_look(unstarted_collector, folder):
    collector = unstarted_collector
    collector.bin = shutil.copytree(BIN, folder / "bin")
    stand_in = f"#!/bin/sh\ncd {folder}; cat /proc/$$/status >new; mv new status\n"
    (collector.bin / "ociperf-hook").write_text(stand_in)
    collector.start()
    wait_until((folder / "status").exists, "the hook")
    hook = Rights.parse((folder / "status").read_text())
    assert (hook.uid, hook.capabilities) == (0, rights.LOOK_ANYWHERE) and hook.filters > 0


def test_root_keeps_the_override_only_for_another_users_folder(unstarted_collector, folder):
    collector = unstarted_collector
    collector.textfile_path = folder / "exporter/ociperf.prom"
    collector.textfile_path.parent.mkdir(mode=0o755)
    os.chown(collector.textfile_path.parent, SERVICE_USER, SERVICE_USER)
    collector.start().textfile()
    assert rights_of(collector.pid).capabilities == COLLECTOR | {"dac_override"}
    assert f"keeps CAP_DAC_OVERRIDE, since its user may not write to {folder}/exporter" in collector.log


@pytest.mark.parametrize("mode, filters", [("LOG", [1, 1, 2, 2]), ("off", [0, 0, 0, 0])])
def test_the_filters_can_be_relaxed(unstarted_collector, crun, cli, mode, filters):
    collector = unstarted_collector.start("--syscall-filter", mode)
    container = crun.start("burn", 50, "hold", annotations=PROFILED).wait_held()
    assert "burning" in read_profile(cli, container.id).names
    assert [each.filters for each in all_rights(collector)] == filters
    assert f"syscall-filter is {mode.lower()}" in collector.log


def test_an_unknown_mode_is_refused(unstarted_collector):
    result = run(*unstarted_collector.command_line("--syscall-filter", "maybe"), status=2)
    assert "write enforce, log or off" in result.stderr
