"""Whatever happens, a stage exits 0 by its deadline and says why."""

import contextlib
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import bundle
from harness.mock_collector import done, error
from harness.paths import HOOK
from harness.tools import TIMEOUT, run, unavailable
from harness.waiting import wait_until

both_stages = pytest.mark.parametrize("stage", bundle.STAGES)

# Either a wait or the fail-open timer may be the one to end a stage on a loaded machine.
LATE = ("in time", "at the deadline")


def says(hook, result, *any_of):
    logged = hook.logged()
    assert any(words in result.stderr for words in any_of), result.stderr
    assert any(words in logged for words in any_of), logged
    assert result.stdout == ""


@contextlib.contextmanager
def never_accepting(path, backlog):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen(backlog)
        yield listener


def block_all_signals():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())


def runs_the_hook(process):
    return Path(f"/proc/{process.pid}/exe").resolve() == HOOK


@both_stages
def test_no_collector(hook, state, stage):
    says(hook, hook.run(stage, state=state), f"no collector listens at {hook.socket_path}")


@both_stages
def test_socket_of_a_dead_collector(hook, state, stage):
    with never_accepting(hook.socket_path, 1):
        pass
    says(hook, hook.run(stage, state=state), "no collector listens")


@both_stages
@pytest.mark.parametrize("before_exec", [None, block_all_signals])
def test_hung_collector(hook, state, stage, before_exec):
    with never_accepting(hook.socket_path, 8):
        result = hook.run(stage, "--timeout", "300ms", state=state, preexec_fn=before_exec, timeout=20)
    says(hook, result, *LATE)


def test_the_default_timeout_ends_a_wait(hook, state):
    with never_accepting(hook.socket_path, 8):
        result = run(*hook.command("prestart"), input=json.dumps(state), timeout=20)
    says(hook, result, *LATE)


@both_stages
def test_full_backlog(hook, state, stage):
    with never_accepting(hook.socket_path, 0), contextlib.ExitStack() as clients:
        with pytest.raises(BlockingIOError):
            for _ in range(10):
                client = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
                clients.enter_context(client).connect(str(hook.socket_path))
        result = hook.run(stage, "--timeout", "300ms", state=state, preexec_fn=block_all_signals, timeout=20)
    says(hook, result, *LATE)


@both_stages
@pytest.mark.parametrize("answer, words", [
    (b"", "closed the connection"),
    (b'{"type": "do', "closed the connection"),
    (b"HTTP/1.1 400\n", "is not a collector's"),
    (b"x" * (5 << 20), "cannot talk to the collector"),
    (error("too many containers"), "too many containers"),
    (b'{"type": "novel"}\n' + done(warnings=["odd \x1b[2J event"]), "odd \\x1b[2J event"),
], ids=["none", "cut", "foreign", "endless", "refusal", "warning"])
def test_answers(hook, mock, state, stage, answer, words):
    mock.answer = lambda request: answer
    says(hook, hook.run(stage, state=state), words)


@both_stages
@pytest.mark.parametrize("text, words", [
    ("", "it is empty"),
    ('{"id": "a", "pid"', "cut short"),
    ("\udcff\0garbage", "malformed JSON"),
    ("[]", "not a JSON object"),
    ("[" * 100_000, "nesting too deep"),
    ('{"id": 7}', 'no "id"'),
    (json.dumps({"id": "x" * 257}), "longer than the limit of 256 bytes"),
], ids=["empty", "cut", "garbage", "array", "deep", "no-id", "long-id"])
def test_malformed_state(hook, mock, stage, text, words):
    says(hook, hook.run(stage, state=text), words)
    assert mock.received == []


def test_huge_state_is_read_to_its_end(hook, mock, state):
    text = json.dumps({**state, "annotations": {"big": "x" * (32 << 20)}}).encode()
    with hook.start("prestart", "--timeout", "60s", stderr=subprocess.DEVNULL) as process:
        assert process.stdin.write(text) == len(text)
    assert process.returncode == 0
    assert "larger than the limit" in hook.logged()


