"""`ociperf serve`, as scrapers, pprof and a browser use it."""

import base64
import contextlib
import gzip
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from harness.made_profiles import HOSTILE_NAMES
from harness.mock_collector import done
from harness.paths import BIN
from harness.serve import BEARER, TOKEN, serving
from harness.textfile import Textfile
from harness.tools import run
from harness.users import ALICE, READER, READER_GROUP, User
from harness.waiting import wait_until

PPROF = "/debug/pprof/profile"
PROFILE_PATHS = ("/", "/targets", "/flamegraph", PPROF)
MARKUP = HOSTILE_NAMES[1] + '&a=%41 "#'
CONNECTIONS_MAX = 32
WAITING_MAX = 512


@pytest.fixture
def token_file(folder):
    path = folder / "token"
    path.touch(0o600)
    path.write_text(f"{TOKEN}\n")
    return path


@pytest.fixture
def web(collector, crun):
    return crun.start("busy", id="web", annotations={"io.ociperf.image": "shop:2"}).wait_held()


@pytest.fixture
def hostile(collector, cli, cgroup):
    own = cgroup.child("hostile")
    workload = own.start("busy").wait_held()
    cli("add", "--cgroup", own.directory, "--name", MARKUP)
    yield
    workload.wait()


def metrics(server):
    answer = server.get("/metrics")
    assert answer.status == 200, answer.text
    return Textfile(answer.body)


def wait_readers(collector, count):
    collector.wait_textfile(lambda textfile: textfile.value("ociperf_sample_readers") == count)


def test_metrics_are_the_saved_textfile_and_outlast_a_crash(unstarted_collector, cli, cgroup, crun):
    collector = unstarted_collector.start()
    for number in range(100):
        cli("add", "--cgroup", cgroup.child(f"own-{number}").directory, "--name", f'{number}"\\é' + "n" * 200)
    crun.run("faults", 1000, annotations={"io.ociperf.image": "shop"})
    collector.stop()
    collector.textfile_path.unlink()
    collector.start(interval="1h")
    saved = collector.wait_textfile(bool)
    crun.run("faults", 1000, annotations={"io.ociperf.image": "shop"})

    with serving(cli) as server:
        assert len(collector.request("metrics")) > 2, "the reply is to take several pieces"
        assert metrics(server).text == saved.text
        assert saved.value("ociperf_image_runs_total", image="shop") == 1
        collector.kill()
        answer = server.get("/metrics")
        assert answer.status == 503 and "start ociperfd" in answer.text
        collector.start()
        assert metrics(server).value("ociperf_image_runs_total", image="shop") >= 1


def test_scrapes_never_see_a_counter_fall(web, cli):
    with serving(cli) as server:
        wait_until(lambda: metrics(server).select("ociperf_cpu_seconds_total"))
        values = [metrics(server).value("ociperf_cpu_seconds_total")]
        while len(set(values)) < 5:
            values.append(metrics(server).value("ociperf_cpu_seconds_total"))
    assert values == sorted(values)


def test_only_the_reader_group_gets_everyones_numbers(unstarted_collector, crun, cgroup, folder):
    collector = unstarted_collector.start("--reader-group", READER_GROUP)
    crun.start("hold", id="of-root").wait_held()
    collector.textfile()
    shutil.copy(BIN / "ociperf-serve", folder)
    with serving(User(READER, collector, cgroup, [READER_GROUP])) as server:
        assert metrics(server).select("ociperf_cpu_seconds_total", id="of-root")
    with serving(User(ALICE, collector, cgroup), "--profiles") as server:
        answer = server.get("/metrics")
        assert answer.status == 503 and "set reader-group" in answer.text
        assert json.loads(server.get("/targets").body) == []
        assert server.get(PPROF, container="of-root", seconds=1).status == 404


