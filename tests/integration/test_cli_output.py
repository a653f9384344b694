"""What the command line makes of a reply. A scripted collector gives those that a real one rarely does."""

import json
import os
import socket
import subprocess
import threading
import unicodedata

import jsonschema
import pytest

from harness import schemas
from harness.paths import CLI
from harness.tools import TIMEOUT

DONE = {"version": 1, "type": "done", "warnings": []}
NO_PMU = {"value": None, "error": "this machine has no hardware counters"}


def counted(value, ratio=1.0):
    return {"value": value, "raw": int(value * ratio), "running_ratio": ratio}


def a_run(**members):
    return {
        "id": "4f0c9d" * 10 + "abcd", "name": "web", "image": "localhost/shop:2", "image_id": None, "uid": 0,
        "state": "ended", "origin": "prestart", "pid": 4242, "pod": None,
        "cgroup": {"id": 8123, "path": "/machine.slice/web.scope"}, "namespaces": {}, "labels": {},
        "started": 1766640000.0, "ended": 1766640005.0, "elapsed_seconds": 5.0, "cpu_seconds": 1.25,
        "events": {"context-switches": counted(50), "page-faults": counted(1234567)},
        "quality": [], "warnings": [], **members}


def refused(**members):
    return a_run(state="refused", error="it has no cgroup of its own", cpu_seconds=None, events={},
                 cgroup=None, **members)


def reply_with(*runs):
    lines = [*({"type": "run", "run": run} for run in runs), DONE]
    for line in lines:
        schemas.validate(line, "reply")
    return "".join(json.dumps(line) + "\n" for line in lines)


@pytest.fixture
def listener(socket_path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(socket_path))
        listener.listen()
        listener.settimeout(TIMEOUT)
        yield listener


@pytest.fixture
def answer(listener):
    """Answers the next request with a text. Gives the list to which that request is added."""
    requests, threads = [], []

    def serve(text):
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as stream:
            requests.append(json.loads(stream.readline()))
            connection.sendall(text.encode())

    def start(text):
        threads.append(threading.Thread(target=serve, args=[text]))
        threads[-1].start()
        return requests

    yield start
    for thread in threads:
        thread.join()
    for request in requests:
        schemas.validate(request, "request")


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_stat_derives_rates_as_perf_stat_does(cli, answer):
    answer(reply_with(a_run(quality=["multiplexed"], events={
        "page-faults": counted(1234567), "cpu-migrations": counted(0), "cycles": counted(4_000_000_000),
        "instructions": counted(6_000_000_000), "cache-misses": counted(9_000_000, 0.5),
        "branch-misses": counted(3_000_000, 0.999999)})))
    lines = rows(cli("stat", "web").stdout)
    assert lines[lines.index("1.250000 seconds of CPU time # 0.250 CPUs utilized") + 1:][:8] == [
        "1,234,567 page-faults # 987.654 K per CPU second",
        "0 cpu-migrations # 0.000 per CPU second",
        "4,000,000,000 cycles # 3.200 GHz",
        "6,000,000,000 instructions # 1.50 instructions per cycle",
        "9,000,000 cache-misses # 1.50 per 1,000 instructions (scaled from 50.00%)",
        "3,000,000 branch-misses # 0.50 per 1,000 instructions (scaled from 99.99%)",
        "",
        "5.000000 seconds elapsed"]
    assert lines[-1].startswith("multiplexed: ") and "estimates" in lines[-1]


def test_a_ratio_needs_both_events_with_the_same_modifiers(cli, answer):
    answer(reply_with(a_run(events={"cycles": counted(1000), "instructions:k": counted(500),
                                    "cycles:u": counted(100), "instructions:u": counted(200)})))
    lines = rows(cli("stat", "web").stdout)
    assert "500 instructions:k # 400.000 per CPU second" in lines
    assert "200 instructions:u # 2.00 instructions per cycle" in lines


@pytest.mark.parametrize("event, instructions, figure", [
    ("L1-dcache-load-misses", {"instructions": counted(4000)}, "12.50 per 1,000 instructions"),
    ("cache-misses:u", {"instructions": counted(4000), "instructions:u": counted(1000)},
     "50.00 per 1,000 instructions"),
    ("cache-misses:k", {"instructions": counted(4000)}, "40.000 per CPU second"),
    ("cpu_core/cache-misses/u", {"instructions": counted(4000)}, "40.000 per CPU second"),
    ("cache-misses", {"instructions": counted(0)}, "40.000 per CPU second"),
    ("cache-misses", {"instructions": {"value": None, "error": "it never ran"}}, "40.000 per CPU second"),
    ("cache-references", {"instructions": counted(4000)}, "40.000 per CPU second"),
])
def test_misses_are_set_against_the_instructions_that_they_cover(cli, answer, event, instructions, figure):
    answer(reply_with(a_run(events={event: counted(50), **instructions})))
    assert f"50 {event} # {figure}" in rows(cli("stat", "web").stdout)


