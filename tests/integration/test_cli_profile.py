"""What `ociperf profile` makes of known stacks."""

import contextlib
import gzip
import json
import os
import pty
import re
import resource
import signal
import socket
import subprocess
import unicodedata

import pytest

from harness.made_profiles import HOSTILE_NAMES, PERIOD, SHOP, Frame, Stack, encode, part
from harness.mock_collector import MockCollector, done, error
from harness.paths import CLI
from harness.tools import TIMEOUT, run

QUALITY = "200 samples, 0 lost, 8.0% cut stacks, 2.4% unnamed frames"
RECORDING = b'{"type": "recording", "duration": 3600}\n'


@pytest.fixture
def mock(socket_path):
    with MockCollector(socket_path) as collector:
        reply_with(collector, part(SHOP))
        yield collector


def reply_with(mock, *parts):
    mock.answer = lambda request: b"".join(parts) + done()


def rows(table):
    return {name: (float(own), float(total))
            for own, total, name in re.findall(r"^ *([\d.]+)% +([\d.]+)% +\S+ +\S+ +(.*)$", table, re.M)}


@pytest.mark.parametrize("arguments, members", [
    (("web",), {"container": "web"}),
    (("--image", "shop:2"), {"image": "shop:2"}),
    (("image:shop:2", "--since", "2020-01-01T00:00Z", "--limit", "3"),
     {"image": "shop:2", "from": 1577836800, "limit": 3}),
    (("--all", "--until", "2020-01-01T00:10Z"), {"all": True, "from": 1577836800, "until": 1577837400}),
    (("web", "-d", "200ms", "-F", "997", "-e", "page-faults"),
     {"container": "web", "duration": 0.2, "frequency": 997, "event": "page-faults"})])
def test_the_request_has_only_what_was_asked(cli, mock, arguments, members):
    cli("profile", *arguments)
    assert mock.received[0].message == {"version": 1, "request": "profile", **members}


@pytest.mark.parametrize("arguments, words", [
    ((), "CONTAINER or --image is missing"), (("",), "is missing"), (("a", "b"), "give one CONTAINER"),
    (("a", "--image", "b"), "not both"), (("a", "--format", "svg"), "top, folded, pprof or html"),
    (("a", "-d", "0"), "--duration: "), (("a", "-F", "0"), "--frequency: "), (("a", "-n", "0"), "--rows: "),
    (("a", "-n", "3", "-f", "html"), "only for the table"), (("a", "--json"), "unknown option"),
    (("image:",), "name is missing"), (("a", "--limit", "1"), "runs of image:REF"),
    (("image:a", "--since", "1h", "-d", "1s"), "not for a new recording"),
    (("image:a", "--since", "soon"), "not a time"), (("a", "--sort", "name"), "self or total"),
    (("a", "--split", "cpu"), "process or thread"), (("a", "--split", "thread", "-f", "html"), "only for"),
    (("a", "--all"), "not both"), (("--all", "-d", "1s"), "not for a new recording"),
    (("a", "--since", "1h", "--until", "2h"), "not after --since"), (("a", "--until", "soon"), "--until: "),
    (("a", "-o", "x.svg"), "use .html for a flame graph")])
def test_wrong_usage_asks_nothing(cli, mock, arguments, words):
    assert words in cli("profile", *arguments, status=2).stderr
    assert not mock.received


def test_the_table_counts_recursion_once(cli, mock):
    result = cli("profile", "web")
    assert result.stdout.startswith(
        f"Profile of 'web' (shop:2): 2.00s of CPU time in 5.00s, sampled at 99 Hz\n{QUALITY}\n")
    assert list(rows(result.stdout).items()) == [
        ("parse", (60, 60)), ("walk", (20, 20)), ("vfs_write", (12, 12)), ("[unnamed]", (8, 8)),
        ("main", (0, 92)), ("serve", (0, 92)), ("write", (0, 12))]
    assert result.stderr == ""


