"""Node's own functions in profiles. The quick tests run the installed one, and the slow ones each version."""

import re
import shutil
from collections import Counter

import pytest

from harness.interpreters import STOCK, check_shares, conda, host_files, installed, share
from harness.profiles import PROFILED, read_profile
from harness.tools import require, run

VERSIONS = (18, 20, 22, 24, 25, 26)
SHARES = tuple(rf"\(anonymous\) \(shares.js\);main \(shares.js\);{name} \(shares.js\);spin \(shares.js\)"
               for name in ("sixty", "thirty", "ten"))
KIND_MILLISECONDS = 300

# Where the stable functions are missing: a stack is cut, has an unnamed frame, or runs no JavaScript at all.
UNNAMED = r"\[cut stack\]|\[javascript\]|^(?!.*\(node:).*node::StartExecution"

slow = pytest.mark.slow
each_version = pytest.mark.parametrize("version", [pytest.param(each, marks=slow) for each in VERSIONS])
each_build = pytest.mark.parametrize("version",
                                     ["installed", *(pytest.param(each, marks=slow) for each in VERSIONS)])


def find_node(version):
    return installed("node") if version == "installed" else conda(f"nodejs={version}") / "bin/node"


def lines_of(profile, function, file):
    """The share of each of the function's lines, by its text."""
    source = ["", *(STOCK / file).read_text().splitlines()]
    weights: Counter[str] = Counter()
    for stack, weight in profile.stacks.items():
        for line in re.findall(rf";{function} \({file}:?(\d*)\)", ";".join(stack)):
            weights[source[int(line or 0)].strip()] += weight
    return Counter({text: weight / weights.total() for text, weight in weights.items()})


@slow
@each_build
def test_shares(profile_program, version, record_property):
    profile = profile_program(find_node(version), STOCK / "shares.js", 3000, samples=3000)
    record_property("60/30/10 shares", check_shares(profile, SHARES))


TIERS = {"interpreter": ["--no-opt", "--no-sparkplug", "--no-maglev"],
         "baseline": ["--always-sparkplug", "--no-opt", "--no-maglev"],
         "maglev": ["--maglev", "--no-turbofan"],
         "turbofan": ["--no-maglev"]}


@slow
@pytest.mark.parametrize("version, tier", [(version, tier) for version in VERSIONS for tier in TIERS
                                           if tier != "maglev" or version >= 25])
def test_each_tier_has_names_and_lines(profile_program, version, tier):
    """Both optimizers inline mix(), and enter spin() in its loop. Before 25, Maglev keeps no positions."""
    options = [each for each in TIERS[tier] if version > 18 or each != "--no-maglev"]
    profile = profile_program(find_node(version), *options, STOCK / "shares.js", 600, flags=["--lines"])
    spin, mix = share(profile, r";spin \("), share(profile, r"spin \(shares.js:16\);mix \(shares.js:10\)")
    assert spin > 0.6 and mix > 0.15 * spin
    assert lines_of(profile, "sixty", "shares.js")["return spin(now() + 6 * step);"] > 0.95
    assert lines_of(profile, "main", "shares.js").most_common(1)[0][0] == "sixty(step);"


@each_build
def test_kinds_of_code(profile_program, version):
    expected = {
        "thread": "inThread;spin",
        "generator": r"generator;(.*;)?produce;spin",
        "awaited": "awaited;spin",
        "builtin": "builtin;forEach;each;spin",
        "compress": r"repeat;\(anonymous\);.*\(node:zlib\);.*node::.*;deflate",
        "callback": "callback;.*JsonStringif.*;toJSON;spin",
        "pattern": r"pattern;repeat;\(anonymous\)",
        "names": r"names;shop\.inferred;spin",
        "beyondAscii": "beyondAscii;計算;größe;spin",
        "recurse": "recurse;(descend;){300}spin",
        "crowded": "crowded;many;spin",
    }
    if version == "installed":  # it may have no names for its native functions
        expected = {kind: expected[kind] for kind in ("thread", "builtin", "names", "beyondAscii")}
    profile = profile_program(find_node(version), STOCK / "kinds.js", "start", *expected)
    for kind, pattern in expected.items():
        found = sum(weight for stack, weight in profile.stacks.items()
                    if re.search(f";{pattern}", ";".join(stack).replace(" (kinds.js)", "")))
        assert 0.8 < found / 1e6 / KIND_MILLISECONDS < 1.8, kind


