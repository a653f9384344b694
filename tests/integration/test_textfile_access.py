"""Who can read the textfile. The collector has its own /etc/passwd and /var/lib."""

import json
import shutil

import pytest

from harness.mock_systemd import MockSystemd
from harness.process import Process
from harness.tools import require, run
from harness.users import ALICE, BOB
from harness.waiting import wait_until

HOST = 'mount --bind $0/passwd /etc/passwd; mount --bind $0/lib /var/lib; exec "$@"'
EXPORTER = ALICE


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def can_read(uid, path):
    return run(*as_user(uid), "cat", path, status=None).returncode == 0


@pytest.fixture
def host(unstarted_collector, folder):
    folder.chmod(0o755)
    (folder / "lib").mkdir()
    (folder / "passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    unstarted_collector.wrapper = ["unshare", "--mount", "sh", "-ec", HOST, folder]
    return unstarted_collector


def install_exporter(folder):
    """Gives the textfile's place."""
    with open(folder / "passwd", "a") as accounts:
        accounts.write(f"prometheus:x:{EXPORTER}:{EXPORTER}::/var/lib/prometheus:/usr/sbin/nologin\n")
    (folder / "lib/prometheus/node-exporter").mkdir(parents=True)
    return folder / "lib/prometheus/node-exporter/ociperf.prom"


def test_only_node_exporter_reads_it(host, folder):
    install_exporter(folder)
    host.start().textfile()
    assert host.textfile_path.stat().st_mode & 0o777 == 0o640
    assert can_read(EXPORTER, host.textfile_path) and not can_read(BOB, host.textfile_path)


def test_node_exporter_may_be_installed_later(host, folder):
    host.textfile_is_default = True
    host.start()
    first = host.state_dir / "ociperf.prom"
    wait_until(first.exists, "the textfile")
    path = install_exporter(folder)
    wait_until(lambda: can_read(EXPORTER, path), "the textfile in node_exporter's folder")
    assert not can_read(BOB, path) and not first.exists()


def test_in_a_sandbox_it_ends_so_that_systemd_opens_the_new_folder(host, folder):
    systemd = MockSystemd(folder)
    try:
        host.textfile_is_default = True
        host.wrapper = ["unshare", "--mount", "sh", "-ec", HOST.replace("--bind", "--bind -o ro"), folder,
                        *systemd.wrapper]
        host.start().cli.ls()
        install_exporter(folder)
        host.wait_exit(1)
        assert "now belongs at /var/lib/prometheus/node-exporter/ociperf.prom" in host.log
    finally:
        host.stop()
        systemd.close()


@pytest.mark.parametrize("uid, result", [(EXPORTER, "ok"), (BOB, "failed")])
def test_doctor_says_whether_node_exporter_can_read_it(host, folder, uid, result):
    install_exporter(folder)
    host.start().textfile()
    # Only its name, its ids and its arguments matter.
    program = shutil.copy(require("tail"), folder / "node_exporter")
    exporter = Process([*as_user(uid), program, "-f", "/dev/null", host.textfile_path.parent])
    try:
        wait_until(lambda: exporter.stderr, "the stand-in's start")
        report = json.loads(host.cli("doctor", "--json", status=None).stdout)
    finally:
        exporter.kill()
    assert [each["result"] for each in report["findings"] if f"as uid {uid}" in each["text"]] == [result]