def test_endless_state(hook):
    result = hook.run("prestart", "--timeout", "300ms", before="exec </dev/zero", timeout=20)
    says(hook, result, "larger than the limit", *LATE)


@both_stages
def test_input_that_never_ends(hook, stage):
    with hook.start(stage, "--timeout", "300ms", preexec_fn=block_all_signals) as process:
        process.stdin.write(b'{"id": ')
        assert process.wait(20) == 0
    logged = hook.logged()
    assert any(words in logged for words in LATE)


def test_whole_state_on_an_input_that_stays_open_is_used(hook, mock, state):
    with hook.start("prestart", "--timeout", "3s") as process:
        process.stdin.write(json.dumps(state).encode())
        assert process.wait(TIMEOUT) == 0
    assert mock.only_registration().pidfd_pid == state["pid"]


@pytest.mark.parametrize("reaped", [True, False], ids=["reaped", "zombie"])
def test_pid_that_is_gone(hook, mock, reaped):
    with subprocess.Popen(["true"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        if reaped:
            process.wait()
        says(hook, hook.run("prestart", state={"id": "a", "pid": process.pid}), f"pid {process.pid}, is gone")
    assert mock.only_registration().message["descriptors"] == []


@pytest.mark.parametrize("pid", [None, 0, -1, "1", 1.5, 2**32 + 1])
def test_unusable_pid(hook, mock, pid):
    says(hook, hook.run("prestart", state={"id": "a", "pid": pid}), "gave no pid")
    assert "pid" not in mock.only_registration().message


@pytest.mark.parametrize("flags, words", [
    (["--sokcet=x"], "unknown flag --sokcet=x"),
    (["-xy"], "unknown flag -xy"),
    (["--timeout", "soon"], "--timeout: "),
    (["--timeout", "0"], "--timeout: "),
    (["--timeout"], "--timeout needs a value"),
    (["extra"], 'unexpected argument "extra"'),
    (["--runtime-root", "x"], "for adopt alone"),
])
def test_a_bad_flag_costs_that_flag_alone(hook, mock, state, flags, words):
    says(hook, hook.run("prestart", *flags, state=state), words)
    assert mock.only_registration().pidfd_pid == state["pid"]


@pytest.mark.parametrize("path, words", [("", "is empty"), ("/" + "x" * 200, "longer than")])
def test_bad_socket_path(hook, state, path, words):
    says(hook, hook.run("prestart", "--socket", path, state=state), words)


@pytest.mark.parametrize("arguments", [[], ["prestrat"]])
def test_unknown_command_fails_for_a_person_but_not_for_a_runtime(hook, state, folder, arguments):
    assert "give one of prestart" in hook.run(*arguments, status=2).stderr
    (folder / "state").write_text(json.dumps(state))
    says(hook, hook.run(*arguments, before=f"exec <{folder}/state"), "give one of prestart")


def test_help_and_version(hook):
    assert hook.run("--help").stdout.startswith("Usage: ociperf-hook")
    assert hook.run("--version").stdout.startswith("ociperf-hook ")


@pytest.mark.parametrize("name", ["SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTERM"])
def test_crash(hook, state, name):
    with never_accepting(hook.socket_path, 1) as listener, \
            hook.start("prestart", "--timeout", "60s", preexec_fn=block_all_signals) as process:
        process.stdin.write(json.dumps(state).encode())
        process.stdin.close()
        listener.settimeout(TIMEOUT)
        with listener.accept()[0]:
            process.send_signal(signal.Signals[name])
            assert process.wait(20) == 0
    assert "crashed" in hook.logged()


def test_the_fail_open_timer_ends_a_stage_that_missed_its_deadline(hook):
    """A stopped process stands for one that is stuck between two waits."""
    def status():
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        return dict(line.split(":\t", 1) for line in lines)

    def has_alarm(mask):
        return int(status()[mask], 16) >> (signal.SIGALRM - 1) & 1

    with hook.start("prestart", "--timeout", "2s", preexec_fn=block_all_signals) as process:
        wait_until(lambda: runs_the_hook(process) and has_alarm("SigCgt") and status()["State"][0] == "S")
        process.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: has_alarm("ShdPnd"), "the timer")
        finally:
            process.send_signal(signal.SIGCONT)
        assert process.wait(20) == 0
    assert "gave up at the deadline" in hook.logged()


def test_out_of_memory(hook, mock):
    if b"__asan_init" in HOOK.read_bytes():
        pytest.skip("a sanitizer needs more address space")
    text = '{"id": "a", "x": [' + "{}," * 1_000_000 + "{}]}"
    assert hook.run("prestart", state=text, before="ulimit -v 30000").stderr != ""
    assert mock.received == []


@pytest.mark.parametrize("stream", ["full", "broken"])
def test_unusable_stderr(hook, mock, state, stream):
    reader, writer = os.pipe()
    if stream == "full":
        os.set_blocking(writer, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(writer, bytes(4096))
        os.set_blocking(writer, True)
    else:
        os.close(reader)

    with hook.start("prestart", "--timeout", "60s", "--wrong", stderr=writer) as process:
        process.stdin.write(json.dumps(state).encode())
    assert process.returncode == 0
    assert "unknown flag" in hook.logged()
    assert mock.only_registration().pidfd_pid == state["pid"]
    os.close(writer)
    if stream == "full":
        os.close(reader)


def test_closed_output(hook, mock, state):
    mock.answer = lambda request: done(warnings=["mind this"])
    hook.run("prestart", "--wrong", state=state, before="exec >&- 2>&-")
    assert "mind this" in hook.logged()


def test_closed_input(hook):
    says(hook, hook.run("prestart", before="exec <&-"), "it is empty")


def test_system_log_has_priority_and_program(hook, state):
    hook.run("prestart", "--wrong", state=state)
    warning, failure = hook.logged().splitlines()
    assert warning.startswith("<28>ociperf-hook: unknown flag")
    assert failure.startswith("<27>ociperf-hook: container by-hand is not counted")


def test_stuck_system_log(hook, mock, state):
    with contextlib.ExitStack() as senders, pytest.raises(BlockingIOError):
        while True:
            sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
            senders.enter_context(sender).sendto(b"x", str(hook.dev / "log"))
    assert "unknown flag" in hook.run("prestart", "--wrong", state=state).stderr
    assert mock.only_registration().pidfd_pid == state["pid"]


def test_system_log_on_a_stream_socket(hook):
    (hook.dev / "log").unlink()
    with never_accepting(hook.dev / "log", 8) as listener:
        hook.run("prestart")
        listener.setblocking(False)
        with listener.accept()[0] as connection:
            assert b"it is empty" in connection.recv(4096)


def test_a_store_that_hangs_costs_the_name_alone(hook, mock, state, folder, monkeypatch):
    """Nothing serves this FUSE mount, so a path into it waits, and no signal handler can run."""
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # which would wait for the stuck thread
    try:
        fuse = os.open("/dev/fuse", os.O_RDWR)
    except OSError as failure:
        unavailable(f"needs FUSE: {failure}")
    (folder / "store").mkdir()
    mount = f"mount -i -c -t fuse -o fd={fuse},rootmode=40000,user_id=0,group_id=0 none {folder}/store"
    try:
        result = hook.run("prestart", "--timeout", "3s", before=mount, pass_fds=[fuse], timeout=20,
                          state={**state, "bundle": f"{folder}/store/by-hand/userdata"})
    finally:
        os.close(fuse)
    says(hook, result, "took too long")
    assert mock.only_registration().pidfd_pid == state["pid"]


def test_containers_start_beside_a_hung_collector(engine, socket_path):
    engine.set_hooks(bundle.hooks(socket_path, timeout="200ms"))
    with never_accepting(socket_path, 8):
        assert engine.run("echo", "ran").stdout == "ran\n"