def test_a_stack_beyond_the_limit_keeps_its_innermost_frames(profile_program):
    profile = profile_program(find_node("installed"), STOCK / "kinds.js", "overflow", "overflow")
    assert share(profile, r"^\[cut stack\];(descend \(kinds.js\);){400,}spin \(kinds.js\)($|;now)") > 0.5


@each_version
def test_churn_gives_no_wrong_name(profile_program, version, record_property):
    profile = profile_program(find_node(version), "--compact-on-every-full-gc", "--single-threaded",
                              STOCK / "churn.js", 5500, flags=["--lines"],
                              samples=100000 if version == VERSIONS[-1] else 15000,
                              annotations={**PROFILED, "io.ociperf.frequency": "9973"})
    made = set()
    for stack in profile.stacks:
        text = ";".join(stack)  # pytest would shorten the tuple
        frames = re.findall(r";(made|inner|callee)_(\d+) \((\w+).js:?(\d*)\)", text)
        assert [kind for kind, *_ in frames] == ["made", "inner", "callee"][:len(frames)], text
        assert not frames or re.search(r";main \(churn.js[:\d]*\);made_", text), text
        for kind, number, file, line in frames:
            n = int(frames[0][1])
            made.add(n)
            truth = {"made": (n, f"made_{n}", n % 5 + 3), "inner": (n, f"made_{n}", n % 5 + 2),
                     "callee": (n % 7, "callees", 1)}[kind]
            assert (int(number), file, int(line or truth[2])) == truth, text

    stable = 1 - share(profile, UNNAMED) / share(profile, rf";main \(churn.js|{UNNAMED}")
    record_property("churn", f"{profile.samples} samples, {len(made)} functions, {stable:.2%} named")
    assert stable >= 0.99 and len(made) > 30
    assert share(profile, r"callee_\d") > 0.2 and share(profile, "MarkCompact") > 0.02


def test_a_short_module_has_names_after_its_file_is_gone(profile_program, cli, folder, record_property):
    module = folder / "image/job.mjs"
    module.parent.mkdir()
    shutil.copy(STOCK / "shares.js", module)
    id = profile_program(find_node("installed"), module, 600, shared=[module.parent],
                         annotations=PROFILED).container
    shutil.rmtree(module.parent)
    named = share(read_profile(cli, id), r"\(job.mjs\)|\(node:")
    record_property("in named JavaScript frames", f"{named:.1%}")
    assert named > 0.5  # Node starts in native code, and a busy collector finds it late


@slow
def test_a_process_that_runs_already_in_native_code(collector, crun, cli, folder):
    """No register leads to V8 there."""
    script = "function derive() { crypto.pbkdf2Sync('', '', 2e9, 8, 'sha1'); } console.log('held'); derive()"
    node = find_node("installed")
    container = crun.start(node, "-e", script, edit=host_files(folder, node.parents[1])).wait_held()
    profile = read_profile(cli, container.id, "--duration", "3s", "--frequency", 997)
    assert share(profile, r"derive \(\[eval\]\);pbkdf2Sync \(node:") > 0.7


def test_the_users_code_comes_first(profile_program, cli):
    def total_of(function, table):
        return sum(map(float, re.findall(rf"% +([\d.]+)% .* {function}", table)))

    id = profile_program(find_node("installed"), STOCK / "shares.js", 500).container
    table = cli("profile", id, "--rows", "all").stdout
    assert re.search(r"FUNCTION\n.*\[javascript\] +(spin|mix)\b", table) and "hint: " not in table
    shown = cli("profile", id, "--rows", "all", "--runtime-frames").stdout
    assert total_of(r"Module\._compile", table) < 20 and total_of(r"Module\._compile", shown) > 60


@slow
def test_a_stripped_library(profile_program, folder):
    """From 24 V8 exports little but its symbols for debuggers."""
    prefix = find_node(VERSIONS[-1]).parents[1]
    [library] = prefix.glob("lib/libnode.so.*")
    (folder / "image").mkdir()
    run(require("strip"), "-o", folder / "image" / library.name, library)
    check_shares(profile_program(prefix / "bin/node", STOCK / "shares.js", 1000, shared=[folder / "image"],
                                 environment={"LD_PRELOAD": str(folder / "image" / library.name),
                                              "LD_LIBRARY_PATH": str(prefix / "lib")}), SHARES)


@slow
def test_an_unknown_version_has_native_frames_and_says_why(profile_program):
    profile = profile_program(find_node(16), STOCK / "shares.js", 500)
    assert re.search("JavaScript's own functions are not named: .* this one has V8 9.4", profile.messages)
    assert "run node with --perf-basic-prof" in profile.messages
    assert share(profile, "node::Start") > 0.7 and share(profile, "shares.js") == 0