def test_every_path_demands_the_token(collector, cli, token_file):
    def basic(pair):
        return "Basic " + base64.b64encode(pair.encode()).decode()

    wrong = ["", "Bearer", TOKEN, f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Bearer {TOKEN.upper()}",
             "Bearer " + "x" * 5000, "Basic !", basic(TOKEN), basic(f"{TOKEN}:"), basic(f"me:{TOKEN}\0")]
    with serving(cli, "--profiles", "--token-file", token_file) as server:
        for path in ("/metrics", "/absent", *PROFILE_PATHS):
            assert server.get(path).status == 401
        for value in wrong:
            assert server.get("/metrics", {"Authorization": value}).status == 401, value
        for value in (f"Bearer {TOKEN}", f"bearer  {TOKEN}", basic(f"me:{TOKEN}")):
            assert server.get("/metrics", {"Authorization": value}).status == 200, value
        assert server.get("/absent", BEARER).status == 404
        assert server.get("/metrics", BEARER, "POST").status == 405


def test_health_needs_no_token_and_reveals_nothing(collector, cli):
    def health():
        answer = server.get("/healthz", {})
        return answer.status, answer.text

    with serving(cli, "--timeout", "1s") as server:
        wait_until(lambda: health() == (200, "ok\n"))
        with collector.paused():
            wait_until(lambda: health() == (503, "the collector does not answer\n"))
        collector.kill()
        assert health() == (503, "the collector does not answer\n")
        collector.start()
        wait_until(lambda: health() == (200, "ok\n"))


def test_gzip_is_for_clients_that_accept_it(collector, cli):
    with serving(cli, "--no-token") as server:
        for codings in ("gzip", "br, GZIP", "deflate,gzip;q=0.001, br", "gzip ; q=1.0"):
            answer = server.get("/metrics", {"Accept-Encoding": codings})
            assert (answer.headers["Content-Encoding"], answer.headers["Vary"]) == ("gzip", "Accept-Encoding")
            assert Textfile(gzip.decompress(answer.body)).value("ociperf_build_info") == 1
        for codings in ("", "identity", "gzip;q=0", "gzip;q=0.000, br;q=1", "gzipped", "notgzip"):
            answer = server.get("/metrics", {"Accept-Encoding": codings})
            assert (answer.headers["Content-Encoding"], answer.headers["Vary"]) == (None, "Accept-Encoding")
            assert Textfile(answer.body).value("ociperf_build_info") == 1


def test_profiles_are_off_unless_asked_for(web, cli):
    with serving(cli) as server:
        for path in PROFILE_PATHS:
            answer = server.get(path, container="web", seconds=1)
            assert answer.status == 403 and "--profiles" in answer.text


def test_bad_queries_are_named(web, cli):
    with serving(cli, "--profiles") as server:
        for seconds in ("0", "301", "-1", "1.5", "", "1\0", "9" * 30):
            answer = server.get(PPROF, container="web", seconds=seconds)
            assert answer.status == 400 and answer.text.startswith("seconds: "), seconds
        assert server.get("/flamegraph").status == 400
        for container in ("", "web\0x", "w" * 513):
            assert server.get(PPROF, container=container).status == 400, container
        answer = server.get(PPROF, container="wen", seconds=1)
        assert answer.status == 404 and "did you mean 'web'?" in answer.text
        for name in (MARKUP, "x\r\nMade-Up: 1", 'x","image":"shop:2', b"\xff\x1b"):
            answer = server.get("/flamegraph", container=name, seconds=1)
            assert answer.status in (404, 503) and answer.text[:-1].isprintable()
            assert answer.headers.get_content_type() == "text/plain" and "Made-Up" not in answer.headers
        assert server.get("/targets", {**server.headers, "Host": "a/b"}).status == 400


def test_each_target_gives_its_own_containers_profile(web, hostile, crun, cli):
    crun.run("noop", id="ended")
    with serving(cli, "--profiles") as server:
        groups = json.loads(server.get("/targets").body)
        assert [group["labels"]["container_name"] for group in groups] == ["web", MARKUP]
        for group in groups:
            assert group["targets"] == [server.address] and group["labels"]["uid"] == "0"
            answer = server.get(PPROF, container=group["labels"]["__param_container"], seconds=1)
            assert (MARKUP.encode() in gzip.decompress(answer.body)) == (group is groups[1])
        assert server.get(PPROF, container="ended", seconds=1).status == 404


