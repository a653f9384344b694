"""`ociperf diff`, and its gate."""

import json

import pytest

from harness import schemas
from harness.history import made_run, write_history
from harness.paths import SOURCE
from harness.tools import run
from harness.users import ALICE
from harness.waiting import wait_until

GATE = ("--fail-over", "page-faults=5%")


@pytest.fixture
def stored(unstarted_collector):
    def start(*runs):
        write_history(unstarted_collector.state_dir, runs)
        unstarted_collector.start()
    return start


def report(cli, *arguments, status=0):
    document = json.loads(cli("diff", *arguments, "--json", status=status).stdout)
    schemas.validate(document, "diff")
    return document


def test_equal_images_pass_and_more_faults_fail(collector, crun, cli, record_property):
    for _ in range(3):
        for image, faults in (("shop:1", 20_000), ("shop:2", 20_000), ("shop:3", 22_000)):
            crun.run("faults", faults, annotations={"io.ociperf.image": image})

    def changes():
        reports = [report(cli, "image:shop:1", after, *GATE, status=status)
                   for after, status in (("image:shop:2", 0), ("image:shop:3", 3))]
        return [each["metrics"]["page-faults"]["change_percent"] for each in reports]

    equal, worse = changes()
    record_property("change in faults, equal and 10% more", f"{equal:+.2f}%, {worse:+.2f}%")
    assert equal == pytest.approx(0, abs=0.5) and worse == pytest.approx(10, abs=0.5)
    collector.stop()
    (collector.state_dir / "state").unlink()
    collector.start()
    assert changes() == [equal, worse]


def test_median_and_range_of_the_latest_runs(stored, cli):
    stored(*(made_run(f"a{n}", faults, age=100 - n, image="a")
             for n, faults in enumerate([9000, 1000, 1300, 1100])),
           made_run("b", 1320), made_run("stranger", 5, uid=ALICE, image="a"))
    metric = report(cli, "image:a", "b")["metrics"]["page-faults"]
    assert metric["before"] == {"median": 1200, "min": 1000, "max": 9000} and metric["change_percent"] == 10
    table = cli("diff", "image:a", "b", "--limit", "3").stdout
    assert "the latest 3 runs" in table
    assert "1,100 (1,000 to 1,300) 1,320 +20.0%" in " ".join(table.split())
    assert "--since" in cli("diff", "image:a", "b", "--since", "1s", status=1).stderr


@pytest.mark.parametrize("before, after, status", [
    (1000, 1050, 0), (1000, 1051, 3), (1000, 10, 0), (0, 0, 0), (0, 1, 3), (None, 1000, 1), (1000, None, 1)])
def test_the_gate(stored, cli, before, after, status):
    stored(made_run("a", before), made_run("b", after))
    verdict = {0: "pass", 3: "over", 1: "unknown"}[status]
    assert report(cli, "a", "b", *GATE, status=status)["verdict"] == verdict
    assert report(cli, "a", "b", "--fail-over", "cpu_seconds=0%")["verdict"] == "pass"


@pytest.mark.parametrize("flaw, words", [
    *(({"quality": [mark]}, mark) for mark in ("late-start", "gap", "shared-cgroup")),
    ({"events": {}}, "did not count")])
def test_one_flawed_run_keeps_the_gate_shut(stored, cli, flaw, words):
    stored(made_run("a"), made_run("b1", image="b"), made_run("b2", image="b", **flaw),
           made_run("b3", image="b"))
    for sides in (("a", "image:b"), ("image:b", "a")):
        assert words in cli("diff", *sides, *GATE, status=1).stderr
    shown = cli("diff", "a", "image:b")
    assert words in shown.stdout + shown.stderr


def test_a_running_container_cannot_pass(stored, crun, cli):
    stored(made_run("a", 10**6))
    container = crun.start("hold").wait_held()
    assert "still running" in cli("diff", "a", container.id, *GATE, status=1).stderr


