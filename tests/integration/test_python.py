"""CPython's own functions in profiles. The quick tests run Debian's build, and the slow ones each version."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness.collector import WITHOUT_BTF
from harness.interpreters import FAST, STOCK, check_shares, conda, host_files, share
from harness.musl_python import musl_python
from harness.paths import SOURCE
from harness.process import Process
from harness.profiles import PROFILED, Profile, helpers, read_profile
from harness.tools import require, run
from harness.users import ALICE, BOB, User
from harness.waiting import wait_until

DEBIAN = Path("/usr/bin/python3")
VERSIONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.13t", "3.14t")
SHARES = tuple(rf"<module> \(shares.py\);(.*;)?main \(shares.py\);(.*;)?{name} \(shares.py\);"
               r"(.*;)?spin \(shares.py\)" for name in ("sixty", "thirty", "(Work.)?ten"))
KIND_MILLISECONDS = 150

slow = pytest.mark.slow


def find_python(version):
    if version in ("debian", "musl"):
        return DEBIAN if version == "debian" else musl_python()
    package = f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}"
    return conda(package) / "bin/python3"


@pytest.fixture(params=[pytest.param("debian"), *(pytest.param(each, marks=slow) for each in VERSIONS)])
def python(request):
    return find_python(request.param)


def own_frames(stack):
    """Of kinds.py, by their plain names."""
    return [frame.split(" ")[0].split(".")[-1] for frame in stack if frame.endswith("(kinds.py)")]


def milliseconds(profile, *names, then=""):
    """In stacks with just these functions of kinds.py below its module, and a frame that matches `then`."""
    return sum(weight for stack, weight in profile.stacks.items()
               if [name for name in own_frames(stack) if name != "<module>"] == list(names)
               and re.search(then, ";".join(stack))) / 1e6


def about(expected):
    """A sample also counts the time that the host took from the machine."""
    return pytest.approx(1.3 * expected, abs=0.5 * expected)


@pytest.mark.parametrize("version",
                         ["debian", *(pytest.param(each, marks=slow) for each in (*VERSIONS, "musl"))])
def test_shares(profile_program, version, record_property):
    profile = profile_program(find_python(version), STOCK / "shares.py", 3000, samples=3000)
    record_property("60/30/10 shares", check_shares(profile, SHARES))


def check_threads(profile):
    assert milliseconds(profile, "threads", "spin") == about(KIND_MILLISECONDS)
    assert milliseconds(profile, "in_thread", then=r"run \(threading.py\).*getrandom") == about(
        2 * KIND_MILLISECONDS)
    assert milliseconds(profile, "threads", "spin", then="getrandom") == 0


def test_kinds_of_code(profile_program, python):
    profile = profile_program(python, STOCK / "kinds.py", "threads", "generator", "tasks", "forks",
                              "compress", "callback", "beyond_ascii")
    check_threads(profile)
    for names, then in [(("generator", "produce", "spin"), ""),
                        (("tasks", "first", "inner", "spin"), r"_run \(events.py\)"),
                        (("tasks", "second", "inner", "spin"), r"_run \(events.py\)"),
                        (("forks", "in_child", "spin"), ""),
                        (("compress",), r"compress \(kinds.py\);(.*;)?deflate"),
                        (("callback", "called_back", "spin"), r"callback \(kinds.py\);.*qsort.*;called_back"),
                        (("beyond_ascii", "計算", "größe", "spin"), "")]:
        assert milliseconds(profile, *names, then=then) == about(KIND_MILLISECONDS), names


def test_a_deep_stack_has_all_its_python_frames(profile_program, python):
    """Before 3.11, their native frames are several times the size of a sample's copy."""
    profile = profile_program(python, STOCK / "kinds.py", "recurse")
    assert share(profile, r"<module> \(kinds.py\).*;spin") > 0.5
    depths = {own_frames(stack).count("recurse") for stack in profile.stacks if "spin" in own_frames(stack)}
    assert depths == {300}


@slow
def test_threads_on_musl(profile_program):
    profile = profile_program(musl_python(), STOCK / "kinds.py", "threads", "forks")
    check_threads(profile)
    assert milliseconds(profile, "forks", "in_child", "spin") == about(KIND_MILLISECONDS)


