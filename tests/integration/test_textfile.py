"""The textfile, as Prometheus's own tools read it."""

import http.client
import json
import re
import stat

import pytest

from harness.process import Process
from harness.protocol import exchange, message
from harness.textfile import Textfile
from harness.tools import require, run
from harness.waiting import wait_until

AWKWARD = 'a"b\\c\\n} 1\nociperf_forged 1 # é世🙂'
TERMINAL_CODES = "\x1b[2J\x1b]0;title\x07\r\x7f\u009b"


def promtool_accepts(textfile):
    result = run(require("promtool"), "check", "metrics", input=textfile.text)
    assert result.stdout + result.stderr == ""


@pytest.fixture
def populated(collector, crun):
    """A running, an ended, a restarted and an awkwardly named container."""
    crun.start("faults", 1000, "hold", id="running", annotations={"io.ociperf.image": "shop"}).wait_held()
    crun.run("faults", 2000, id="ended", annotations={"io.ociperf.image": "shop"})
    for _ in range(2):
        crun.run("noop", id="restarted")
    crun.run("noop", id="awkward", annotations={f"io.ociperf.{key}": AWKWARD
                                                for key in ("name", "image", "label.note")})
    return collector.textfile()


def test_promtool_accepts_an_empty_host(collector):
    textfile = collector.textfile()
    promtool_accepts(textfile)
    assert textfile.value("ociperf_containers", state="running") == 0
    assert stat.S_IMODE(collector.textfile_path.stat().st_mode) == 0o640


def test_promtool_accepts_a_populated_host(populated):
    promtool_accepts(populated)
    for series in populated.series:
        assert populated.types[series.metric] == ("counter" if series.metric.endswith("_total") else "gauge")


def test_the_series_agree_with_stat(populated, cli):
    ended, running = cli.stat("ended"), cli.stat("running")
    labels = {"id": "ended", "name": "ended", "image": "shop", "uid": "0"}
    for name in ("page-faults", "context-switches", "cpu-migrations"):
        series = populated.one("ociperf_events_total", id="ended", event=name)
        assert (series.labels, series.value) == ({**labels, "event": name}, ended["events"][name]["value"])
        assert populated.value("ociperf_event_running_ratio", event=name, **labels) == 1
    for metric, member in [("ociperf_cpu_seconds_total", "cpu_seconds"),
                           ("ociperf_container_start_time_seconds", "started"),
                           ("ociperf_container_end_time_seconds", "ended")]:
        series = populated.one(metric, id="ended")
        assert (series.labels, series.value) == (labels, pytest.approx(ended[member], abs=0.001))
    assert populated.value("ociperf_container_info", **labels) == 1
    assert not populated.select("ociperf_container_end_time_seconds", id="running")

    image = {"image": "shop", "uid": "0"}
    assert populated.value("ociperf_image_runs_total", **image) == 2
    assert (populated.value("ociperf_image_events_total", event="page-faults", **image)
            == cli.count("ended") + cli.count("running"))
    assert populated.value("ociperf_image_cpu_seconds_total", **image) == pytest.approx(
        ended["cpu_seconds"] + running["cpu_seconds"], abs=0.001)


def test_the_collectors_health(populated, cli):
    assert populated.value("ociperf_containers", state="running") == 1
    assert populated.value("ociperf_containers", state="ended") == 4
    assert sum(series.value for series in populated.select("ociperf_registrations_total")) == 5
    assert populated.value("ociperf_lost_samples_total") == 0
    assert populated.value("ociperf_build_info", version=cli("--version").stdout.split()[-1]) == 1


def test_node_exporter_serves_every_series(populated, collector):
    exporter = Process([require("prometheus-node-exporter"), "--web.listen-address=127.0.0.1:0",
                        "--collector.disable-defaults", "--collector.textfile",
                        f"--collector.textfile.directory={collector.textfile_path.parent}"])
    try:
        listening = wait_until(lambda: re.search(r"Listening on.*127\.0\.0\.1:([1-9]\d*)", exporter.stderr),
                               "node_exporter's port")
        connection = http.client.HTTPConnection("127.0.0.1", int(listening[1]), timeout=60)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().splitlines(keepends=True)
    finally:
        exporter.kill()

    served = Textfile(b"".join(line for line in lines if line.startswith((b"ociperf_", b"node_textfile_"))))
    assert served.value("node_textfile_scrape_error") == 0
    for series in populated.series:
        served.one(series.metric, **series.labels)
    assert served.select("ociperf_events_total", id="ended") == sorted(
        populated.select("ociperf_events_total", id="ended"), key=lambda series: series.labels["event"])


def test_awkward_text_comes_back_as_it_was(populated, cli):
    result = cli.stat("awkward")
    assert (result["name"], result["image"], result["labels"]) == (AWKWARD, AWKWARD, {"note": AWKWARD})
    populated.one("ociperf_container_info", name=AWKWARD, image=AWKWARD, label_note=AWKWARD)
    assert not populated.select("ociperf_forged")


def test_terminal_codes_stay_text(collector, runtime, cli):
    keys = ("name", "image", "label.note", "events", "enable", f"label.{TERMINAL_CODES}")
    runtime.run("noop", id="job", annotations={f"io.ociperf.{key}": f"x{TERMINAL_CODES}x" for key in keys})
    promtool_accepts(collector.textfile())
    assert cli.stat("job")["name"].startswith("x")
    for text in (cli("ls", "--all").stdout, cli("stat", "job").stdout, collector.log):
        assert not set(text) & set("\x1b\x07\r\x7f\u009b")


def test_invalid_bytes_stay_text_and_make_no_duplicates(collector, cli, cgroup):
    # Each pair may well be repaired to the same text.
    texts = [rb"\ud800", rb"\udc00", b"\xff", b"\xfe", b"\xc0\x80", b"\xed\xa0\x80", b"\xe4\xb8", rb"\u0000"]
    for number, text in enumerate(texts):
        request = message("register", origin="prestart", id="a@z", name="a@z", image="a@z",
                          descriptors=["cgroup"], annotations={"io.ociperf.label.a@z": "a@z"})
        own = cgroup.child(f"own-{number}")
        workload = own.start("hold").wait_held()
        with own.open() as descriptor:
            line = json.dumps(request).encode().replace(b"@", text) + b"\n"
            assert exchange(collector.socket, line, [descriptor])[-1].get("result") == "counting", text
        workload.wait()

    assert len(cli.ls(all=True)) == len(texts)
    cli("ls", "--all").stdout.encode()
    promtool_accepts(collector.textfile())


def test_label_keys_become_valid_and_distinct_label_names(collector, crun, cli):
    keys = ["app.kubernetes.io/name", "a-b", "a.b", "a_b", "9", "é", 'q"', "id"]
    crun.run("noop", id="job", annotations={f"io.ociperf.label.{key}": key for key in keys})
    textfile = collector.textfile()
    promtool_accepts(textfile)

    labels = textfile.one("ociperf_container_info", id="job", label_id="id").labels
    warnings = cli.stat("job")["warnings"]
    for key in keys:
        assert key in labels.values() or any(f"label.{key}" in warning for warning in warnings), key


def test_a_link_in_the_temporary_files_place_is_not_followed(unstarted_collector, folder):
    bystander = folder / "bystander"
    bystander.write_text("untouched")
    unstarted_collector.textfile_path.with_suffix(".prom.tmp").symlink_to(bystander)
    assert unstarted_collector.start().textfile().select("ociperf_build_info")
    assert bystander.read_text() == "untouched"
