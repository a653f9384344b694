"""The benchmarks of profiles run, and their reports add up. The figures are not judged here."""

import json

import pytest

from harness.paths import SOURCE
from harness.tools import require, run

COST = [f"{SOURCE}/tests/bench/profile", "cost", "--rounds", "1", "--seconds", "0.5"]
MEMORY = [f"{SOURCE}/tests/bench/profile", "memory", "--seconds", "1", "--rate", "50"]

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("crun")]


@pytest.fixture
def peers():
    require("perf")
    require("time")


def test_cost_gives_ratios_to_both_kinds_of_perf(peers):
    report = json.loads(run(*COST, "--json").stdout)
    assert [each["frequency"] for each in report["comparisons"]] == [99, 997]
    for comparison in report["comparisons"]:
        ours = comparison["tools"]["ociperf"]
        assert 0 < ours["peak_mib"] < ours["summed_peak_mib"]
        for name in ("perf -g", "perf dwarf"):
            theirs = comparison["tools"][name]
            assert theirs["peak_mib"] == theirs["summed_peak_mib"]
            assert comparison["memory_ratios"][name] == pytest.approx(ours["peak_mib"] / theirs["peak_mib"])
            assert comparison["cpu_ratios"][name] == pytest.approx(
                (ours["cpu_ms"] / ours["samples"]) / (theirs["cpu_ms"] / theirs["samples"]))


def test_cost_table_has_a_ratio_for_each_frequency(peers):
    assert run(*COST).stdout.count("ociperf / perf -g") == 2


def test_memory_compares_the_last_period_with_the_fourth():
    report = json.loads(run(*MEMORY, "--json").stdout)
    periods = report["periods"]
    assert len(periods) == 10 and periods[-1]["containers"] == report["containers"] >= 60
    assert report["worker_growth"] == pytest.approx(periods[-1]["worker_mib"] / periods[3]["worker_mib"])


def test_memory_table_has_a_row_for_each_period():
    assert run(*MEMORY).stdout.count(" and ") == 10


def test_debug_gives_ratios_to_perf_for_both_kinds_of_file(peers):
    command = f"{SOURCE}/tests/bench/profile debug --megabytes 5 --seconds 0.5 --json"
    report = json.loads(run(*command.split(), timeout=300).stdout)
    assert 5 <= report["debug_megabytes"] < 7
    assert [each["file"] for each in report["comparisons"]] == ["plain", "compressed"]
    for each in report["comparisons"]:
        assert each["cpu_ratio"] == pytest.approx(each["ours"]["cpu_ms"] / each["perf"]["cpu_ms"])
        assert "ociperf-symbols" in each["ours"]["peaks_mib"]


def test_languages_gives_each_slowdown_and_ratios_to_py_spy():
    command = f"{SOURCE}/tests/bench/profile languages --rounds 2 --seconds 0.5 --json"
    report = json.loads(run(*command.split(), timeout=900).stdout)
    assert list(report["slowdowns"]) == ["Python", "Java", "Node"]
    cpu = {tool: spread["median"] for tool, spread in report["python_cpu_ms"].items()}
    assert report["python_cpu_ratios"]["py-spy"] == pytest.approx(cpu["ociperf"] / cpu["py-spy"])


def test_continuous_gives_both_variants_and_each_query():
    command = f"{SOURCE}/tests/bench/profile continuous --containers 3 --rounds 2 --seconds 1 --json"
    report = json.loads(run(*command.split(), timeout=300).stdout)
    assert report["use"]["continuous"]["memory_mib"] > report["use"]["counting"]["memory_mib"]
    assert len(report["query_seconds"]) == 4 and report["start_ratio"]["median"] > 0


@pytest.mark.parametrize("part, count, words", [
    ("runs", 2000, "2000 runs"), ("kills", 20, "20 kills"), ("queries", 8, "8 queries")])
def test_a_short_soak_passes(part, count, words):
    assert words in run(f"{SOURCE}/tests/bench/soak", part, "--count", count, timeout=600).stdout