@slow
def test_numpy_shows_under_its_caller(profile_program):
    script = ("import numpy\ndef order(): numpy.sort(numpy.random.rand(3000000))\norder()")
    profile = profile_program(DEBIAN, "-c", script)
    assert share(profile, r"order \(<string>\);.*sort \(fromnumeric.py\);.*_multiarray_umath") > 0.3


def test_lines_are_those_that_ran(profile_program, python):
    source = (STOCK / "kinds.py").read_text().splitlines()
    profile = profile_program(python, STOCK / "kinds.py", "generator", flags=["--lines"])
    weights: dict[str, Counter[str]] = {name: Counter() for name in ("generator", "produce", "spin")}
    for stack, weight in profile.stacks.items():
        for name, line in re.findall(r";(generator|produce|spin) \(kinds.py:(\d+)\)", ";".join(stack)):
            weights[name][source[int(line) - 1].strip()] += weight
    assert weights["generator"].most_common()[0][0] == "sum(produce())"
    assert weights["produce"].most_common()[0][0] == "yield spin(SECONDS / 10)"
    assert set(dict(weights["spin"].most_common(2))) == {"i *= i", "for i in range(2000):"}


def test_tables_of_lines_read_as_in_the_interpreter(python, folder):
    run(require("cc"), "-shared", "-fPIC", f"-I{SOURCE}/collector", "-o", folder / "lines.so",
        SOURCE / "collector/worker/languages/python/lines.c")
    assert int(run(python, "-B", STOCK / "lines.py", folder / "lines.so").stdout) > 30000


@slow
@pytest.mark.parametrize("version", ["debian", "3.9", "3.14"])
def test_churn_gives_no_wrong_name(profile_program, version, record_property):
    profile = profile_program(find_python(version), STOCK / "churn.py", 11000, samples=100000,
                              annotations={**PROFILED, "io.ociperf.frequency": "9973"})
    pairs = {pair for stack in profile.stacks
             for pair in re.findall(r"made_(\d+) \(made.py\);(?:.*;)?callee_(\d+)", ";".join(stack))}
    stable = share(profile, r"main \(churn.py\)")
    record_property("churn", f"{profile.samples} samples, {stable:.2%} with the stable function")
    assert len(pairs) == 100 and stable >= 0.99
    assert all(int(made) % 7 == int(callee) for made, callee in pairs)

    # About one sample in 100,000 finds a frame without a usable link to its caller, and must be marked.
    orphans = [stack for stack in profile.stacks if re.match(r"(?!.*made_\d+ ).*callee_\d", ";".join(stack))]
    unmarked = "\n".join(";".join(stack) for stack in orphans if "[cut stack]" not in stack)
    assert not unmarked, unmarked  # pytest would shorten a list
    assert share(profile, r"callee_\d") - 0.0001 < share(profile, r"made_\d+ .*callee_\d") > 0.4


def test_a_short_job_has_names_after_its_files_are_gone(profile_program, cli, folder, record_property):
    program = folder / "image/bin/python3"
    program.parent.mkdir(parents=True)
    shutil.copy(DEBIAN, program)
    shutil.copy(STOCK / "shares.py", folder / "image")
    id = profile_program(program, folder / "image/shares.py", 180, annotations=PROFILED).container
    shutil.rmtree(folder / "image")
    named = share(read_profile(cli, id), r"\.py\)|<frozen ")
    record_property("in named Python frames", f"{named:.1%}")
    assert named >= 0.7


def test_a_program_of_another_name_is_found_by_its_symbols(profile_program, folder):
    program = folder / "image/bin/shop"
    program.parent.mkdir(parents=True)
    shutil.copy(DEBIAN, program)
    assert share(profile_program(program, STOCK / "shares.py", 500), r"spin \(shares.py\)") > 0.5


@slow
def test_a_stripped_shared_library(profile_program, folder):
    """As the stock images have it: the program only calls the library."""
    prefix = find_python("3.13").parents[1]
    (folder / "image/bin").mkdir(parents=True)
    library = folder / "image/libpython3.13.so.1.0"
    run(require("strip"), "-o", library, prefix / "lib" / library.name)
    run(require("cc"), "-s", "-xc", "-", "-xnone", library, f"-Wl,-rpath,{library.parent}", "-o",
        folder / "image/bin/python3",
        input="int Py_BytesMain(int, char **); int main(int c, char **v) { return Py_BytesMain(c, v); }")
    check_shares(profile_program(folder / "image/bin/python3", STOCK / "shares.py", 1000, shared=[prefix],
                                 environment={"PYTHONHOME": str(prefix)}), SHARES)


