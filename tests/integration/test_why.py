"""`ociperf why`: its rule on made-up figures, and its verdicts on real programs."""

import collections
import json
import os
from pathlib import Path

import pytest

from guests.sysroot import unpacked_debian
from harness.collector import WITHOUT_BTF
from harness.disk import mount_disk
from harness.history import made_run, write_history
from harness.machine import CPUS
from harness.mock_collector import MockCollector, done
from harness.tools import require, run
from harness.waiting import wait_until

CPU = CPUS[-1]
MIB = 2**20


def figures(cpu=0.0, throttled=0.0, io=0.0, memory=0.0, p99=0.004, elapsed=10, behind=None, **members):
    """`behind` has the wait by kind, or by a container's name."""
    shares = [{"kind": who, "seconds": seconds} if who in ("self", "host", "other")
              else {"kind": "container", "id": who, "name": who, "uid": 0, "seconds": seconds}
              for who, seconds in (behind or {}).items()]
    return made_run("web", **{
        "elapsed_seconds": elapsed, "cpu_seconds": cpu, "cpu_throttled_seconds": throttled,
        "io_wait_seconds": io, "memory_wait_seconds": memory, "delayed_by": shares,
        "cpu_wait_seconds": sum(share["seconds"] for share in shares), "cpu_wait_median_seconds": p99 / 4,
        "cpu_wait_p99_seconds": p99, **members})


@pytest.fixture
def serve(socket_path):
    with MockCollector(socket_path) as mock:
        def start(window, earlier=()):
            mock.answer = lambda request: b"".join(
                json.dumps({"type": "run", "run": run}).encode() + b"\n"
                for run in ([window] if request["request"] == "window" else earlier)) + done()
        yield start


