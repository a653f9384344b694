"""The benchmark of watching runs, and writes its results and plots. The figures are not judged here."""

import json
from xml.etree import ElementTree

import pytest

from harness.paths import SOURCE
from harness.tools import run

pytestmark = pytest.mark.slow


def test_writes_results_and_plots(tmp_path):
    run(f"{SOURCE}/tests/bench/run", "scale", "--cgroups", "3", "--rounds", "2", "--output", tmp_path)
    [size] = json.loads((tmp_path / "results.json").read_text())["scale"]
    assert set(size["pss_mib"]) == {"cgroup", "shared", "perf stat"}
    assert set(size["interval_cpu_ms"]) == {*size["pss_mib"], "only writing the textfile"}
    plotted = list(ElementTree.parse(tmp_path / "memory.svg").getroot().itertext())
    for spread in size["pss_mib"].values():
        assert f"{spread['median']:.2f}" in plotted