@pytest.mark.parametrize("cpu_seconds, line", [(None, "unknown seconds of CPU time"),
                                               (0.0, "0.000000 seconds of CPU time # 0.000 CPUs utilized")])
def test_stat_shows_unknown_with_its_reason_and_derives_nothing_from_it(cli, answer, cpu_seconds, line):
    answer(reply_with(a_run(cpu_seconds=cpu_seconds, warnings=["unknown event 'cylces'"],
                            events={"cycles": NO_PMU, "instructions": counted(2**64 - 1, 0)})))
    lines = rows(cli("stat", "web").stdout)
    assert line in lines
    assert "unknown cycles # this machine has no hardware counters" in lines
    assert "18,446,744,073,709,551,615 instructions (scaled from 0.00%)" in lines
    assert "warning: unknown event 'cylces'" in lines


def test_a_late_start_makes_cpus_utilized_a_lower_bound(cli, answer):
    answer(reply_with(a_run(quality=["late-start"])))
    assert "1.250000 seconds of CPU time # 0.250 CPUs utilized, or more" in rows(cli("stat", "web").stdout)


def test_stat_of_a_refused_run_gives_the_reason_and_no_numbers(cli, answer):
    answer(reply_with(refused()))
    output = cli("stat", "web").stdout
    assert "not counted: it has no cgroup of its own" in output
    assert "seconds" not in output


def test_ls_tells_unknown_from_not_asked_for_and_explains_each_once(cli, answer):
    gone = {"value": None, "error": "its cgroup was gone"}
    late = a_run(id="late-job-of-the-night", name="late", image="", cpu_seconds=None, quality=["late-start"],
                 events={"page-faults": gone})
    requests = answer(reply_with(a_run(), late, late, refused(name="bare", id="b")))
    assert rows(cli("ls", "--all").stdout) == [
        "ID NAME IMAGE STATE ELAPSED CPU-TIME CPUS SWITCHES FAULTS QUALITY",
        "4f0c9d4f0c9d web localhost/shop:2 ended 5.00s 1.25s 0.25 50 1,234,567",
        *2 * ["late-job-of-the-night late - ended 5.00s unknown unknown - unknown late-start"],
        "b bare localhost/shop:2 refused it has no cgroup of its own",
        "",
        "unknown page-faults: its cgroup was gone",
        "late-start: the container may have run before its counters were open"]
    assert requests == [{"version": 1, "request": "list", "all": True}]


def test_ls_has_instructions_per_cycle_where_some_run_has_them(cli, answer):
    answer(reply_with(a_run(events={"cycles": counted(200), "instructions": counted(250)}),
                      a_run(events={"cycles": NO_PMU, "instructions": NO_PMU}), a_run()))
    heading, *lines = (line.split() for line in cli("ls").stdout.splitlines()[:4])
    assert [line[heading.index("IPC")] for line in lines] == ["1.25", "unknown", "-"]


def test_columns_line_up_in_any_locale(cli, answer, monkeypatch):
    def width(text):
        return sum(2 if unicodedata.east_asian_width(character) == "W" else 1
                   for character in text if not unicodedata.combining(character))

    monkeypatch.setenv("LC_ALL", "C")
    answer(reply_with(*(a_run(name=name) for name in ("web", "日本語の名前", "cafe\u0301", "🚀", "tab\tbed"))))
    lines = cli("ls").stdout.splitlines()
    assert len(lines) == 6
    assert len({width(line) for line in lines}) == 1


@pytest.mark.parametrize("command", [("ls", "--all"), ("ls", "--all", "--wide"), ("stat", "x")])
def test_every_text_stays_text_on_a_terminal(cli, answer, command):
    odd = "a\x1b[2J\n\x9b\u202e%s%n"
    answer(reply_with(a_run(id=odd + "1", name=odd, image=odd, labels={odd: odd}, warnings=[odd],
                            pod={"name": odd, "namespace": odd}, cgroup={"id": 5, "path": odd},
                            events={odd: counted(1), "page-faults": {"value": None, "error": odd}})))
    output = cli(*command).stdout
    assert all(line.isprintable() for line in output.split("\n"))
    # Without --wide, the pod's name loses its middle.
    cut = command == ("ls", "--all")
    assert output.count("…") == cut
    assert output.count(r"a\x1b[2J\x0a\u009b\u202e%s%n") + cut == output.count("[2J") > 4


