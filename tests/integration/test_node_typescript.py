"""TypeScript, compiling itself, has the same top functions as in `node --cpu-prof` of the same run."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from harness.interpreters import conda, host_files, share
from harness.profiles import PROFILED, read_profile, volume

pytestmark = pytest.mark.slow

LIBRARY = Path("/usr/share/nodejs/typescript/lib")
COLLECTOR = "(garbage collector)"


def percentages(weights):
    return {name: 100 * weight / weights.total() for name, weight in weights.most_common()}


def our_shares(profile, level=1):
    """By the innermost of the compiler's functions, or at level 2 by its caller."""
    weights: Counter[str] = Counter()
    for stack, weight in profile.stacks.items():
        names = [frame.removesuffix(" (tsc.js)") for frame in stack if frame.endswith(" (tsc.js)")]
        text = ";".join(stack)
        if len(names) >= level and "node::profiler::" not in text:  # which writes the other profile
            weights[COLLECTOR if "Heap::CollectGarbage" in text else names[-level]] += weight
    return percentages(weights)


def their_shares(path):
    recorded = json.loads(path.read_text())
    names = {node["id"]: node["callFrame"]["functionName"] or "(anonymous)" for node in recorded["nodes"]
             if node["callFrame"]["url"].endswith("/tsc.js")
             or node["callFrame"]["functionName"] == COLLECTOR}
    for node in recorded["nodes"]:  # callers come first
        for child in node.get("children", []) if node["id"] in names else []:
            names.setdefault(child, names[node["id"]])
    return percentages(Counter(names[id] for id in recorded["samples"] if id in names))


def test_the_top_ten_agree_with_cpu_prof(collector, crun, cli, folder, record_property):
    assert LIBRARY.exists(), "install node-typescript"
    node = conda("nodejs=26") / "bin/node"

    def edit(config):
        host_files(folder, node.parents[1])(config)
        volume(folder / "out", "/tmp/out")(config)

    container = crun.run(node, "--cpu-prof", "--cpu-prof-dir=/tmp/out", LIBRARY / "tsc.js", "--allowJs",
                         "--outDir", "/tmp/out/built", LIBRARY / "tsc.js", edit=edit,
                         annotations={**PROFILED, "io.ociperf.frequency": "499"})
    cli.wait_run(container.id, "ended")
    profile = read_profile(cli, container.id)
    ours, theirs = our_shares(profile), their_shares(next((folder / "out").glob("*.cpuprofile")))

    names = list(dict.fromkeys([*list(ours)[:10], *list(theirs)[:10]]))
    for name in names:
        record_property(name, f"{ours.get(name, 0):.1f}%, in --cpu-prof {theirs.get(name, 0):.1f}%")
    record_property("quality", re.findall(r"[\d,]+ samples.*", profile.messages)[0])

    # V8 counts a builtin without a frame, such as an inline cache, one function too far out.
    callers = our_shares(profile, level=2)
    for name in set(names) - {COLLECTOR}:
        assert theirs.get(name, 0) < ours.get(name, 0) + callers.get(name, 0) + 1.5, name
        assert name in ours or name in callers  # a mere wrapper may have no sample of its own
        assert ours.get(name, 0) < theirs.get(name, 0) + 6, name
    too_deep = share(profile, r"^\[cut stack\](;[^;]*){500}")
    assert share(profile, r"\[cut stack\]") < 0.02, f"{too_deep:.1%} of all stacks are deeper than the limit"
    assert share(profile, r"\[cut stack\]") - too_deep < 0.005
