"""HotSpot's methods in profiles. The quick test runs Debian's build, and the slow ones each version."""

import re

import pytest

from harness.interpreters import STOCK, check_shares, host_files, share
from harness.java import SHARES, compiled, jdk
from harness.profiles import PROFILED, read_profile
from harness.tools import require, run
from harness.waiting import wait_until

VERSIONS = ("11", "17", "21", "25")
KIND_MILLISECONDS = 400
KINDS = {
    "inlined": r"run;Kinds.inlined;Kinds.middle;Kinds.inner;Kinds.spin",
    "recurse": r"run;(Kinds.recurse;){300}Kinds.spin",
    "calls": r"run;Kinds.calls",
    "stubs": r"run;Kinds.stubs",
    "clock": r"run;Kinds.clock;.*clock_gettime",
    "exceptions": r"run;Kinds.exceptions",
    "compress": r"run;Kinds.compress;java.util.zip.Deflater.deflate;.*;Java_java_util_zip_\w+;deflate",
    "callback": r"run;Kinds.throughC;Java_Kinds_throughC;.*JavaCalls::\w+;Kinds.calledBack;Kinds.spin",
    "unicode": r"run;Kinds.größe𝒙;Kinds.spin",
}

NATIVE_METHOD = """#include <jni.h>
    JNIEXPORT void Java_Kinds_throughC(JNIEnv *env, jclass kinds) {
        (*env)->CallStaticVoidMethod(env, kinds, (*env)->GetStaticMethodID(env, kinds, "calledBack", "()V"));
    }"""

slow = pytest.mark.slow


@pytest.fixture
def profile_java(profile_program):
    """Runs a stock program, with the JVM's options first."""
    def profile(version, *arguments, shared=(), **more):
        home, classes = jdk(version), compiled()
        return profile_program(home / "bin/java", "-cp", classes, *arguments,
                               shared=[classes, home.parents[1], *shared], **more)
    return profile


def not_inlined(*methods):
    """At a call, the JVM's tables say exactly which methods are inlined around it."""
    return ["-XX:CompileCommand=quiet", *(f"-XX:CompileCommand=dontinline,{each}" for each in methods)]


def milliseconds(profile, pattern):
    return share(profile, pattern) * profile.total / 1e6


def about(expected):
    """A sample also counts the time that the host took from the machine."""
    return pytest.approx(1.3 * expected, abs=0.5 * expected)


def test_debians_java_has_its_methods_between_native_frames(profile_java):
    profile = profile_java("debian", "Shares", 500)
    assert milliseconds(profile, r"JavaMain;.*;Shares.main;Shares.sixty;Shares.spin") == about(300)
    assert "hint" not in profile.messages


@slow
@pytest.mark.parametrize("version, flags", [*((each, []) for each in ("debian", *VERSIONS)),
                                            ("11", ["-Xint"]), ("25", ["-Xint"])], ids=str)
def test_shares(profile_java, version, flags, record_property):
    """The start of 25 has about 40 ms of cut native stacks."""
    profile = profile_java(version, *flags, "Shares", 8000 if version == "25" else 5000, samples=3000)
    record_property("60/30/10 shares", check_shares(profile, SHARES))


@slow
@pytest.mark.parametrize("version", VERSIONS)
def test_kinds_of_code(profile_java, version, folder, record_property):
    headers = jdk(version) / "include"
    (folder / "jni").mkdir()
    run(require("cc"), "-shared", "-fPIC", f"-I{headers}", f"-I{headers}/linux", "-xc", "-",
        "-o", folder / "jni/libkinds.so", input=NATIVE_METHOD)
    profile = profile_java(version, f"-Djava.library.path={folder}/jni",
                           *not_inlined(*(f"Kinds::{name}" for name in ("tiny", "spin", "clock", "stubs"))),
                           "Kinds", *KINDS, "threads",
                           shared=[folder / "jni"])
    for kind, pattern in KINDS.items():
        found = milliseconds(profile, r"JavaMain;.*;Kinds.main;Kinds.repeat;Kinds." + pattern)
        assert found == about(KIND_MILLISECONDS), kind
    assert milliseconds(profile, r"Thread.run;.*;Kinds.compress;.*;deflate") == about(KIND_MILLISECONDS)
    assert share(profile, "Kinds.tiny") == share(profile, "Kinds.calls;Kinds.tiny") > 0
    assert share(profile, r"Kinds.calls;\[vtable chunks\]") > 0

    # The launcher and the JVM's start have native frames that a sample's copy of the stack does not hold.
    cut = share(profile, r"^\[cut stack\];(?!JLI_Launch|Threads::create_vm)")
    record_property("cut stacks", f"{share(profile, 'cut stack'):.2%}, and {cut:.2%} after the start")
    assert cut <= 0.01