def test_several_image_ids_are_named(stored, cli):
    stored(*(made_run(digit, image="shop", image_id=f"sha256:{digit * 64}") for digit in "12"))
    assert "image:shop covers 2 image ids" in cli("diff", "image:shop", "1").stderr
    assert cli("diff", "image:" + "1" * 12, "image:" + "2" * 12).stderr == ""


def test_mistakes(stored, cli):
    stored(made_run("a", image="shop:1"))
    assert "did you mean 'page-faults'" in cli("diff", "a", "a", "--fail-over", "faults=5%", status=1).stderr
    assert "did you mean 'shop:1'" in cli("diff", "a", "image:shop:2", status=1).stderr
    for gate in ("page-faults", "page-faults=", "=5%", "page-faults=-1%", "page-faults=nan%",
                 "page-faults=1e9%"):
        assert "METRIC=PERCENT%" in cli("diff", "a", "a", "--fail-over", gate, status=2).stderr
    cli("diff", "a", status=2)
    cli("diff", "a", "image:", status=2)


@pytest.mark.slow
def test_the_benchmark_runs():
    output = run(SOURCE / "tests/bench/history", "--runs", "300", "--rounds", "2", "--json").stdout
    for each in json.loads(output)["commands"].values():
        assert each["ratio"] == pytest.approx(each["large_ms"] / each["small_ms"])


def test_a_strangers_runs_do_not_stand_in_for_ones_that_are_too_old(stored, cli):
    stored(made_run("a"), made_run("old", 9000, age=7200, image="b"), made_run("new", uid=ALICE, image="b"),
           made_run("theirs", uid=ALICE, image="c"))
    assert "longer --since" in cli("diff", "a", "image:b", "--since", "1h", *GATE, status=1).stderr
    assert report(cli, "a", "image:c", "--since", "1h", *GATE)["verdict"] == "pass"


def test_runs_on_both_sides_are_pointed_out(stored, cli):
    stored(made_run("a", image="shop"), made_run("b", image="shop"))
    assert "1 run is on both sides" in cli("diff", "a", "image:shop", *GATE).stderr
    assert "2 runs are on both sides" in report(cli, "image:shop", "image:shop")["warnings"][0]
    assert cli("diff", "a", "b").stderr == ""


def test_a_rise_at_the_limit_passes_and_one_just_over_it_shows_why(stored, cli):
    stored(made_run("a", 100_000, cpu_seconds=1.0), made_run("b", 105_002, cpu_seconds=1.05))
    assert report(cli, "a", "b", "--fail-over", "cpu_seconds=5%")["verdict"] == "pass"
    assert "rose by 5.002%, which is over 5%" in cli("diff", "a", "b", *GATE, status=3).stderr


def test_an_image_without_its_prefix_gets_a_hint(stored, cli):
    stored(made_run("a", image="shop:1"))
    assert "write image:shop:1" in cli("diff", "a", "shop:1", status=1).stderr


def ran(program, id, faults=1000, **members):
    digest = program.encode().hex().ljust(16, "0")
    return made_run(id, faults, image=id[0], command={"program": program, "digest": digest}, **members)


def ending(code, signal=None, stopped=False):
    return {"code": code, "signal": signal, "stopped": stopped}


@pytest.mark.parametrize("exit, has_failed", [
    (ending(0), False), (ending(1), True), (ending(139, "SEGV"), True), (ending(137, "KILL"), True),
    (ending(143, "TERM", True), False), (ending(137, "KILL", True), False), (ending(1, None, True), False),
    (ending(134, "ABRT", True), True), (ending(139, None, True), True)])
def test_a_failed_run_gets_no_verdict(stored, cli, exit, has_failed):
    stored(made_run("a", 10), made_run("b1", 10, image="b"), made_run("b2", 10, image="b", exit=exit),
           made_run("b3", 10, image="b"))
    for sides in (("a", "image:b"), ("image:b", "a"), ("a", "b2")):
        said = cli("diff", *sides, *GATE, status=int(has_failed)).stderr
        assert (f"b2 failed, with exit code {exit['code']}" in said) == has_failed
    assert ("(failed)" in cli("stat", "b2").stdout) == has_failed


