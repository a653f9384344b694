"""`ociperf top`: its rates when piped, and its screen in tmux."""

import itertools
import json
import re

import pytest

from harness.mock_collector import MockCollector, done
from harness.process import Process
from harness.terminal import Terminal
from harness.waiting import wait_until

COLOUR = re.compile(r"\x1b\[(?:\d+;)*[349][0-7]m")


def made_run(name, step, cpu=1.0, state="running", quality=(), started=1000, **events):
    """A run whose counts grow by these amounts with each listing. An event of None is unknown."""
    events = {"page_faults": 0, "context_switches": 0, **events}
    return {"id": name, "name": name, "image": "shop:2", "uid": 0, "state": state, "started": started,
            "cgroup": {"id": 7}, "cpu_seconds": cpu and cpu * step, "quality": quality,
            "events": {event.replace("_", "-"): {"value": None, "error": "no counter is free"}
                       if growth is None else {"value": growth * step} for event, growth in events.items()}}


@pytest.fixture
def serve(socket_path):
    """serve(runs_at) has a mock collector list runs_at(1), runs_at(2) and so on."""
    with MockCollector(socket_path) as mock:
        def start(runs_at):
            steps = itertools.count(1)
            mock.answer = lambda request: b"".join(json.dumps({"type": "run", "run": run}).encode() + b"\n"
                                                   for run in runs_at(next(steps))) + done()
        yield start


@pytest.fixture
def top(cli, folder):
    def start(*arguments, environment=(), **size):
        return Terminal(folder / "tmux", "env", *environment, cli.program, "top", "--socket", cli.socket,
                        "--interval", "200ms", *arguments, **size)
    return start


def one_round(cli):
    return {row["name"]: row for row in cli.json("top", "-i", "100ms", "-n", 1)["containers"]}


def names(lines):
    return [line.split()[0] for line in lines[2:-3] if line]


def test_rates_add_up_to_the_known_count_of_a_job_that_came_and_went(collector, runc, cli):
    process = Process(cli.command_line("top", "--socket", cli.socket, "--json", "-i", "300ms"))

    def rows():
        rounds = [json.loads(line) for line in process.stdout.split("\n")[:-1]]
        return [(row, each["seconds"]) for each in rounds for row in each["containers"]]

    try:
        wait_until(lambda: "\n" in process.stdout, "the first round")
        runc.run("faults", 50_000, id="job")
        wait_until(lambda: any(row["state"] == "ended" for row, _ in rows()), "the job's end")
    finally:
        process.kill()
    total = sum(row["rates"]["page-faults"] * seconds for row, seconds in rows())
    assert total == pytest.approx(cli.count("job"), rel=0.1) and total > 45_000


def test_unknown_is_never_zero(cli, serve):
    serve(lambda step: [
        made_run("known", step, cycles=1000, instructions=1500),
        made_run("blind", step, cpu=None, page_faults=None, cycles=None, instructions=None),
        made_run("falling", 10 - step, page_faults=5, quality=["multiplexed"]),
        *([made_run("adopted", 99, page_faults=5, quality=["late-start"])] if step % 2 == 0 else []),
        made_run("over", 1, state="ended")])
    rows = one_round(cli)
    assert list(rows) == ["known", "adopted", "blind", "falling"]
    assert (rows["known"]["ipc"], rows["known"]["rates"]["page-faults"]) == (1.5, 0)
    for name in "adopted", "blind", "falling":
        assert (rows[name]["cpus"], rows[name]["ipc"], rows[name]["rates"]["page-faults"]) == (None,) * 3

    table = cli("top", "-i", "100ms", "-n", 1).stdout
    assert re.search(r"^blind +unknown +unknown +0 +unknown +shop:2$", table, re.M)
    assert ">=" in table and "page-faults is unknown: no counter is free" in table


def test_an_unknown_ipc_says_why(cli, serve):
    serve(lambda step: [made_run("web", step, cycles=None, instructions=1500)])
    assert "cycles is unknown: no counter is free" in cli("top", "-i", "100ms", "-n", 1).stdout