def test_json_is_the_collectors_own_text(cli, answer):
    text = json.dumps(a_run(name='\u202e"}/\\', future=[{"run": 1}])).replace("1.25", "1.250000000")
    reply = f'{{"type":"newer"}}\n{{"run": {text} ,"type":"run","more":{{}}}}\n{json.dumps(DONE)}\n'
    answer(reply)
    assert cli("stat", "web", "--json").stdout == text + "\n"
    answer(reply)
    assert cli("ls", "--json").stdout == f"[\n{text}\n]\n"


def test_no_runs_is_an_empty_array(cli, answer):
    answer(reply_with())
    assert cli("ls", "--json").stdout == "[]\n"


def test_the_collectors_warnings_go_to_standard_error(cli, answer):
    answer(json.dumps({**DONE, "warnings": ["mind this"]}) + "\n")
    assert cli("ls", "--json").stderr == "ociperf: warning: mind this\n"


@pytest.mark.parametrize("reply, message", [
    ('{"version":1,"type":"error","error":"no container \\u001b is known"}\n', r"no container \x1b is known"),
    (reply_with(a_run()).splitlines()[0] + "\n", "closed the connection"),
    ("HTTP/1.1 400 Bad Request\n", "not a collector's"),
    ('{"type":"run","run":7}\n', "cannot be read"),
    (reply_with(), "0 runs where one was expected"),
], ids=["error", "cut short", "not JSON", "no object", "no run"])
def test_a_failed_reply_prints_no_result(cli, answer, reply, message):
    answer(reply)
    result = cli("stat", "web", "--json", status=1)
    assert result.stdout == ""
    assert message in result.stderr


def test_a_hung_collector_is_an_error_that_states_the_wait(cli, listener):
    assert "did not answer within 50ms" in cli("ls", "--timeout", "50ms", status=1).stderr


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_a_failed_write_is_a_failure(answer, socket_path, redirection):
    answer(reply_with(a_run()))
    result = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", CLI, "ls", "--socket", socket_path],
                            capture_output=True, text=True)
    assert result.returncode == 1
    assert "cannot write to standard output" in result.stderr


def test_a_reader_that_has_left_is_a_quiet_failure():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as stdout:
        result = subprocess.run([CLI, "--help"], stdout=stdout, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, b"")


def test_add_sends_its_options_as_annotations(cli, answer, cgroup):
    requests = answer(reply_with(a_run(events={"page-faults": counted(0), "cycles": NO_PMU})))
    result = cli("add", "--cgroup", cgroup.directory, "--name", "web", "-e", "page-faults", "--events=cycles",
                 "--image", "shop", "--label", "team=a=b", "--label", "tea=")
    assert requests == [{
        "version": 1, "request": "add", "name": "web", "cgroup_path": cgroup.path, "descriptors": ["cgroup"],
        "annotations": {"io.ociperf.events": "page-faults,cycles", "io.ociperf.image": "shop",
                        "io.ociperf.label.team": "a=b", "io.ociperf.label.tea": ""}}]
    assert result.stdout.endswith("as 'web': CPU time, page-faults\n")
    assert "cycles is unknown: this machine has no hardware counters" in result.stderr


@pytest.mark.parametrize("member", [member for member in a_run() if member != "elapsed_seconds"])
def test_the_schema_rejects_a_missing_or_mistyped_member(member):
    for run in {key: value for key, value in a_run().items() if key != member}, a_run(**{member: True}):
        with pytest.raises(jsonschema.ValidationError):
            schemas.validate([run], "runs")


@pytest.mark.parametrize("name, instance", [
    ("run", a_run(events={"cycles": {"value": None}})),
    ("run", a_run(events={"cycles": {**counted(0), "error": "unknown, yet 0"}})),
    ("run", a_run(events={"cycles": counted(1, 1.5)})),
    ("run", a_run(elapsed_seconds=True)),
    ("run", a_run(exit={"code": 1})),
    ("run", a_run(command={"program": "sh", "digest": "-c"})),
    ("run", a_run(state="refused")),
    ("run", a_run(state="running")),
    ("reply", {"type": "run", "run": {}}),
    ("reply", {"version": 1, "type": "error"}),
    ("reply", dict(DONE, warnings=[1])),
    ("request", {"version": 2, "request": "list"}),
    ("request", {"version": 1, "request": "stat"}),
    ("request", {"version": 1, "request": "register", "origin": "adopt", "id": "neither cgroup nor problem"}),
    ("request", {"version": 1, "request": "add", "name": "a", "cgroup_path": "/a", "descriptors": []}),
])
def test_the_schemas_reject_what_the_protocol_forbids(name, instance):
    with pytest.raises(jsonschema.ValidationError):
        schemas.validate(instance, name)