def test_the_table_folds_each_file_s_unnamed_frames(cli, mock):
    a, b, other = Frame(None, "/bin/a", 1), Frame(None, "/bin/a", 2), Frame(None, "/bin/other", 1)
    reply_with(mock, part([Stack([a, b], 5), Stack([a], 3), Stack([b, other], 2)]))
    assert [line.split() for line in cli("profile", "web").stdout.splitlines() if "%  " in line] == [
        ["80.00%", "100.00%", "8", "a", "[unnamed]"], ["20.00%", "20.00%", "2", "other", "[unnamed]"]]
    assert "a+0x1;a+0x2 " in cli("profile", "web", "--format", "folded").stdout


def test_a_long_table_says_what_it_leaves_out(cli, mock):
    reply_with(mock, part([Stack([f"f{i}"], 1) for i in range(50)]))
    for arguments, count in ((), 40), (("--rows", "3"), 3), (("--rows", "all"), 50):
        table = cli("profile", "web", *arguments).stdout
        assert len(rows(table)) == count
        assert (f"and {50 - count} more" in table) == (count < 50)


def test_folded_stacks_mark_the_cut_and_keep_quality_apart(cli, mock):
    reply_with(mock, part([*SHOP[1:], *(Stack(["main", "serve", Frame("parse", offset=at)], 60)
                                        for at in (1, 2))]))
    result = cli("profile", "web", "--format", "folded")
    assert result.stdout.splitlines() == [
        f"packer;[cut stack];libz.so.1+0x4a2f {16 * PERIOD}", f"shop;main;serve;parse {120 * PERIOD}",
        f"shop;main;serve;walk;walk;walk {40 * PERIOD}", f"shop;main;serve;write;vfs_write {24 * PERIOD}"]
    assert QUALITY in result.stderr and "stack-size" in result.stderr


def test_a_thread_with_an_empty_name_keeps_its_place_in_folded_stacks(cli, mock):
    reply_with(mock, part([Stack(["main"], 1, comm="")]))
    assert cli("profile", "web", "--format", "folded").stdout == f"[unknown];main {PERIOD}\n"


@pytest.mark.parametrize("form", ["top", "folded", "html"])
def test_names_stay_text(cli, mock, form):
    stacks = [Stack([Frame(name, name), name], 1, comm=f"#{name}") for name in HOSTILE_NAMES]
    reply_with(mock, part(stacks, name="\x1b]0;x\x07", warnings=["\x1b[2J</script>"]))
    result = cli("profile", "web", "--format", form)
    text = (result.stdout + result.stderr).replace("\n", "")
    assert not [character for character in text if unicodedata.category(character).startswith("C")]
    if form == "folded":
        lines = result.stdout.splitlines()
        assert len(lines) == len(stacks)
        assert all(re.fullmatch(rf"[^#;][^;]*;[^;]+;[^;]+(?<! \d\d) {PERIOD}", line) for line in lines)
    if form == "html":
        assert result.stdout.count("<script") == result.stdout.count("</script") == 2


@pytest.mark.parametrize("form", ["top", "folded", "pprof", "html"])
def test_every_format_carries_the_quality(cli, mock, folder, form):
    reply_with(mock, part(SHOP, lost=7, warnings=["the worker was replaced"]))
    stderr = cli("profile", "web", "--format", form, "-o", folder / "out").stderr
    data = (folder / "out").read_bytes()
    text = gzip.decompress(data).decode("latin-1") if form == "pprof" else data.decode()
    for carrier in [stderr] if form == "folded" else [stderr, text]:
        assert all(words in carrier for words in ("the worker was replaced", "ring-size", "stack-size"))
        assert QUALITY.replace("0 lost", "7 lost") in carrier or '"lost":7,"cut":0.08,' in carrier


