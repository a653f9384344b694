"""ociperfd's flags and its configuration file."""

import re
import signal

import pytest

from harness.paths import BIN, SOURCE
from harness.process import Process
from harness.tools import run
from harness.waiting import wait_until


def refused(collector, *flags, status):
    """The one line with which a collector refuses to start."""
    result = run(*collector.command_line(*flags), status=status)
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    return line


def counted_events(collector, cgroup):
    collector.cli("add", "--cgroup", cgroup.path, "--name", "job")
    return list(collector.cli.stat("job")["events"])


def test_help_and_version(unstarted_collector):
    assert run(*unstarted_collector.command_line("--help")).stdout.startswith("Usage: ociperfd")
    assert re.fullmatch(r"ociperfd \d+\.\d+\S*\n", run(*unstarted_collector.command_line("--version")).stdout)
    assert not unstarted_collector.state_dir.exists()


def test_every_flag_is_a_key_and_is_documented(unstarted_collector):
    flags = set(re.findall(r"^  --([a-z-]+)", run(BIN / "ociperfd", "--help").stdout, re.MULTILINE))
    keys = flags - {"config", "check-config", "help"}
    assert {"socket", "linger", "only-annotated"} <= keys
    manual = (SOURCE / "docs/reference/configuration.md").read_text()
    for key in keys:
        assert f"| `{key}` |" in manual
        unstarted_collector.config.write_text(f"{key} = {'~' * 5000}\n")
        assert f":1: {key}: " in refused(unstarted_collector, status=1)


def test_the_file_alone_sets_up_a_collector(unstarted_collector, folder):
    collector = unstarted_collector
    textfile = folder / "café #1 ; a=b.prom"
    collector.config.write_text(f"version = 1\nsocket = {collector.socket}\nstate-dir = {folder}/kept\n"
                                f'textfile = "{textfile}"\ninterval = 50ms\n'
                                f"runtime-root = {folder}/runc\nruntime-root = {folder}/crun\n")
    process = Process([BIN / "ociperfd", "--config", collector.config])
    try:
        wait_until(textfile.exists, "the textfile")
        assert collector.cli.ls() == []
        assert (folder / "kept").is_dir()
    finally:
        process.kill()


def test_a_flag_wins_and_other_keys_still_hold(unstarted_collector, cgroup):
    collector = unstarted_collector
    collector.config.write_text("events = cpu-migrations\nmax-containers = 1\n")
    collector.start("--events", "page-faults")
    assert counted_events(collector, cgroup.child("first")) == ["page-faults"]
    second = collector.cli("add", "--cgroup", cgroup.child("second").path, "--name", "second", status=1)
    assert "max-containers" in second.stderr


@pytest.mark.parametrize("text", [
    "# note\r\n\r\nevents = minor-faults,major-faults\r\n",
    "# note\revents = minor-faults,major-faults\r",
    "\ufeffevents = minor-faults,major-faults\n",
    "Only_Annotated = No\nEVENTS = Minor-Faults, MAJOR-FAULTS\n",
    "events=minor-faults;major-faults",
    "\tevents\u00a0=\u00a0minor-faults major-faults \t\n",
    "; note\nevents = minor-faults,major-faults # not cycles\n",
    'events = "minor-faults,major-faults" # note\n',
    "events = 'minor-faults,major-faults'\n",
    "events = “minor-faults,major-faults”\n",
], ids=["crlf", "cr", "bom", "case", "no-final-newline", "spaces", "comments", "double", "single", "curly"])
def test_forms_that_people_save(unstarted_collector, cgroup, text):
    unstarted_collector.config.write_bytes(text.encode())
    unstarted_collector.start()
    assert counted_events(unstarted_collector, cgroup) == ["minor-faults", "major-faults"]
    assert "ignored" not in unstarted_collector.log


@pytest.mark.parametrize("line, advice", [
    ("intervall = 5s", "did you mean 'interval'?"),
    ("colour = red", "`ociperfd --help` lists them"),
    ("interval: 5s", "write key = value"),
    ("[collector]", "this file has no sections"),
    ("linger = 2m", "already set on line 2"),
    ("interval = 1,5s", "write one like 200ms"),
    ("interval = 1ms", "from 10ms to 1d"),
    ("max-containers = 1,000", "from 1 to 100000"),
    ("only-annotated = maybe", "write true or false"),
    ("events = page-fautls", "did you mean 'page-faults'?"),
    ('textfile = "a.prom', "the quote is not closed"),
    ('textfile = "a" b', "follows the closing quote"),
    ("textfile = a.prom ; note", "start a comment with #, or quote the value"),
    ("textfile =", "give a path, or leave the setting out"),
    ("textfile = ~/a.prom", "write the whole path"),
    ("state-dir = $HOME/state", "write the whole path"),
    ("version = 2", "upgrade ociperf"),
    ("\x1b[2J = 1", "'\\x1b[2j'"),
])
def test_an_error_names_file_line_and_fix(unstarted_collector, line, advice):
    collector = unstarted_collector
    collector.config.write_bytes(f"# note\r\nlinger = 1m\r\n{line}\r\n".encode())
    message = refused(collector, status=1)
    assert message.startswith(f"ociperfd: {collector.config}:3: ")
    assert advice in message
    assert not collector.state_dir.exists()