def test_a_process_that_runs_already(collector, crun, cli, folder):
    container = crun.start(DEBIAN, STOCK / "shares.py", 100000, edit=host_files(folder))
    wait_until(lambda: any((run["cpu_seconds"] or 0) > 0.1 for run in cli.ls()), "Python to start")
    profile = read_profile(cli, container.id, "--duration", "700ms", "--frequency", 997)
    assert share(profile, r"sixty \(shares.py\);spin \(shares.py\)") > 0.6


def test_the_scaffolding_is_folded_unless_asked_for(profile_program, cli):
    def total_of(function, table):
        return sum(map(float, re.findall(rf"% +([\d.]+)% .* {function}$", table, re.M)))

    id = profile_program(DEBIAN, STOCK / "shares.py", 300).container
    table = cli("profile", id, "--rows", "all").stdout
    assert re.search(r"FUNCTION\n.* spin\b", table) and "hint: " not in table
    shown = cli("profile", id, "--rows", "all", "--runtime-frames").stdout
    assert total_of("Py_RunMain", table) < 30 and total_of("Py_RunMain", shown) > 70


@slow
def test_an_unknown_version_has_native_frames_and_says_why(profile_program):
    profile = profile_program(find_python("3.8"), "-c", "sum(i * i for i in range(3000000))")
    assert "Python's own functions are not named: this version is older than 3.9" in profile.messages
    assert share(profile, "_PyEval_EvalFrameDefault") > 0.7 and share(profile, "<genexpr>") == 0


def test_without_bpf_it_has_native_frames_and_says_why(unstarted_collector, crun, cli, folder):
    unstarted_collector.wrapper = WITHOUT_BTF
    unstarted_collector.start("--engine", "cgroup")
    container = crun.run(DEBIAN, STOCK / "shares.py", 200, annotations=FAST, edit=host_files(folder))
    profile = read_profile(cli, container.id)
    assert re.search("Python's own functions are not named: .*BTF", profile.messages)
    assert share(profile, "_PyEval_EvalFrameDefault") > 0.7


@slow
def test_without_bpf_the_hints_flag_gives_names(unstarted_collector, crun, cli, folder):
    def profile(*flags):
        return read_profile(cli, crun.run(program, *flags, STOCK / "shares.py", 500, annotations=FAST,
                                          edit=host_files(folder, program.parents[1])).id)

    program = folder / "image/bin/python3.12"
    shutil.copytree(find_python("3.12").parents[1], program.parents[1], symlinks=True)
    run(require("strip"), program)
    unstarted_collector.wrapper = WITHOUT_BTF
    unstarted_collector.start("--engine", "cgroup")
    [flags] = re.findall(r"`python (.*)` adds them", profile().messages)
    assert share(profile(*flags.split()), "py::spin") > 0.8


def test_a_user_gets_frames_only_from_memory_that_they_may_read(collector, cgroup):
    def start(user, function, *wrapper):
        script = f"def {function}():\n print('held', flush=True)\n while True: pass\n{function}()"
        return own.start(*user.command(*wrapper, DEBIAN, "-c", script)).wait_held()

    alice, bob = (User(uid, collector, cgroup) for uid in (ALICE, BOB))
    own = alice.cgroup.child("job")
    first = start(alice, "hers", "unshare", "--map-root-user")
    assert alice.register(own, "job", pid=first.popen.pid)["result"] == "counting"
    recorder = Process(alice.command_line("profile", "job", "--socket", collector.socket,
                                          "--format", "folded", "--frequency", 997, "--duration", "1s"))
    wait_until(lambda: helpers(collector, "inspect"), "the recording")
    start(bob, "his")
    profile = Profile.parse(recorder.wait().stdout, recorder.stderr)
    assert 0.2 < share(profile, r"hers \(") < 0.9 and share(profile, r"his \(") == 0
    assert "the container's owner may not read that process's memory" in profile.messages
