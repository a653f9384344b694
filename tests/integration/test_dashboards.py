"""contrib/dashboards, against promtool and a real Prometheus."""

import contextlib
import json
import re

import pytest
import yaml

from harness import bundle
from harness.collector import Collector
from harness.paths import SOURCE
from harness.serve import TOKEN, running, serving
from harness.tools import require, run
from harness.waiting import wait_until

FOLDER = SOURCE / "contrib/dashboards"
DASHBOARD = json.loads((FOLDER / "grafana.json").read_text())
RULES = [rule for group in yaml.safe_load((FOLDER / "rules.yml").read_text())["groups"]
         for rule in group["rules"]]
RULE_TESTS = yaml.safe_load((FOLDER / "rules_test.yml").read_text())["tests"]


def expand(query):
    """As Grafana does, with All chosen where it can be."""
    query = query.replace("$processor", "GenuineIntel-6-85")
    return re.sub(r"\$(instance|namespace|image)", ".*", query).replace("$__rate_interval", "5m")


def queries():
    """Each query, and the expression by which promtool's tests would name it."""
    for panel in DASHBOARD["panels"]:
        for target in panel.get("targets", []):
            yield expand(target["expr"]), expand(target["expr"])
    for rule in RULES:
        if "record" in rule:
            yield rule["expr"], rule["record"]
        else:
            # A healthy host gives no alert, so it goes without its threshold.
            yield re.sub(r" [<>] [\d.]+$", "", rule["expr"]), None


def needs_hardware(query):
    return 'event="instructions"' in query


def needs_memory_controller(query):
    return "oom_kills" in query or "peak_memory" in query


def test_promtool_passes_the_rules():
    run(require("promtool"), "check", "rules", FOLDER / "rules.yml")
    run(require("promtool"), "test", "rules", FOLDER / "rules_test.yml")


def test_promtool_covers_every_alert_and_hardware_query():
    fired = {case["alertname"] for test in RULE_TESTS for case in test.get("alert_rule_test", [])
             if case["exp_alerts"]}
    assert fired == {rule["alert"] for rule in RULES if "alert" in rule}
    covered = {case["expr"] for test in RULE_TESTS for case in test.get("promql_expr_test", [])
               if case["exp_samples"]}
    hardware = {name for query, name in queries() if needs_hardware(query)}
    assert hardware and hardware <= covered


def test_hardware_events_are_ranked_within_one_kind_of_processor(collector):
    ranked = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])
              if needs_hardware(target["expr"])]
    assert ranked and all('ociperf_processor_info{processor="$processor"}' in query for query in ranked)
    [choice] = [each for each in DASHBOARD["templating"]["list"] if each["name"] == "processor"]
    assert not choice["multi"] and not choice["includeAll"]
    collector.textfile()
    assert re.search(r'^ociperf_processor_info{processor="\w+(-\w+)+"} 1$',
                     collector.textfile_path.read_text(), re.MULTILINE)


@pytest.fixture
def second_collector(folder):
    (folder / "second-root").mkdir()
    collector = Collector(folder / "second", folder / "second.sock", [folder / "second-root"])
    yield collector.start()
    collector.stop()


@pytest.fixture
def fleet(collector, second_collector, folder):
    """Prometheus, and the addresses of node_exporter and `serve`."""
    token = folder / "token"
    token.write_text(TOKEN)
    with contextlib.ExitStack() as stack:
        exporter = stack.enter_context(running([
            require("prometheus-node-exporter"), "--web.listen-address=127.0.0.1:0",
            "--collector.disable-defaults", "--collector.textfile",
            f"--collector.textfile.directory={collector.textfile_path.parent}"]))
        server = stack.enter_context(serving(second_collector.cli, "--profiles", "--token-file", token))
        authorization = {"authorization": {"type": "Bearer", "credentials_file": str(token)}}
        (folder / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(FOLDER / "rules.yml")],
            "scrape_configs": [
                {"job_name": "node", "static_configs": [{"targets": [exporter.address]}]},
                {"job_name": "ociperf", "static_configs": [{"targets": [server.address]}], **authorization},
                # Parca and Alloy find their targets with Prometheus's code.
                {"job_name": "profiles", "metrics_path": "/debug/pprof/profile", "scrape_interval": "1h",
                 "params": {"seconds": ["1"]}, **authorization,
                 "http_sd_configs": [{"url": f"http://{server.address}/targets", "refresh_interval": "1s",
                                      **authorization}]}]}))
        prometheus = stack.enter_context(running([
            require("prometheus"), "--web.listen-address=127.0.0.1:0",
            f"--config.file={folder / 'prometheus.yml'}", f"--storage.tsdb.path={folder / 'tsdb'}"]))
        wait_until(lambda: prometheus.get("/-/ready").status == 200, "Prometheus")
        yield prometheus, exporter.address, server.address


@pytest.mark.slow
def test_every_query_has_data_from_two_collectors(fleet, second_collector, runc, crun, cli, record_property):
    prometheus, exporter, server = fleet

    def api(path, **parameters):
        answer = prometheus.get(f"/api/v1/{path}", **parameters)
        assert answer.status == 200, answer.text
        return json.loads(answer.body)["data"]

    def ask(query):
        return [series for series in api("query", query=query)["result"] if series["value"][1] != "NaN"]

    crun.set_hooks(bundle.hooks(second_collector.socket))
    shop = {"io.ociperf.image": "shop:2", "io.kubernetes.cri.sandbox-name": "shop-0",
            "io.kubernetes.cri.sandbox-namespace": "prod"}
    for runtime in runc, crun:
        runtime.start("busy", id=f"web-{runtime.name}", annotations=shop).wait_held()
    wait_until(lambda: len(ask("ociperf_image_runs_total")) == 2, "both collectors' series", 60)
    for runtime in runc, crun:
        runtime.run("faults", 20_000, id=f"job-{runtime.name}", annotations=shop)

    for instance, job in (exporter, "job-runc"), (server, "job-crun"):
        faults = f'ociperf_events_total{{instance="{instance}", name="{job}", event="page-faults"}}'
        wait_until(lambda: ask(f"{faults} >= 20000 < 22000"), faults)

    live = [query for query, _ in queries() if not needs_hardware(query)]
    if cli.stat("job-runc")["oom_kills"] is None:
        names = (SOURCE / "collector/lib/model/measure.c").read_text()
        assert all(f'"{name}"' in names or ask(name) for query in filter(needs_memory_controller, live)
                   for name in re.findall(r"ociperf_\w+", query))
        live = [query for query in live if not needs_memory_controller(query)]
    records = [rule["record"] for rule in RULES if "record" in rule and not needs_hardware(rule["expr"])]
    for query in live + records:
        wait_until(lambda: ask(query), query)
        if "instance" in ask(query)[0]["metric"]:
            wait_until(lambda: {series["metric"]["instance"] for series in ask(query)} == {exporter, server},
                       f"both hosts in {query}")
    for variable in DASHBOARD["templating"]["list"][1:]:
        [(selector, label)] = re.findall(r"^label_values\((.*), (\w+)\)$", expand(variable["query"]))
        assert api(f"label/{label}/values", **{"match[]": selector})
    assert {rule["health"] for group in api("rules")["groups"] for rule in group["rules"]} == {"ok"}
    assert api("alerts")["alerts"] == []

    url = f"http://{server}/debug/pprof/profile?container=web-crun&seconds=1"
    wait_until(lambda: url in [target["scrapeUrl"] for target in api("targets")["activeTargets"]], url)
    record_property("queries with data, and of hardware", f"{len(live)}, {len(list(queries())) - len(live)}")
