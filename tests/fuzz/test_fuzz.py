"""Each fuzz target takes its seeds and past findings, and with --all is fuzzed briefly."""

import re

import pytest
from harness.paths import BUILD, SOURCE
from harness.tools import require, run

HERE = SOURCE / "tests/fuzz"
TARGETS = sorted(source.stem.removeprefix("fuzz_") for source in HERE.glob("fuzz_*.c"))


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_get_the_verdict_in_their_names(target, tmp_path):
    run(HERE / "unpack-seeds", target, tmp_path)
    seeds = sorted(tmp_path.iterdir())
    verdicts = run(BUILD / f"tests/fuzz/fuzz_{target}", *seeds).stdout.split()

    assert dict(zip(seeds, verdicts, strict=True)) == {seed: seed.name.split("-")[0] for seed in seeds}
    assert set(verdicts) == {"good", "bad"}


@pytest.mark.slow
def test_a_short_run_finds_nothing():
    require("clang")
    result = run(HERE / "run", "--seconds", 4, timeout=1800)
    assert sorted(re.findall(r"^(\w+) .* [1-9]\d* executions: no finding$", result.stdout, re.M)) == TARGETS


@pytest.mark.parametrize("arguments, words", [
    (["nonesuch"], f"no target 'nonesuch'; there are: {' '.join(TARGETS)}"),
    (["--seconds", "0"], "above 0")], ids=["target", "seconds"])
def test_bad_arguments_are_refused(arguments, words):
    assert words in run(HERE / "run", *arguments, status=2).stderr