def test_an_exit_that_could_not_be_seen_is_pointed_out(stored, cli):
    stored(made_run("a"), made_run("b", exit=None, unknown={"exit": "the collector did not see it end"}))
    assert "may have failed" in cli("diff", "a", "b", *GATE).stderr


def test_each_common_command_has_its_own_table_and_gate(stored, cli):
    stored(*(ran("small", f"{side}-small-{n}", 100) for side in "ab" for n in range(3)),
           ran("large", "a-large", 5000), ran("large", "b-large", 6000), ran("sh", "b-sh", 1, exit=ending(1)))
    result = cli("diff", "image:a", "image:b", *GATE, status=3)
    assert result.stdout.count("METRIC") == 2 and "Command: small (" in result.stdout
    assert "large (6c61726765000000): page-faults rose by 20.00%" in result.stderr
    assert "left out of image:b, as the other side did not run the same: sh (" in result.stderr
    document = report(cli, "image:a", "image:b", *GATE, status=3)
    assert {each["after"]["program"]: (each["after"]["runs"], each["verdict"])
            for each in document["commands"]} == {"small": (3, "pass"), "large": (1, "over")}
    assert document["metrics"]["page-faults"]["change_percent"] == 20


def test_without_a_common_command_each_side_must_have_one(stored, cli):
    stored(ran("one", "a"), ran("two", "b"), ran("two", "c1"), ran("three", "c2"), made_run("d", image="d"),
           made_run("e-old", image="e"), ran("two", "e-new", 9000))
    assert "no command in common, so one (" in cli("diff", "image:a", "image:b", *GATE).stderr
    assert "so an unknown command is compared with two (" in cli("diff", "image:d", "image:b", *GATE).stderr
    for sides in (("image:a", "image:c"), ("image:d", "image:e")):
        assert "no command in common: run the same" in cli("diff", *sides, *GATE, status=1).stderr


@pytest.mark.parametrize("has_command", [True, False])
def test_a_refused_run_lets_no_older_one_stand_in(unstarted_collector, crun, cli, has_command):
    collector = unstarted_collector.start("--linger", "0", "--max-containers", "1")
    for image in "ab":
        crun.run("noop", annotations={"io.ociperf.image": image, "io.ociperf.name": image})
    if has_command:
        occupant = crun.start("hold").wait_held()
        crun.run("noop", annotations={"io.ociperf.image": "b", "io.ociperf.name": "b"})
        occupant.wait()
    else:
        collector.request("register", origin="prestart", id="x", name="b", image="b", problem="no cgroup")
    wait_until(lambda: cli.ls(all=True) == [], "the linger's end")
    for after in "image:b", "b":
        said = cli("diff", "image:a", after, "--fail-over", "page-faults=1000%", status=1).stderr
        assert "b was not counted" in said
    assert "refused: " in cli("runs").stdout


def test_elapsed_time_can_be_gated(stored, cli):
    stored(made_run("a"), made_run("b", elapsed_seconds=1.5))
    assert "rose by 50.00%" in cli("diff", "a", "b", "--fail-over", "elapsed_seconds=10%", status=3).stderr
    cli("diff", "a", "b", "--fail-over", "elapsed=50%")


def test_runs_shows_each_exit_within_100_columns(stored, cli):
    exits = [ending(0), ending(127), ending(139, "SEGV"), ending(137, "KILL", True)]
    stored(*(made_run(str(n) * 64, 45_103, name=f"job-{n}", image="localhost/shop:1", exit=exit)
             for n, exit in enumerate(exits)))
    lines = cli("runs").stdout.splitlines()
    assert lines[0].split()[4] == "EXIT" and max(map(len, lines)) <= 100
    assert [line.split()[5] for line in lines[1:lines.index("")]] == ["0", "127", "SEGV", "stop"]
