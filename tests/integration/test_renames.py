"""A running container that its engine renames."""

import json

from harness.profiles import PROFILED, read_profile
from harness.waiting import wait_until

FAULTS = "ociperf_events_total"


def wait_name(cli, id, name):
    wait_until(lambda: cli.stat(id)["name"] == name, f"the name {name}", 10)


def test_a_swap_of_names(collector, podman, cli):
    fixed = podman.start("hold", name="fixed", annotations={"io.ociperf.name": "chosen"}).wait_held().id
    old = podman.start("hold", name="web", flags=[]).wait_held().id
    new = podman.start("hold", name="next").wait_held().id
    for names in [("fixed", "other"), ("web", "old"), ("next", "web")]:
        podman.command("rename", *names)

    wait_name(cli, new, "web")
    wait_name(cli, old, "old")
    assert cli.stat("web")["id"] == new
    assert [(run["id"], run["name"], run["quality"]) for run in cli.ls()] == [
        (fixed, "chosen", []), (old, "old", []), (new, "web", [])]

    collector.stop()
    podman.command("rename", "old", "older")
    collector.start()
    assert cli.stat("web")["id"] == new
    wait_name(cli, old, "older")


def test_totals_history_profile_and_samples_take_the_name_along(collector, podman, root, cli):
    podman.run("faults", 20_000, "hold", "burn", 100, name="web", flags=[], annotations=PROFILED)
    container = podman.launch("web", "start", "--attach", "--interactive", "web").wait_held()
    id = container.id
    reader = root.follow("web")

    def faults():
        textfile = collector.textfile()
        series = textfile.one(FAULTS, event="page-faults")
        assert textfile.value("ociperf_image_events_total", event="page-faults") == series.value
        assert textfile.value("ociperf_image_runs_total") == 2
        return series.labels["name"], series.value

    _, before = faults()
    assert before >= 40_000
    for name in ("shop", "web", "shop"):
        podman.command("rename", id, name)
        wait_name(cli, id, name)
        assert faults() == (name, before)

    container.wait()
    assert "burning" in read_profile(cli, "shop").names
    lines = map(json.loads, reader.wait().stdout.splitlines())
    assert {line["container"]["name"] for line in lines if line["type"] == "sample"} == {"shop"}
    assert [run["name"] for run in cli.json("runs")] == ["web", "shop"]
    items = collector.request("profile", container="shop")
    [*_, header] = [item for item in items if item["type"] == "profile"]
    assert header["profile"]["container"]["name"] == "shop"

    ended = faults()
    collector.stop()
    collector.start()
    assert faults() == ended
    assert [run["name"] for run in cli.json("runs")] == ["web", "shop"]


def test_an_unreadable_store_takes_no_name_away(collector, podman, cli):
    id = podman.start("hold", name="web", flags=[]).wait_held().id
    [store] = podman.folder.glob("root/*-containers/containers.json")
    whole = store.read_bytes()
    collector.stop()
    try:
        store.write_text("[")
        collector.start()
        collector.wait_textfile(lambda file: file.value("ociperf_registrations_total", result="known") == 1)
        assert cli.stat(id)["name"] == "web"
    finally:
        store.write_bytes(whole)