def test_recordings_are_bounded_and_end_with_their_client_or_the_server(web, collector, cli):
    with serving(cli, "--profiles", "--max-recordings", 1) as server:
        first, second = server.connect(), server.connect()
        first.request("GET", f"{PPROF}?container=web&seconds=300", headers=server.headers)
        wait_readers(collector, 1)
        answer = server.get(PPROF, container="web", seconds=1)
        assert answer.status == 429 and "--max-recordings" in answer.text
        assert metrics(server).value("ociperf_sample_readers") == 1
        first.close()
        wait_readers(collector, 0)
        second.request("GET", f"{PPROF}?container=web&seconds=300", headers=server.headers)
        wait_readers(collector, 1)
    second.close()
    wait_readers(collector, 0)


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.1\r\nHost: a\r\n", b"\r\n\r\n"],
                         ids=["nothing", "half", "empty-lines"])
def test_slow_clients_are_bounded_and_keep_no_scrape_out(collector, cli, token_file, sent):
    with serving(cli, "--token-file", token_file) as server, contextlib.ExitStack() as stack:
        for _ in range(WAITING_MAX + 100):
            stack.enter_context(contextlib.closing(server.connect())).send(sent)
        begin = time.monotonic()
        assert [server.get("/metrics", BEARER).status for _ in range(3)] == [200] * 3
        assert time.monotonic() - begin < 8, "that is when the others would time out"
        descriptors = os.listdir(f"/proc/{server.process.popen.pid}/fd")
        assert len(descriptors) < WAITING_MAX + 2 * CONNECTIONS_MAX + 16


def test_a_client_that_does_not_read_gives_way(mock, cli, token_file):
    piece = json.dumps({"type": "metrics", "text": "#" * 2_000_000 + "\n"}).encode() + b"\n"
    mock.answer = lambda request: piece * 3 + done()
    with serving(cli, "--token-file", token_file) as server, contextlib.ExitStack() as stack:
        for _ in range(CONNECTIONS_MAX):
            client = stack.enter_context(contextlib.closing(server.connect()))
            client.request("GET", "/metrics", headers=BEARER)
        wait_until(lambda: len(mock.received) == CONNECTIONS_MAX, "all places to be taken")
        begin = time.monotonic()
        assert len(server.get("/metrics", BEARER).body) == 6_000_003
        assert time.monotonic() - begin < 8, "that is when the others would time out"


def test_it_makes_a_token_and_keeps_it(collector, cli):
    with serving(cli, "--profiles") as server:
        for page in ("/metrics", *PROFILE_PATHS):
            assert server.get(page, {}).status == 401
        assert server.get("/metrics").status == 200
    path = cli.socket.parent / "home-0/.local/state/ociperf/token"
    token = path.read_text().strip()
    assert (path.stat().st_mode & 0o777, len(token), os.listdir(path.parent)) == (0o600, 64, ["token"])
    assert "Bearer" in server.process.stderr and token not in server.process.stderr

    with serving(cli) as later:
        assert later.get("/metrics", server.headers).status == 200
    path.unlink()
    with serving(cli) as later:
        assert later.get("/metrics", server.headers).status == 401


@pytest.mark.parametrize("spoil", [lambda path: path.chmod(0o640), lambda path: os.chown(path, ALICE, -1)],
                         ids=["mode", "owner"])
def test_it_does_not_use_a_token_that_others_may_know(cli, token_file, monkeypatch, spoil):
    monkeypatch.setenv("STATE_DIRECTORY", str(token_file.parent))
    spoil(token_file)
    result = run(cli.program, "serve", "--listen", "127.0.0.1:0", status=1, timeout=10)
    assert "others may know the token" in result.stderr


def test_no_token_opens_the_metrics_alone(collector, cli):
    with serving(cli, "--no-token") as server:
        assert server.token_file is None
        assert [server.get(path).status for path in ("/metrics", "/targets")] == [200, 403]
    with serving(cli, "--no-token", "--profiles") as server:
        assert [server.get(path, {}).status for path in ("/metrics", *PROFILE_PATHS)] == [200] + [401] * 4
        assert server.get("/targets").status == 200