@pytest.mark.parametrize("stacks, hint", [
    (b"", "nothing was sampled"), ([Stack(["main"], 5)], "few samples"),
    ([Stack([Frame(None)], 100)], "/usr/bin/shop has the most unnamed frames: leave it unstripped"),
    ([Stack([Frame(None, "[jit]")], 100)], "/tmp/perf-PID.map"),
    ([Stack([Frame(None, "[kernel]")], 100)], "kptr_restrict"), ([Stack(["main"], 100)], None)])
def test_the_hint_fits_the_lack(cli, mock, stacks, hint):
    reply_with(mock, part(stacks))
    hints = re.findall("^hint: .*", cli("profile", "web").stdout, re.M)
    assert [hint in line for line in hints] == ([True] if hint else [])


def jit(process, *others, **members):
    return [Stack([Frame(None, "[jit]")], 100, process=process, **members),
            *(Stack([Frame("f", file)], 1, process=name) for name, file in others)]


@pytest.mark.parametrize("stacks, hint, wrong", [
    (jit("app", ("helper", "/bin/node"), ("app", "/jdk/libjvm.so")), "DumpPerfMapAtExit", "node"),
    (jit("app", ("helper", "/jdk/libjvm.so"), ("app", "/lib/libnode.so.108")), "--perf-basic-prof", "-XX"),
    (jit("java", cut="rules"), "PreserveFramePointer", "stack-size"),
    (jit("luajit"), "perf-PID.map", "node"),
    ([Stack([Frame(None, "/usr/bin/python3.11")], 100)], "Python 3.9 and BPF", "symbols"),
    ([Stack([Frame(None, "/lib/libpython3.13.so.1.0")], 100)], "-X perf` adds", "3.12"),
    ([Stack(["f"], 100, cut="rules")], "end in /usr/bin/shop", "stack-size"),
    ([Stack(["f"], 100, cut=True)], "100.0% cut", "hint")])
def test_a_hint_is_for_that_program(cli, mock, stacks, hint, wrong):
    reply_with(mock, part(stacks))
    table = cli("profile", "web").stdout
    assert hint in table and wrong not in "".join(re.findall("^hint: .*", table, re.M))


def test_no_hint_names_a_remedy_that_cannot_help(cli, mock):
    reply_with(mock, part([Stack([Frame(None)], 100, cut="size")], stack_size=60 << 10, lost=9,
                          lost_elsewhere=9, warnings=["/usr/bin/shop has no names: it was gone"]))
    assert not re.search("stack-size|ring-size|symbols", cli("profile", "web").stdout)


