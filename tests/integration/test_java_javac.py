"""javac compiles itself, and has the same top methods as in JFR, which records the same run."""

import collections
import functools
import re
import zipfile

import pytest

from harness.interpreters import FAST, host_files, share
from harness.java import jdk
from harness.profiles import read_profile, volume
from harness.tools import run

pytestmark = pytest.mark.slow

METHOD = re.compile(r"(com|java|jdk|sun)\.[\w.$<>]+")
# The JVM itself makes these calls.
UNWRITTEN = re.compile(r"Lambda|invoke|loadClass|<clinit>|registerFinalizer|Finalizer.register")


def percentages(weights):
    return {name: 100 * weight / weights.total() for name, weight in weights.most_common()}


def innermost_methods(profile):
    """As JFR counts: only where the thread is in Java code, with an interrupt's or a stub's time."""
    weights: collections.Counter[str] = collections.Counter()
    for stack, weight in profile.stacks.items():
        methods = [i for i, frame in enumerate(stack) if i > 0 and METHOD.fullmatch(frame)]
        if methods and all(re.match(r"\[|asm_", frame) for frame in stack[methods[-1] + 1:][:1]):
            weights[stack[methods[-1]]] += weight
    return percentages(weights)


def impossible_share(profile, classes):
    """Of the stacks in which a method calls one whose name is not among its class's constants."""
    @functools.cache
    def is_possible(caller, callee):
        if not (METHOD.fullmatch(caller) and METHOD.fullmatch(callee)) or UNWRITTEN.search(caller + callee):
            return True
        name = callee.rpartition(".")[2].encode()
        files = classes.glob("*/" + caller.rpartition(".")[0].replace(".", "/") + ".class")
        return all(bytes([len(name)]) + name in file.read_bytes() for file in files)

    return sum(weight for stack, weight in profile.stacks.items()
               if not all(map(is_possible, stack, stack[1:]))) / profile.total


def test_the_top_ten_agree_with_jfr(collector, crun, cli, folder, record_property):
    home, work = jdk("21"), folder / "work"
    with zipfile.ZipFile(home / "lib/src.zip") as archive:
        names = [name for name in archive.namelist() if re.fullmatch(r"jdk\.compiler/.*\.java", name)]
        archive.extractall(work, names)
    (work / "files").write_text("\n".join(f"/tmp/work/{name}" for name in names))

    def edit(config):
        host_files(folder, home.parents[1])(config)
        volume(work, "/tmp/work")(config)

    container = crun.run(
        home / "bin/javac", "-J-XX:StartFlightRecording=filename=/tmp/work/a.jfr,settings=none,"
        "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms", "-nowarn", "-d", "/tmp/classes",
        "--patch-module", "jdk.compiler=/tmp/work/jdk.compiler", "@/tmp/work/files",
        annotations=FAST, edit=edit)
    cli.wait_run(container.id, "ended")
    profile = read_profile(cli, container.id)

    events = run(home / "bin/jfr", "print", "--stack-depth", "1", work / "a.jfr").stdout
    recorded = collections.Counter(re.findall(r"stackTrace = \[\s+([^(\s]+)\(", events))
    ours, theirs = innermost_methods(profile), percentages(recorded)
    names = list(dict.fromkeys([*list(ours)[:10], *list(theirs)[:10]]))
    for name in names:
        record_property(name, f"{ours.get(name, 0):.1f}%, in JFR {theirs.get(name, 0):.1f}%")

    run(home / "bin/jimage", "extract", "--include", "regex:/(java.base|jdk.compiler)/.*",
        "--dir", folder / "classes", home / "lib/modules")
    # JFR stops a thread in a signal handler, which has no anchor.
    java, cut = share(profile, r"com\.sun\.tools"), share(profile, r"^\[cut stack\](?!.*SR_handler)")
    impossible = impossible_share(profile, folder / "classes") / java
    record_property("stacks",
                    f"{java:.0%} in javac, {cut:.2%} cut, {impossible:.2%} with an impossible call")
    assert all(abs(ours.get(name, 0) - theirs.get(name, 0)) <= 3 for name in names) and len(names) <= 14
    assert cut <= 0.01 and impossible <= 0.002
