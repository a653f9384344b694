"""How `ociperf runs` filters, sorts and adds up."""

import pytest

from harness.history import execute, made_run, write_history
from harness.users import ALICE


def ending(code, stopped=False):
    return {"code": code, "signal": None, "stopped": stopped}


@pytest.fixture
def history(unstarted_collector):
    """What is asked for lies behind 150 later runs."""
    path = write_history(unstarted_collector.state_dir, [
        made_run("slow", age=9000, image="shop", cpu_wait_seconds=7.5, elapsed_seconds=9, exit=ending(1),
                 labels={"team": "a=b", "it's": '"'}, peak_memory_bytes=2**20, memory_limit_bytes=2**30),
        made_run("stopped", age=8000, faults=5000, cpu_wait_seconds=0.5, exit=ending(143, True),
                 labels={"team": "a=b"}, peak_memory_bytes=2**21),
        made_run("crashed", age=7000, image="shop", cpu_wait_seconds=2.0, exit=ending(139, True), uid=ALICE),
        *(made_run(f"job-{i:03}", age=600 - i, cpu_seconds=0.25) for i in range(150))])
    unstarted_collector.start()
    return path


def names(cli, *arguments):
    return [each["name"] for each in cli.json("runs", *arguments)]


def test_filters_and_orders_cover_the_whole_history(history, cli, alice):
    for arguments, expected in {
        ("--failed",): ["slow", "crashed"],
        ("--failed", "-n", 1): ["crashed"],
        ("--name", "stopped"): ["stopped"],
        ("--name", "stop"): [],
        ("--label", "team=a=b"): ["slow", "stopped"],
        ("--label", "team=a=b", "--label", "it's=\""): ["slow"],
        ("--until", "2h"): ["slow", "stopped"],
        ("--until", "3000d"): [],
        ("--since", "140m", "--until", "1h"): ["stopped", "crashed"],
        ("--image", "shop", "--until", "2h"): ["slow"],
        ("--image", "shop", "--until", "5h"): [],
        ("--image", "shop", "--sort", "name"): ["crashed", "slow"],
        ("--sort", "WAIT", "-n", 4): ["slow", "crashed", "stopped", "job-149"],
        ("--sort", "cpu_wait_seconds", "--since", "140m", "-n", 1): ["crashed"],
        ("--sort", "elapsed", "-n", 1): ["slow"],
        ("--sort", "faults", "-n", 1): ["stopped"],
        ("--sort", "cpus", "--until", "1h"): ["crashed", "stopped", "slow"],
    }.items():
        assert names(cli, *arguments) == expected, arguments
    assert names(alice, "--failed") == names(alice, "--sort", "wait") == ["crashed"]


def test_totals_and_columns(history, cli):
    text = cli("runs", "--until", "1h").stdout
    assert ("Total of 3 runs (2 failed): CPU-TIME 1.50s, ELAPSED 11.00s, WAIT 10.00s, PEAK-MEM >=2.0MiB\n"
            in text)
    assert "WAIT" in text.split("\n")[0] and "THROTTLED" not in text
    assert max(map(len, text.splitlines())) <= 100
    assert "OOM-KILLS" in cli("runs", "--wide").stdout
    assert "OOM-KILLS" in cli("runs", "--sort", "oom-kills").stdout


def test_a_total_with_a_partial_run_is_a_lower_bound(unstarted_collector, cli):
    write_history(unstarted_collector.state_dir, [
        made_run("whole", age=20, cpu_seconds=1, elapsed_seconds=2),
        made_run("adopted", age=10, cpu_seconds=1, elapsed_seconds=2, quality=["late-start"])])
    unstarted_collector.start()
    assert "Total of 2 runs: CPU-TIME >=2.00s, ELAPSED 4.00s" in cli("runs").stdout


def test_a_filter_meets_a_damaged_run_as_any_search_does(history, cli):
    execute(history, "UPDATE runs SET run = '{' WHERE name = 'job-007'")
    result = cli("runs", "--failed", "--sort", "wait")
    assert "slow" in result.stdout and "checksums" in result.stderr
    assert list(history.parent.glob("*.unusable*")) == []


@pytest.mark.parametrize("arguments", [("--sort", "size"), ("--label", "team"), ("--name", ""),
                                       ("--until", "soon"), ("--until", "2h", "--since", "1h")])
def test_wrong_usage(cli, arguments):
    assert arguments[0] in cli("runs", *arguments, status=2).stderr