def test_the_figures_go_by_weight_and_the_rate_is_the_true_one(cli, mock):
    reply_with(mock, part([Stack(["early"], 500, period=PERIOD // 50), Stack([Frame(None)], 90, cut=True)]))
    table = cli("profile", "web").stdout
    assert "sampled at a mean of 590 Hz\n590 samples, 0 lost, 90.0% cut stacks, 90.0% unnamed" in table


def test_an_image_is_headed_as_one_and_a_restart_makes_no_second_run(cli, mock):
    reply_with(mock, part(SHOP), part(SHOP, "web", **{"from": 1766640010, "until": 1766640015}))
    assert cli("profile", "image:shop").stdout.startswith("Profile of 'shop:2' (1 run): 4.00s")
    assert cli("profile", "web").stdout.startswith("Profile of 'web' (shop:2): 4.00s")


def test_the_table_sorts_by_total(cli, mock):
    assert list(rows(cli("profile", "web", "--sort", "total", "-n", 3).stdout)) == ["main", "serve", "parse"]


TEAM = [Stack(["main", "serve"], 50, "worker-1", process="shop", pid=7),
        Stack(["main", "serve"], 25, "worker-2", process="shop", pid=8),
        Stack(["main", "sweep"], 15, "gc", process="shop", pid=7),
        Stack(["main", "pack"], 10, "gc", process="a-long-process-", pid=9)]


@pytest.mark.parametrize("kind, expected", [
    ("process", {"Process 'shop' (pid 7): 65.00%": {"serve": 50, "sweep": 15},
                 "Process 'shop' (pid 8): 25.00%": {"serve": 25},
                 "Process 'a-long-process-' (pid 9): 10.00%": {"pack": 10}}),
    ("thread", {"Thread 'worker-1': 50.00%": {"serve": 50}, "Thread 'gc': 25.00%": {"sweep": 15, "pack": 10},
                "Thread 'worker-2': 25.00%": {"serve": 25}})])
def test_the_table_splits(cli, mock, kind, expected):
    reply_with(mock, part(TEAM))
    tables = cli("profile", "web", "--split", kind).stdout.split("\n\n")[1:]
    assert [(table.splitlines()[0], {name: own for name, (own, _) in rows(table).items() if own})
            for table in tables] == list(expected.items())


@pytest.mark.parametrize("arguments, samples", [
    (("--process", "shop"), 90), (("--process", "7"), 65), (("--thread", "worker-*"), 75),
    (("--process", "shop", "--thread", "gc"), 15), (("--process", "a-long-process-name"), 10)])
def test_a_profile_is_filtered(cli, mock, arguments, samples):
    reply_with(mock, part(TEAM))
    folded = cli("profile", "web", "-f", "folded", *arguments).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == samples * PERIOD


def test_a_filter_that_matches_nothing_lists_what_there_is(cli, mock):
    reply_with(mock, part(TEAM))
    assert "has: shop, a-long" in cli("profile", "web", "--process", "shpo", status=1).stderr
    assert "has: worker-1, gc" in cli("profile", "web", "--process", "7", "--thread", "x", status=1).stderr


def test_runs_are_merged(cli, mock):
    reply_with(mock, part(SHOP, lost=1), part(b"", "idle"),
               part([Stack(["main", "serve"], 200)], "web2", lost=2, frequency=997))
    table = cli("profile", "--image", "shop:2").stdout
    assert "'shop:2' (3 runs): 4.00s of CPU time in 15.00s, sampled at 99 to 997 Hz" in table
    assert "400 samples, 3 lost" in table
    assert rows(table)["serve"] == (50, 96)


def test_runs_of_another_event_are_left_out_by_name(cli, mock):
    first, second = (part([Stack(["old"], 9)], name, event="cycles", unit="events", until=1766640001)
                     for name in "ab")
    reply_with(mock, first, part(SHOP), second)
    table = cli("profile", "--image", "shop:2").stdout
    assert QUALITY in table and "left out 2 earlier runs that sampled cycles" in table


@pytest.mark.parametrize("bad, words", [
    (lambda: part(encode(SHOP)[:-9], "bad"), "cut short"),
    (lambda: part(gzip.compress(b"\xff"), "bad"), "not in the form"),
    (lambda: part(SHOP, "bad").replace(b'"version": 1', b'"version": 2'), "another version"),
    (lambda: part(SHOP, "bad").replace(b'"lost"', b'"gone"'), "header"),
    (lambda: part(SHOP, "bad").replace(b'"base64": "', b'"base64": "?'), "base64")])
def test_a_damaged_run_costs_only_itself(cli, mock, bad, words):
    reply_with(mock, bad(), part(SHOP))
    table = cli("profile", "--image", "shop:2").stdout
    assert QUALITY in table and re.search(f"left out 1 run: the profile of 'bad'.*{words}", table)
    reply_with(mock, bad())
    assert words in cli("profile", "bad", status=1).stderr


@pytest.mark.parametrize("name, start", [
    ("a.html", b"<!DOCTYPE"), ("a.HTM", b"<!DOCTYPE"), ("a.pprof", b"\x1f\x8b"), ("a.pb.gz", b"\x1f\x8b"),
    ("a.folded", b"packer;"), ("a.txt", b"Profile of"), ("a", b"Profile of")])
def test_the_suffix_picks_the_format_unless_one_is_named(cli, mock, folder, name, start):
    result = cli("profile", "web", "-o", folder / name)
    assert (folder / name).read_bytes().startswith(start) and result.stdout == ""
    cli("profile", "web", "-o", folder / name, "--format", "folded")
    assert (folder / name).read_bytes().startswith(b"packer;")


@pytest.mark.parametrize("name", ["missing/a.html", "."])
def test_an_unwritable_file_is_found_before_recording(cli, mock, folder, name):
    assert "cannot write" in cli("profile", "web", "-o", folder / name, status=1).stderr
    assert not mock.received


def test_only_a_whole_profile_replaces_the_old_file(cli, mock, folder):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    old, link = folder / "old", folder / "link.html"
    old.write_text("old")
    old.chmod(0o640)
    link.symlink_to(old)
    before = sorted(folder.iterdir())

    full = run(CLI, "profile", "web", "--socket", cli.socket, "-o", link, status=1,
               preexec_fn=limit_file_size)
    assert "cannot write" in full.stderr
    for ending in error("no such container"), b"":
        mock.answer = lambda request: part(SHOP) + ending
        cli("profile", "web", "-o", link, status=1)
    assert old.read_text() == "old"

    reply_with(mock, part(SHOP))
    cli("profile", "web", "-o", link)
    assert old.read_text().startswith("<!DOCTYPE") and old.stat().st_mode & 0o777 == 0o640
    assert sorted(folder.iterdir()) == before and link.is_symlink()


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_may_be_named(cli, mock, name):
    assert QUALITY in cli("profile", "web", "-o", name).stdout


@pytest.fixture
def terminal():
    screen, device = pty.openpty()
    yield screen, device
    os.close(screen)
    os.close(device)


def test_pprof_is_not_written_to_a_terminal(mock, socket_path, terminal):
    result = subprocess.run([CLI, "profile", "web", "--socket", socket_path, "--format", "pprof"],
                            stdout=terminal[1], stderr=subprocess.PIPE, timeout=TIMEOUT)
    assert result.returncode == 2 and b"add -o FILE" in result.stderr and not mock.received


@contextlib.contextmanager
def recording(socket_path, stderr, *arguments):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(socket_path))
        listener.listen()
        listener.settimeout(TIMEOUT)
        with subprocess.Popen([CLI, "profile", "web", "--socket", socket_path, *arguments], text=True,
                              stdout=subprocess.PIPE, stderr=stderr, env={"TERM": "xterm"}) as process:
            with listener.accept()[0] as connection:
                connection.settimeout(TIMEOUT)
                assert json.loads(connection.recv(4096))["request"] == "profile"
                yield process, connection


def test_a_terminal_shows_progress_and_ctrl_c_still_prints(socket_path, terminal):
    screen, device = terminal
    with recording(socket_path, device, "--timeout", "900ms") as (process, connection):
        connection.sendall(RECORDING)
        shown, reply = b"", part(SHOP) + done()
        while b"1s of 1h" not in shown:  # so the recording outlasts the timeout
            shown += os.read(screen, 4096)
            assert b"ociperf:" not in shown
        process.send_signal(signal.SIGINT)
        assert connection.recv(1)
        connection.sendall(reply)
        assert QUALITY in process.communicate(timeout=TIMEOUT)[0] and process.returncode == 0
    while not shown.endswith(b"\r\x1b[K"):
        shown += os.read(screen, 4096)


def test_a_pipe_gets_no_progress(cli, mock):
    reply_with(mock, RECORDING, part(SHOP))
    assert cli("profile", "web").stderr == ""


def test_a_collector_that_stays_silent_after_the_recording_is_given_up(socket_path):
    with recording(socket_path, subprocess.PIPE, "--timeout", "300ms") as (process, connection):
        connection.sendall(RECORDING.replace(b"3600", b"0.1"))
        assert "did not answer" in process.communicate(timeout=TIMEOUT)[1] and process.returncode == 1