@slow
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("mode", ["-Xint", "-Xbatch"])
def test_lines_of_interpreted_and_inlined_methods(profile_java, version, mode):
    source = (STOCK / "Kinds.java").read_text().splitlines()
    callers = ";".join(rf"Kinds.{name} \(Kinds.java:{number}\)" for name in ("inlined", "middle", "inner")
                       for number, text in enumerate(source, 1) if text.endswith(f"// in {name}"))
    profile = profile_java(version, mode, "-XX:CompileThresholdScaling=0.01", *not_inlined("Kinds::spin"),
                           "Kinds", "inlined", flags=["--lines"])
    assert share(profile, callers + ";Kinds.spin") > 0.98 * share(profile, "Kinds.spin") > 0.1


@slow
@pytest.mark.parametrize("version", ["21", "25"])
@pytest.mark.parametrize("flag, frames", [
    ("-Xmixed", r".*VirtualThread.run;.*;(Kinds.resumed;){10}"),
    ("-XX:CompileThresholdScaling=0.01", r".*VirtualThread.run;.*;(Kinds.resumed;){10}"),
    ("-XX:-UseCompressedOops", r"(\[frames on the heap\]|.*VirtualThread.run);.*Kinds.resumed;"),
], ids=["mixed", "compiled", "uncompressed"])
def test_virtual_threads(profile_java, version, flag, frames):
    """One that has been resumed has most of its frames on the heap."""
    profile = profile_java(version, flag, *not_inlined("Kinds::spin", "Kinds::resumed"), "Kinds", "virtual")
    carried = r"ForkJoinWorkerThread.run;.*Continuation.run;"
    whole = milliseconds(profile, carried + frames + "Kinds.spin")
    assert whole >= 0.99 * milliseconds(profile, "Kinds.spin") > 200


@slow
def test_a_stack_beyond_the_limit_is_marked_as_cut(profile_java):
    profile = profile_java("debian", *not_inlined("Kinds::spin"), "Kinds", "abyss")
    assert share(profile, r"^\[cut stack\];(Kinds.recurse;){500,}Kinds.spin") > 0.3
    assert share(profile, "Kinds.main;.*Kinds.spin") == 0


@slow
@pytest.mark.parametrize("version", ["11", "21", "25"])
def test_churn_gives_no_wrong_name(profile_java, version, record_property):
    profile = profile_java(version, "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=4m",
                           *not_inlined("Churn::callee_*", "Churn::spin"), "Churn", 9000, samples=100000,
                           annotations={**PROFILED, "io.ociperf.frequency": "9973"})
    seen = set()
    for stack in profile.stacks:
        text = ";".join(stack)
        numbers = {int(each) for each in re.findall(r"(?:Made|made|inner)_(\d\d)", text)}
        callees = {int(each) for each in re.findall(r"callee_(\d)", text)}
        assert len(numbers) <= 1 and (not numbers or callees <= {min(numbers) % 7}), text
        seen |= numbers
    spinning = share(profile, r"Churn.spin|Churn.main;.*\[java\]$")
    stable = share(profile, r"Churn.main;.*Churn.callee_\d;Churn.spin") / spinning
    made = share(profile, r"made_\d+;.*Churn.spin") / spinning
    record_property("churn", f"{profile.samples} samples, {stable:.2%} of stable methods named, "
                    f"{made:.1%} of the others, {share(profile, 'cut stack'):.2%} cut")
    assert len(seen) == 100 and stable >= 0.99 and spinning > 0.2
    assert share(profile, "Deoptimization::") > 0 and share(profile, "cut stack") <= 0.01


@slow
def test_a_process_that_runs_already(collector, crun, cli, folder):
    container = crun.start(jdk("debian") / "bin/java", "-cp", compiled(), "Shares", 100000,
                           edit=host_files(folder, compiled()))
    wait_until(lambda: any((run["cpu_seconds"] or 0) > 0.5 for run in cli.ls()), "Java to start")
    profile = read_profile(cli, container.id, "--duration", "1s", "--frequency", 997)
    assert share(profile, "Shares.main;Shares.sixty") > 0.4


@slow
def test_an_unknown_version_has_native_frames_and_says_why(profile_java):
    profile = profile_java("24", "Shares", 300)
    assert "not named: ociperf knows Java 11, 17, 21 and 25, and this is 24" in profile.messages
    assert share(profile, "Shares") == 0 and share(profile, r"\[jit\]") > 0.3
