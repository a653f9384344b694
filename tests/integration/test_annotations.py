"""The io.ociperf.* annotations. A bad one costs that item alone."""

import pytest

from harness import machine

SOFTWARE_DEFAULTS = {"context-switches", "cpu-migrations", "page-faults"}
HARDWARE_DEFAULTS = {"cycles", "instructions", "cache-misses", "branch-misses"}


def annotated(**values):
    return {f"io.ociperf.{key}": value for key, value in values.items()}


def known_events(run):
    return {name for name, event in run["events"].items() if event["value"] is not None}


@pytest.fixture
def run_with(collector, crun, cli):
    def run_with(annotations):
        return cli.stat(crun.run("faults", 10_000, annotations=annotations).id)
    return run_with


def test_enable(collector, crun, cli):
    for number, value in enumerate(["false", "0", "no", "off", " False ", "OFF"]):
        crun.run("noop", id=f"off-{number}", annotations=annotated(enable=value))
    crun.run("noop", id="on", annotations=annotated(enable="true"))
    crun.run("noop", id="plain")
    assert [run["id"] for run in cli.ls(all=True)] == ["on", "plain"]
    assert {series.labels["id"] for series in collector.textfile().select("ociperf_container_info")} == {
        "on", "plain"}


def test_only_annotated(unstarted_collector, crun, cli):
    unstarted_collector.start("--only-annotated")
    values = ["true", "1", "yes", "on", " TRUE ", "Yes"]
    for number, value in enumerate(values):
        crun.run("noop", id=f"on-{number}", annotations=annotated(enable=value))
    crun.run("noop", id="off", annotations=annotated(enable="false"))
    crun.run("noop", id="named", annotations=annotated(name="web"))
    crun.run("noop", id="plain")
    assert [run["id"] for run in cli.ls(all=True)] == [f"on-{number}" for number in range(len(values))]


def test_name_image_and_labels(collector, runtime, cli):
    labels = {"io.ociperf.label.team": "search", "io.ociperf.label.tier": "Front End"}
    runtime.run("noop", id="job", annotations={**annotated(name="Web", image="shop:2"), **labels, "a": "b"})
    run = cli.stat("Web")
    assert (run["id"], run["image"], run["warnings"]) == ("job", "shop:2", [])
    assert run["labels"] == {"team": "search", "tier": "Front End"}
    collector.textfile().one("ociperf_container_info", id="job", name="Web", image="shop:2", uid="0",
                             label_team="search", label_tier="Front End")


@pytest.mark.parametrize("key, value, named", [
    ("enable", "perhaps", "perhaps"),
    ("events", "no-such-event", "no-such-event"),
    ("events", "{page-faults", "page-faults"),
    ("events", "page-faults:zz", "page-faults:zz"),
    ("events", "", "io.ociperf.events"),
    ("name", "", "io.ociperf.name"),
    ("name", "x" * 20_000, "io.ociperf.name"),
    ("label.", "empty-key", "io.ociperf.label."),
    ("label.big", "x" * 100_000, "io.ociperf.label.big"),
    ("evnets", "page-faults", "io.ociperf.evnets"),
], ids=lambda text: text[:20])
def test_a_bad_annotation_is_named_and_costs_nothing_else(run_with, key, value, named):
    run = run_with({f"io.ociperf.{key}": value, "io.ociperf.image": "shop"})
    assert any(named in warning for warning in run["warnings"]), run["warnings"]
    assert (run["state"], run["image"], run["quality"]) == ("ended", "shop", [])
    assert run["cpu_seconds"] > 0 and run["name"]


def test_default_events(run_with):
    hardware = {event for event in HARDWARE_DEFAULTS if machine.can_count(event)}
    assert SOFTWARE_DEFAULTS <= known_events(run_with({})) <= SOFTWARE_DEFAULTS | hardware


def test_the_events_flag_sets_the_default_and_an_annotation_replaces_it(unstarted_collector, crun, cli):
    unstarted_collector.start("--events", "minor-faults,major-faults")
    assert set(cli.stat(crun.run("noop").id)["events"]) == {"minor-faults", "major-faults"}
    container = crun.run("noop", annotations=annotated(events="page-faults"))
    assert set(cli.stat(container.id)["events"]) == {"page-faults"}


@pytest.mark.parametrize("events", [
    "minor-faults,cpu-migrations", "minor-faults;cpu-migrations", "minor-faults cpu-migrations",
    " minor-faults, ;cpu-migrations; ", "Minor-Faults,CPU-MIGRATIONS",
    "minor-faults,cpu-migrations,minor-faults",
    "{minor-faults,cpu-migrations}", "{minor-faults;cpu-migrations}"])
def test_lists_of_events(run_with, events):
    run = run_with(annotated(events=events))
    assert set(run["events"]) == known_events(run) == {"minor-faults", "cpu-migrations"}
    assert 10_000 <= run["events"]["minor-faults"]["value"] < 11_000
    assert run["cpu_seconds"] > 0


def test_a_list_survives_podman(collector, podman, cli):
    container = podman.run("noop", annotations=annotated(events="minor-faults;page-faults:u cpu-migrations"))
    assert known_events(cli.stat(container.name)) == {"minor-faults", "page-faults:u", "cpu-migrations"}


def test_modifiers_split_user_from_kernel(collector, crun, cli):
    # dd's buffer is first touched by the kernel, as it copies into it.
    command = ["faults", 10_000, "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1"]
    container = crun.run(*command, annotations=annotated(events="page-faults page-faults:u page-faults:k"))
    both, user, kernel = (cli.count(container.id, f"page-faults{suffix}") for suffix in ("", ":u", ":k"))
    assert user >= 10_000 > kernel > 0 and user + kernel == both
    assert collector.textfile().value("ociperf_events_total", event="page-faults:k") == kernel


def test_an_alias_is_reported_under_one_name(run_with):
    run = run_with(annotated(events="faults,cs"))
    assert len(known_events(run)) == 2
    assert 10_000 <= max(event["value"] for event in run["events"].values()) < 11_000


def test_every_generic_software_event_counts(collector, crun, cli):
    events = {"cpu-clock", "task-clock", "page-faults", "minor-faults", "major-faults", "context-switches",
              "cpu-migrations", "alignment-faults", "emulation-faults"}
    stolen_before = machine.stolen_seconds()
    run = cli.stat(crun.run("spin", 500, annotations=annotated(events=",".join(events))).id)
    stolen = machine.stolen_seconds() - stolen_before
    assert known_events(run) == events
    clock, seconds = run["events"]["task-clock"]["value"] / 1e9, run["cpu_seconds"]
    assert 0.9 * seconds < clock < 1.1 * seconds + stolen


def test_an_unknown_event_costs_itself_alone(collector, run_with):
    run = run_with(annotated(events="no-such-event,minor-faults"))
    assert known_events(run) == {"minor-faults"}
    assert any("no-such-event" in warning for warning in run["warnings"])
    assert not collector.textfile().select(event="no-such-event")


def test_an_event_that_the_machine_lacks_is_unknown(collector, run_with):
    candidates = ["cycles", "stalled-cycles-backend", "stalled-cycles-frontend", "bus-cycles", "ref-cycles"]
    missing = next((event for event in candidates if not machine.can_count(event)), None)
    if not missing:
        pytest.skip("this machine has every generic hardware event")

    run = run_with(annotated(events=f"{missing},page-faults"))
    assert run["events"][missing]["value"] is None and run["events"][missing]["error"]
    assert run["events"]["page-faults"]["value"] >= 10_000
    assert not collector.textfile().select(event=missing)