def test_the_sum_has_nested_cgroups_once(cli, serve):
    paths = {"slice": "/a", "inner": "/a/b/c", "beside": "/ab"}
    serve(lambda step: [{**made_run(name, step), "cgroup": {"id": 7, "path": path}}
                        for name, path in paths.items()])
    summary, _, *rows = cli("top", "-i", "100ms", "-n", 1).stdout.splitlines()
    cpus = {row.split()[0]: float(row.split()[1]) for row in rows}
    total = float(re.findall(r"3 containers, ([\d.]+) CPUs", summary)[0])
    assert total == pytest.approx(cpus["slice"] + cpus["beside"], abs=0.02)


def test_a_restarted_container_is_not_compared_with_its_earlier_run(cli, serve):
    serve(lambda step: [made_run("web", 1, page_faults=9000 if step == 1 else 100, started=step)])
    result = cli.json("top", "-i", "100ms", "-n", 1)
    assert result["containers"][0]["rates"]["page-faults"] * result["seconds"] == pytest.approx(100)


def test_piped_it_prints_a_plain_table_for_each_round(cli, serve):
    serve(lambda step: [made_run(name, step) for name in ("b\x1b[2J", "a", "other")])
    text = cli("top", "-i", "100ms", "-n", 2, "--sort", "name", "--filter", "B\x1b").stdout
    assert text.count("1 of 3 containers") == text.count("\nb\\x1b[2J ") == 2 and "\x1b" not in text


@pytest.mark.parametrize("option, value", [("--sort", "size"), ("--interval", "1ms"), ("--count", "0"),
                                           ("--filter", "x" * 257)])
def test_wrong_usage(cli, option, value):
    assert option in cli("top", option, value, status=2).stderr


def test_with_no_collector_it_says_so(top):
    with top() as terminal:
        assert "start ociperfd" in "".join(terminal.wait("exited 1"))


def test_sorting_and_filtering(top, serve):
    serve(lambda step: [made_run("api", step, 0.1, page_faults=900),
                        made_run("web", step, 0.4, page_faults=20),
                        made_run("db", step, 0.2, page_faults=None, quality=["gap"])])
    with top() as terminal:
        for keys, title, order in (((), "▼CPUS", ["web", "db", "api"]),
                                   (("r",), "▲CPUS", ["api", "db", "web"]),
                                   ((">", ">"), "▼FAULTS", ["api", "web", "db"]),
                                   (("r",), "▲FAULTS", ["web", "api", "db"]),
                                   ((">",), "▲NAME", ["api", "db", "web"]),
                                   (("/", "B", "q", "BSpace", "Enter"), "▲NAME", ["db", "web"]),
                                   (("Escape",), "▲NAME", ["api", "db", "web"])):
            terminal.press(*keys)
            terminal.wait(lambda lines: title in lines[1] and names(lines) == order)
        terminal.press("Home", "Down")
        terminal.wait("gap: counting stopped")
        terminal.press("q")
        terminal.wait("exited 0")


def test_it_follows_resizes_and_scrolls(top, serve):
    serve(lambda step: [made_run(f"job-{i:02}", step, 0.01, cycles=10**9, instructions=2 * 10**9,
                                 page_faults=800, cache_misses=10**6, branch_misses=10**4,
                                 context_switches=5)
                        for i in range(40)])
    with top("--sort", "name", width=80, height=12) as terminal:
        terminal.wait(lambda lines: len(names(lines)) == 7 and "CPUs" in lines[0])
        terminal.press("End")
        titles = terminal.wait(lambda lines: "job-39" in lines[8] and lines[0].endswith("rows 34-40"))[1]
        assert "QUALITY" in titles and "CACHE" in titles and "BRANCH" not in titles
        terminal.resize(1, 1)
        terminal.wait(lambda lines: len(lines) == 1)
        terminal.resize(30, 5)
        terminal.wait(lambda lines: "job-39" in lines[-2] and "quit" in lines[-1])
        terminal.resize(120, 45)
        terminal.wait(lambda lines: len(names(lines)) == 40 and "shop:2" in lines[2] and "quit" in lines[44])


