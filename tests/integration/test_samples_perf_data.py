"""What the stock perf makes of `ociperf samples -o`."""

import json
import os
import re
import shutil
import signal
import stat
from collections import Counter

import pytest

from harness import schemas
from harness.paths import WORKLOADS
from harness.process import Process
from harness.tools import require, run
from harness.waiting import wait_until

SHARES = {"sixty": 60, "thirty": 30, "ten": 10}


@pytest.fixture
def data(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/perf.data"


@pytest.fixture
def record(collector, cli, data):
    recorders = []

    def start(*arguments, asker=cli, output=data, frequency=999):
        recorder = Process(asker.command_line("samples", "--socket", asker.socket, "-e", "cpu-clock",
                                              "-F", frequency, "-o", output, *arguments))
        recorders.append(recorder)
        wait_until(lambda: "recording" in recorder.stderr or recorder.popen.poll() is not None, "recording")
        assert "recording" in recorder.stderr, recorder.stderr
        return recorder

    yield start
    for recorder in recorders:
        recorder.kill()


def stop(recorder):
    recorder.popen.send_signal(signal.SIGINT)
    return recorder.wait()


def written(recorder):
    return int(re.findall(r"wrote (\d+) samples", recorder.stderr)[0])


def perf(data, command, *options):
    environment = {**os.environ, "HOME": str(data.parent.parent), "DEBUGINFOD_URLS": ""}
    return run(require("perf"), command, "--force", "-i", data, *options, env=environment).stdout


def report(data, key, *options):
    """How many samples each value of the key has."""
    text = perf(data, "report", "--stdio", "--sort", key, "--fields", f"sample,{key}", *options)
    counts: Counter[str] = Counter()
    for count, value in re.findall(r"^ *(\d+) +(?:\[.\] )?(.*?) *$", text, re.MULTILINE):
        counts[value] += int(count)
    return counts


def assert_shares(functions):
    total = sum(functions[name] for name in SHARES)
    assert total > 100, functions
    assert {name: 100 * functions[name] / total for name in SHARES} == pytest.approx(SHARES, abs=10)


def test_perf_tells_containers_apart_and_names_their_functions(runc, crun, record, data):
    earlier = runc.start("hold", "shares", 300, "hold").wait_held()
    recorder = record()
    later = crun.start("shares", 300, "hold").wait_held()
    earlier.release().wait_held()
    truth = [(each.cgroup.path, os.stat(f"/proc/{each.pid}/ns/cgroup").st_ino,
              os.stat(f"/proc/{each.pid}/ns/uts").st_ino) for each in (earlier, later)]
    for container in (earlier, later):
        container.release().wait()
    stop(recorder)

    assert stat.S_IMODE(data.stat().st_mode) == 0o600
    cgroups = report(data, "cgroup")
    assert set(cgroups) == {path for path, _, _ in truth} and min(cgroups.values()) > 100
    assert sum(cgroups.values()) == written(recorder)
    assert {int(key.split("/")[1], 16) for key in report(data, "cgroup_id")} >= {each[1] for each in truth}
    assert_shares(report(data, "sym", "--symfs", runc.rootfs))

    script = perf(data, "script", "--show-namespace-events", "--show-cgroup-events", "--show-task-events")
    for path, _, uts in truth:
        assert re.search(rf"PERF_RECORD_CGROUP.* {re.escape(path)}$", script, re.MULTILINE)
        assert re.search(rf"uts: \d+/{uts:#x}", script)
    assert "PERF_RECORD_COMM exec: shares" in script and "PERF_RECORD_EXIT" in script
    assert "cpu-clock:" in script
    assert "# reference time" in perf(data, "report", "--header-only")


@pytest.mark.parametrize("has_build_id", [True, False])
def test_a_running_program_is_named_only_from_its_own_file(runc, record, data, tmp_path, has_build_id):
    """The host has another program at the same path, whose functions are at the same addresses."""
    root, program = tmp_path / "root", tmp_path / "shares"
    inside = root / program.relative_to("/")
    inside.parent.mkdir(parents=True)
    without_id = ("--remove-section", ".note.gnu.build-id")
    run(require("objcopy"), *(() if has_build_id else without_id), WORKLOADS / "shares", inside)
    run("objcopy", *without_id, "--redefine-sym", "sixty=hosts_own", WORKLOADS / "shares", program)

    def mount(config):
        config["mounts"] = [each for each in config["mounts"] if each["destination"] != "/tmp"]
        config["root"]["path"] = str(shutil.copytree(runc.rootfs, root, symlinks=True, dirs_exist_ok=True))

    container = runc.start(program, 60_000, edit=mount)
    wait_until(lambda: runc.command("state", container.id, status=None).returncode == 0 and container.pid
               and os.readlink(f"/proc/{container.pid}/exe") == str(program), "the program")
    cgroup_id = container.cgroup.directory.stat().st_ino
    recorder = record(container.id, "-d", "500ms").wait()
    runc.command("kill", container.id, "KILL")
    container.wait(status=None)

    assert report(data, "dso")["shares"] > written(recorder) / 2
    assert report(data, "comm") == {"shares": written(recorder)}
    assert not {"hosts_own", "sixty"} & set(report(data, "sym"))
    if has_build_id:
        run("perf", "buildid-cache", "--add", inside, env={**os.environ, "HOME": str(tmp_path)})
        assert report(data, "sym")["sixty"] > written(recorder) / 2
    else:
        (tmp_path / "symbols/no-build-id").mkdir(parents=True)
        (tmp_path / f"symbols/no-build-id/{cgroup_id}").symlink_to(root)
        root = tmp_path / "symbols"
    assert report(data, "sym", "--symfs", root)["sixty"] > written(recorder) / 2


def test_a_user_gets_their_own_containers_and_no_kernel_address(collector, alice, bob, record, data):
    folder = collector.socket.parent / "alice"
    folder.mkdir()
    os.chown(folder, alice.uid, alice.uid)
    running = [user.running("job", "hold", "faults", 30_000, "hold") for user in (alice, bob)]
    recorders = [record(asker=alice, output=folder / "perf.data"), record()]
    for _, process in running:
        process.release().wait_held()
    for recorder in recorders:
        stop(recorder)
    own = data.with_name("own.data")
    shutil.copy(folder / "perf.data", own)

    assert set(report(own, "cgroup")) == {running[0][0].path}
    assert running[1][0].path.encode() not in own.read_bytes()
    addresses = [int(word, 16) for word in perf(own, "script", "-F", "ip").split()]
    assert 0 in addresses and not any(address >> 63 for address in addresses)
    assert b"kallsyms" not in own.read_bytes()
    assert any("fault" in name for name in report(data, "sym", "--dsos", "[kernel.kallsyms]"))


@pytest.mark.slow
def test_losses_are_in_the_file(runc, record, data):
    container = runc.start("hold", "spin", 6000, "hold").wait_held()
    recorder = record(frequency=10_000)
    recorder.popen.send_signal(signal.SIGSTOP)
    container.release().wait_held()
    recorder.popen.send_signal(signal.SIGCONT)
    lost = int(re.findall(r"(\d+) samples and \d+ other records were lost", stop(recorder).stderr)[0])
    assert lost > 0 and f"# Total Lost Samples: {lost}\n" in perf(data, "report", "--stdio")


def test_the_old_file_stays_until_the_new_one_is_whole(cli, record, data):
    data.write_text("old")
    data.chmod(0o640)
    cli("samples", "nobody", "-o", data, status=1)
    record().kill()
    assert data.read_text() == "old" and list(data.parent.iterdir()) == [data]

    assert written(stop(record())) == 0
    assert perf(data, "script") == "" and stat.S_IMODE(data.stat().st_mode) == 0o640


@pytest.mark.parametrize("arguments", [("-o", "-"), ("-o", "/dev/null"), ("-o", ""), ("-o", "x", "--json")])
def test_only_a_regular_file_is_written(cli, arguments):
    result = cli("samples", *arguments, status=2)
    assert "--output" in result.stderr and result.stdout == ""


def test_perf_reads_a_tracepoints_samples(unstarted_collector, cli, runc, data):
    unstarted_collector.wrapper = ["unshare", "--mount", "sh", "-c",
                                   'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "-"]
    unstarted_collector.start("--allowed-events", "*")
    container = runc.start("sh", "-c", "while :; do usleep 1000; done")
    cli.wait_run(container.id)
    cli("samples", "-e", "sched:sched_switch", "-d", "300ms", "-o", data)
    assert "sched:sched_switch:" in perf(data, "script")
    assert set(report(data, "cgroup")) == {container.cgroup.path}


def test_the_items_follow_the_schema(collector, alice):
    alice.running("job")
    items = alice.request("samples", format="perf", duration=0.01)
    for item in items:
        schemas.validate(item, "reply")
    assert items[0]["type"] == "attr" and {item["type"] for item in items[1:]} == {"data", "ready", "done"}
    assert "'format' must be" in json.dumps(alice.request("samples", format="pprof"))