NO_WAIT = {"cpu_wait_seconds": None, "delayed_by": None}
CASES = {
    "busy": (figures(9, behind={"host": 0.5}), "cpu-bound", "0.90 CPUs"),
    "busy, with one thread on the disk": (figures(160, io=10), "cpu-bound", "ociperf profile web"),
    "computes in parallel, and sleeps": (figures(6), "cpu-bound", "also slept for at least 40%"),
    "cannot tell sleep from a stall": (figures(6, memory=None), "cpu-bound", "held it back. See"),
    "fails": (figures(9, state="ended", exit={"code": 3, "signal": None, "stopped": False}), "cpu-bound",
              "failed, with exit code 3"),
    "was profiled": (figures(9, state="ended", profiled=True), "cpu-bound", "goes: `ociperf profile web`"),
    "idle": (figures(0.001, behind={"host": 0.02}), "sleeping", "99%"),
    "wakes idle CPUs": (figures(0.5, p99=0.0002, behind={"other": 1.5}), "sleeping", "80%"),
    "sleeps, but waits long": (figures(0.1, behind={"hog": 0.3}), "neighbour", "Move 'hog'"),
    "many short waits": (figures(2, p99=0.0005, behind={"hog": 2}), "neighbour", "100% of it behind"),
    "the host": (figures(4, behind={"host": 5, "hog": 1}), "neighbour", "83% of it behind processes of the"),
    "a crowd": (figures(2, behind={"a": 3, "b": 2.5, "c": 2.5}), "neighbour", "62% behind other neighbours"),
    "hidden": (figures(4, behind={"other": 5, "hog": 1}), None, "as root"),
    "hidden, in short waits": (figures(1, p99=0.0005, behind={"other": 4}), None, "as root"),
    "threads": (figures(9, behind={"self": 63, "host": 8}), "own-threads", "fewer threads"),
    "blame read just after the wait": (figures(9, behind={"self": 63.001}, cpu_wait_seconds=63),
                                       "own-threads", "100% of it"),
    "threads under a limit": (figures(4.5, 4.5, behind={"self": 31.5, "host": 8}, cpu_limit_millicpus=500),
                              "throttled", "its limit of 0.5 CPUs"),
    "a pod's limit": (figures(2, 7, cpu_limit_millicpus=1000, outer_cpu_limit_millicpus=250), "throttled",
                      "0.25 CPUs above it"),
    "disk": (figures(1, io=8, memory=1), "io", "80%"),
    "thrashing": (figures(1, io=8, memory=7, memory_limit_bytes=64 * MIB), "memory", "limit of 64.0MiB"),
    "killed": (figures(9, oom_kills=2, quality=["gap"]), "oom-killed", "killed 2"),
    "a gap is no sleep": (figures(1, quality=["gap"]), None, "not counted"),
    "a gap beside a small delay": (figures(1, io=1, quality=["late-start"]), None, "not counted"),
    "a gap beside a large delay": (figures(1, 6, quality=["gap"]), "throttled", "its CPU limit"),
    "unknown wait": (figures(5, **NO_WAIT), None, "cpu_wait_seconds is unknown"),
    "unknown wait, small delay": (figures(1, io=1, **NO_WAIT), None, "cpu_wait_seconds is unknown"),
    "unknown wait, large delay": (figures(1, io=8, **NO_WAIT), "io", "storage"),
    "unknown stall": (figures(1, memory=None), None, "memory_wait_seconds is unknown"),
    "a short job's start is no sleep": (figures(0.01, elapsed=0.1), None, "too short"),
    "stored by 0.1.0": (made_run("web"), None, "not measured"),
    "refused": (made_run("web", state="refused", error="no room", cpu_seconds=None, events={}), None,
                "no room"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_rule(cli, serve, case):
    window, verdict, words = CASES[case]
    serve(window)
    answer, text = cli.json("why", "web"), cli("why", "web").stdout
    assert answer["verdict"] == verdict and words in f"{answer['summary']} {answer['next_step']}"
    assert answer.items() >= window.items()
    assert text.splitlines()[0].endswith(verdict or "no verdict") and max(map(len, text.splitlines())) <= 100


def test_names_stay_text(cli, serve):
    serve(figures(9, name="$(x)\x1b", behind={"\x1b[2J": 1}))
    text = cli("why", "web").stdout
    assert "\x1b" not in text and r"behind '\x1b[2J'" in text and "ociperf profile CONTAINER" in text


@pytest.mark.parametrize("now, fell", [(1.0, True), (1.9, False)])
def test_instructions_per_cycle_against_earlier_runs_of_the_command(cli, serve, now, fell):
    def at(ipc, age, digest="a" * 16):
        events = {name: {"value": int(count), "raw": int(count), "running_ratio": 1}
                  for name, count in (("cycles", 1e9), ("instructions", ipc * 1e9))}
        return figures(9, age=age, image="shop", events=events, command={"program": "x", "digest": digest})

    serve(at(now, 50), [at(2.1, 90), at(2.0, 80), at(1.95, 70), at(0.1, 60, "b" * 16), at(0.1, 10)])
    assert cli.json("why", "web")["ipc"] == {"value": now, "earlier": 2, "earlier_runs": 3, "fell": fell}
    assert ("fell from 2.00 in 3 earlier runs" in cli("why", "web").stdout) == fell


def test_an_ended_run_is_judged_whole_and_at_once(collector, crun, cli):
    crun.run("sleep", 0.6, id="nap")
    answer = cli.json("why", "nap", "--duration", "1h")
    assert answer.items() >= cli.stat("nap").items()
    assert "did you mean 'nap'" in cli("why", "napp", status=1).stderr
    assert "--duration" in cli("why", "nap", "--duration", "2h", status=2).stderr


def test_a_prefix_of_a_running_id_does_not_hide_a_stored_name(unstarted_collector, crun, cli):
    write_history(unstarted_collector.state_dir, [made_run("job", name="db")])
    unstarted_collector.start()
    crun.start("hold", id="db42f0").wait_held()
    assert cli.json("why", "db", "-d", "100ms")["id"] == "job"
    answer = cli.json("why", "db4", "-d", "100ms")
    assert answer["id"] == "db42f0" and answer["started"] > cli.stat("db4")["started"]
    assert answer["elapsed_seconds"] >= 0.1


def test_an_earlier_gap_does_not_spoil_a_window(collector, crun, cli):
    crun.start("hold", id="web").wait_held()
    collector.stop()
    collector.start()
    answer = cli.json("why", "web", "-d", "300ms", "--timeout", "250ms")
    assert cli.stat("web")["quality"] == ["gap"]
    assert (answer["quality"], answer["verdict"]) == ([], "sleeping")


def test_without_bpf_nothing_is_called_sleep(unstarted_collector, crun, cli):
    unstarted_collector.wrapper = WITHOUT_BTF
    unstarted_collector.start("--engine", "cgroup")
    crun.start("hold", id="web").wait_held()
    answer = cli.json("why", "web", "-d", "100ms")
    assert answer["verdict"] is None and "BPF" in answer["summary"]


@pytest.fixture
def start(collector, crun, cli, folder):
    """Starts a script among Debian's programs, on one CPU. All share /tmp, which is a disk."""
    architecture = run(require("dpkg"), "--print-architecture").stdout.strip()
    root = unpacked_debian(architecture, ("busybox-static", "redis-server", "stress-ng"))
    disk = mount_disk(folder / "disk", "64M")

    def edit(config):
        config["root"]["path"] = str(root)
        config["process"].update(env=["PATH=/usr/bin:/bin"], cwd="/tmp")
        config["mounts"].append({"destination": "/tmp", "source": str(disk), "options": ["bind"]})

    def start(name, script, processes=1, favoured=False):
        container = crun.start("busybox", "taskset", "-c", CPU, "busybox", "sh", "-c", script,
                               id=name, edit=edit)
        cli.wait_run(name)
        tasks = container.cgroup.directory / "cgroup.threads"
        wait_until(lambda: len(tasks.read_text().split()) >= processes and cli.stat(name)["cpu_seconds"] > 0,
                   name)
        if favoured:  # so that whatever else runs on this machine is no neighbour to speak of
            for task in map(int, tasks.read_text().split()):
                os.setpriority(os.PRIO_PROCESS, task, -20)
            if (autogroup := Path(f"/proc/{container.pid}/autogroup")).exists():
                autogroup.write_text("-20")
        return container
    return start


REDIS = "exec redis-server --port 0 --unixsocket /tmp/socket --save '' --loglevel warning"


def stage_neighbour(start):
    start("stress", "exec stress-ng -q --cpu 4", 5, favoured=True)
    start("web", REDIS, 4)
    client = start("client", "exec redis-cli -s /tmp/socket -r -1 -i 0.002 incr hits >/dev/null")
    os.sched_setscheduler(client.pid, os.SCHED_FIFO, os.sched_param(1))


def stage_real_time(script, processes=1):
    def stage(start):
        tasks = start("web", script, processes).cgroup.directory / "cgroup.threads"
        for task in map(int, tasks.read_text().split()):
            os.sched_setscheduler(task, os.SCHED_FIFO, os.sched_param(1))
    return stage


STAGES = {
    "neighbour": stage_neighbour,
    "cpu-bound": lambda start: start("web", "exec stress-ng -q --cpu 1", 2, favoured=True),
    "own-threads": lambda start: start("web", "exec stress-ng -q --cpu 6", 7, favoured=True),
    "sleeping": stage_real_time(REDIS, 4),
    "io": stage_real_time("busybox dd if=/dev/zero of=file bs=1M count=40 conv=fsync; while :; do "
                          "busybox dd if=file of=/dev/null bs=2M iflag=direct status=none; done"),
}


@pytest.mark.slow
@pytest.mark.parametrize("verdict", STAGES)
def test_a_staged_case_twenty_times(start, cli, record_property, verdict):
    STAGES[verdict](start)
    if verdict == "io":
        wait_until(lambda: cli.stat("web")["read_bytes"] > 8 * MIB, "its reading")
    print(cli("why", "web", "-d", "500ms").stdout)
    answers = [cli.json("why", "web", "-d", "300ms") for _ in range(20)]
    record_property(verdict, dict(collections.Counter(answer["verdict"] for answer in answers)))
    assert [answer["summary"] for answer in answers if answer["verdict"] != verdict] == []
    assert verdict != "neighbour" or all("'stress'" in answer["summary"] for answer in answers)