def test_a_narrow_screen_drops_empty_columns_first(top, cli, serve):
    serve(lambda step: [{**made_run("web", step, page_faults=5, cycles=None, instructions=None),
                         "cpu_wait_seconds": 0.1 * step, "cpu_throttled_seconds": 0, "io_wait_seconds": 0,
                         "memory_wait_seconds": 0, "peak_memory_bytes": 3 * 2**20}])
    with top(width=150) as terminal:
        terminal.wait(lambda lines: {"THROTTLED", "MEM-WAIT"} < set(lines[1].split())
                      and "3.0MiB" in lines[2])
        terminal.resize(70, 20)
        terminal.wait(lambda lines: lines[1].split()[1:6] == "▼CPUS WAIT PEAK-MEM FAULTS/s QUALITY".split())
    assert max(map(len, cli("top", "-i", "100ms", "-n", 1).stdout.splitlines())) <= 100
    assert one_round(cli)["web"]["peak-mem"] == 3 * 2**20


def test_a_key_opens_why_and_another_lists_the_keys(collector, crun, top):
    crun.start("hold", id="idle").wait_held()
    with top() as terminal:
        terminal.wait("idle")
        with collector.paused():
            terminal.press("w")
            terminal.wait("Watching 'idle'")
            terminal.press("?")
            terminal.wait("reverse the order")
            terminal.press("Escape")
        assert terminal.wait("Next:")[0].endswith("sleeping")
        terminal.press("Escape")
        terminal.wait("SWITCHES/s")


@pytest.mark.parametrize("setting, coloured", [("NO_COLOR=", True), ("NO_COLOR=1", False)])
def test_no_color(top, serve, setting, coloured):
    serve(lambda step: [made_run("web", step), made_run("db", step, 0.1, quality=["gap"])])
    with top(environment=[setting]) as terminal:
        terminal.wait("CPUs")
        assert bool(COLOUR.search("".join(terminal.lines(escapes=True)))) == coloured


def test_a_dumb_terminal_gets_tables(top, serve):
    serve(lambda step: [made_run("web", step)])
    with top("-n", 1, environment=["TERM=dumb"]) as terminal:
        assert any(line.startswith("web ") for line in terminal.wait("exited 0"))


def test_names_stay_text_and_in_their_column(top, serve):
    hostile = {"\x1b[2J\x1b]0;x\x07": r"\x1b[2J\x1b]0;x\x07", "a\nb\u202e": r"a\x0ab\u202e", "%s%n": "%s%n",
               "x" * 256: "xxx…", "漢字" * 40: "漢字漢…"}
    serve(lambda step: [made_run(name, step) for name in hostile])
    with top(environment=["LC_ALL=C"], width=90) as terminal:
        rows = terminal.wait("CPUs")[2:2 + len(hostile)]
    assert all(any(shown[-4:] in row.split()[0] for row in rows) for shown in hostile.values())
    assert len({len(row) + row.count("漢") + row.count("字") for row in rows}) == 1


@pytest.mark.slow
def test_the_functions_of_the_selected_container(collector, runc, top):
    runc.start("hold", id="idle").wait_held()
    runc.start("burn", 0, id="worker")
    with top() as terminal:
        terminal.wait(lambda lines: names(lines) == ["worker", "idle"])
        terminal.press("Enter")
        assert terminal.wait("FUNCTION")[4].endswith(" burning")
        with collector.paused():
            terminal.press("Escape")
            terminal.wait("SWITCHES/s")
            terminal.press("Down", "f")
            terminal.wait("Recording 'idle'")
        terminal.wait("Profile of 'idle'")


def test_it_outlasts_the_collector(collector, runc, top):
    runc.start("hold", id="web").wait_held()
    with top(width=60) as terminal:
        terminal.wait("web")
        collector.stop()
        assert "web" not in "".join(terminal.wait("no collector listens"))
        collector.start()
        terminal.wait(lambda lines: names(lines) == ["web"] and "CPUs" in lines[0])