@pytest.mark.parametrize("spoil, advice", [
    (lambda path: path.write_text("linger = 1m\n", encoding="utf-16"), "save it as UTF-8"),
    (lambda path: path.write_text("#" * (256 * 1024 + 1)), "larger than the limit"),
    (lambda path: path.unlink(), "No such file"),
    (lambda path: (path.unlink(), path.mkdir()), "Is a directory"),
], ids=["utf-16", "huge", "absent", "folder"])
def test_a_file_that_cannot_be_read_is_named(unstarted_collector, spoil, advice):
    spoil(unstarted_collector.config)
    message = refused(unstarted_collector, status=1)
    assert str(unstarted_collector.config) in message
    assert advice in message


@pytest.mark.parametrize("flags, advice", [
    (["--colour"], "'--colour' is not an option"),
    (["-linger", "5s"], "'-l' is not an option"),
    (["start"], "'start' is not an option"),
    (["--linger"], "'--linger' needs a value"),
    (["--runtime-root", "--only-annotated"], "'--runtime-root' needs a value"),
    (["--linger", "soon"], "--linger: 'soon' is not a duration"),
    (["--only-annotated=perhaps"], "write true or false"),
])
def test_wrong_usage_exits_2(unstarted_collector, flags, advice):
    assert advice in refused(unstarted_collector, *flags, status=2)


def test_runtime_roots_have_a_limit(unstarted_collector, folder):
    assert "at most 32 times" in refused(unstarted_collector, *["--runtime-root", folder] * 33, status=2)


@pytest.mark.parametrize("own, shared", [("--socket", "--state-dir"), ("--state-dir", "--socket")])
def test_a_second_collector_leaves_the_first_alone(collector, folder, own, shared):
    assert f"stop it, or choose another {shared}" in refused(collector, own, folder / "second", status=1)
    assert collector.cli.ls() == []


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=lambda stop: stop.name)
def test_a_signal_ends_it_after_a_last_write(unstarted_collector, cgroup, stop):
    collector = unstarted_collector
    process = Process(collector.command_line(interval="1d"))
    try:
        wait_until(lambda: "listens at" in process.stderr, "the collector's start")
        collector.cli("add", "--cgroup", cgroup.path, "--name", "last-minute")
        process.popen.send_signal(stop)
        process.wait(status=0)
    finally:
        process.kill()
    assert '"last-minute"' in collector.textfile_path.read_text()


def test_check_config_starts_nothing_and_leaves_a_collector_alone(collector, folder):
    collector.config.write_text("events = page-faults,page-fautls\n")
    result = run(*collector.command_line("--check-config", "--state-dir", folder / "unused"))
    assert result.stdout == f"{collector.config} is valid\n"
    assert "did you mean 'page-faults'?" in result.stderr
    assert not (folder / "unused").exists()
    assert collector.cli.ls() == []


def test_check_config_refuses_what_a_start_refuses(unstarted_collector, folder):
    collector = unstarted_collector
    long_socket = ["--socket", folder / ("s" * 200)]
    assert (refused(collector, "--check-config", *long_socket, status=1)
            == refused(collector, *long_socket, status=1))
    collector.config.write_text("\nlinger = soon\n")
    assert refused(collector, "--check-config", status=1) == refused(collector, status=1)


def test_the_example_has_every_setting_with_its_default(folder):
    """A new setting needs a line `#key = default` in contrib/ociperf.conf."""
    example = (SOURCE / "contrib/ociperf.conf").read_text()
    shown = dict(re.findall(r"^#([a-z-]+) = (.*)", example, re.MULTILINE))
    described = dict(re.findall(r"^  --([a-z-]+).*\n {8}(.*)", run(BIN / "ociperfd", "--help").stdout,
                                re.MULTILINE))
    assert set(shown) == set(described) - {"config", "check-config"}
    defaults = {key: found[1] for key in shown
                if (found := re.search(r"\(default: (\S+)\)$", described[key]))}
    assert defaults["linger"] == "2m"
    assert {key: shown[key] for key in defaults} == defaults

    # The example's groups need not exist on this machine.
    uncommented = re.sub(r"^#(?=[a-z])", "", example, flags=re.MULTILINE)
    (folder / "all.conf").write_text(re.sub(r"(?<=-group = ).*", "root", uncommented))
    assert run(BIN / "ociperfd", "--check-config", "--config", folder / "all.conf").stderr == ""