def test_each_thread_is_under_a_filter(cli):
    def filters(status):
        return int(status.read_text().split("Seccomp_filters:")[1].split()[0])

    with serving(cli) as server:
        threads = Path(f"/proc/{server.process.popen.pid}/task").glob("*/status")
        assert set(map(filters, threads)) == {filters(Path("/proc/self/status")) + 1}


def test_a_stopped_collector_is_named(collector, cli):
    with serving(cli, "--timeout", "100ms") as server, collector.paused():
        answer = server.get("/metrics")
    assert answer.status == 503 and "did not answer in time" in answer.text


def test_bad_options_stop_it(cli, token_file):
    for address in ("9747", ":9747", "127.0.0.1", "127.0.0.1:65536", "[]:1", "::1:1"):
        assert "is not an IP address and a port" in cli("serve", "--listen", address, status=2).stderr
    with serving(cli) as server:
        assert "cannot listen on" in cli("serve", "--no-token", "--listen", server.address,
                                         status=1).stderr
    arguments = ("serve", "--listen", "127.0.0.1:0", "--token-file", token_file)
    for text in ("", "\n", "short", f"{TOKEN}\n{TOKEN}", f"{TOKEN}\0", "x" * 1025, "x" * 5000):
        token_file.write_text(text)
        assert "must hold one word" in cli(*arguments, status=1).stderr
    token_file.unlink()
    assert "cannot read the token file" in cli(*arguments, status=1).stderr


def test_other_commands_do_not_load_the_http_library():
    assert "libmicrohttpd" in run("ldd", BIN / "ociperf-serve").stdout
    assert "libmicrohttpd" not in run("ldd", BIN / "ociperf").stdout


@pytest.mark.slow
def test_a_recording_may_outlast_the_limit_on_idle_connections(web, cli):
    with serving(cli, "--profiles") as server, contextlib.closing(server.connect()) as idle:
        assert b"busy" in server.get("/flamegraph", container="web", seconds=12).body
        assert idle.sock.recv(1) == b""


@pytest.mark.slow
def test_pprof_fetches_a_live_profile_only_with_token_and_flag(collector, crun, cli, pprof, token_file):
    crun.start("burn", 600_000, id="web")
    cli.wait_run("web")

    def fetch(server, credentials, status):
        return pprof("-top", "-seconds=2", f"http://{credentials}{server.address}{PPROF}?container=web",
                     status=status)

    with serving(cli, "--profiles", "--token-file", token_file) as server:
        rows = fetch(server, f"me:{TOKEN}@", 0).stdout.split("cum%\n")[1].splitlines()
        assert float(next(row for row in rows if row.endswith(" burning")).split()[4].rstrip("%")) > 80
        for credentials in ("", "me:wrong@"):
            assert "401 Unauthorized - the token is missing" in fetch(server, credentials, 2).stderr
    with serving(cli, "--token-file", token_file) as server:
        assert "with --profiles" in fetch(server, f"me:{TOKEN}@", 2).stderr


@pytest.mark.slow
def test_a_browser_goes_from_the_index_to_a_flame_graph(web, hostile, cli, browser, token_file):
    def select(selector):
        return browser.find_elements("css selector", selector)

    def photograph(name):
        if folder := os.environ.get("OCIPERF_SCREENSHOTS"):
            browser.save_screenshot(f"{folder}/{name}.png")

    with serving(cli, "--profiles", "--token-file", token_file) as server:
        browser.get(f"http://me:{TOKEN}@{server.address}/")
        photograph("index")
        assert [cell.text for cell in select("td b")] == [MARKUP, "web"]
        assert browser.title == "ociperf" and not select("img, body script")
        select(".record a")[0].click()
        wait_until(lambda: select(".frame"), "the flame graph")
        photograph("flame-graph")
        assert select("h1")[0].text == MARKUP and "busy" in select("#graph")[0].text
        assert browser.get_log("browser") == []
