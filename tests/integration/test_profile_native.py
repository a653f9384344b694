"""Inlined functions, source lines, debug files, and the kinds of native code that used to mislead."""

import functools
import http.server
import os
import re
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import pytest

from harness.podman import IMAGE
from harness.profiles import PROFILED, helpers, read_profile
from harness.stacks import CUT
from harness.tools import require, run
from harness.waiting import wait_until

SOURCES = Path(__file__).parent / "native"
FAST = {**PROFILED, "io.ociperf.frequency": "997"}
CALLS = ("main", "outer", "middle", "inner")
MISSING = "[caller may be missing]"
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def line_of(source, mark):
    [number] = (number for number, line in enumerate((SOURCES / source).read_text().splitlines(), 1)
                if line.endswith((f"/* {mark} */", f"// {mark}")))
    return number


def share(profile, *frames, within=None):
    """Of the stacks with `within`, or of the program's: those that have the frames, one after the other."""
    stacks = {stack: weight for stack, weight in profile.of("program").stacks.items()
              if not within or within in stack}
    chosen = [weight for stack, weight in stacks.items()
              if any(stack[at:at + len(frames)] == frames for at in range(1, len(stack)))]
    return sum(chosen) / sum(stacks.values())


def warnings(profile):
    """A busy machine slows the sampling, which harms no name."""
    return [line for line in profile.messages.splitlines() if "warning" in line and "was busy" not in line]


def assert_inlined(cli, name):
    """The loop's own line has the rest of the time in `inner`."""
    profile = read_profile(cli, name, "--lines")
    lines = [f"{function} (inlined.c:{line_of('inlined.c', function)})" for function in CALLS]
    assert share(profile, *lines[:-1]) > 0.7 and share(profile, *lines) > 0.1, profile
    assert share(read_profile(cli, name), *CALLS) > 0.7
    assert not warnings(profile)


class Image:
    """A root folder for /app/program and its libraries."""

    def __init__(self, folder, crun):
        self.crun = crun
        self.root = folder / "image"
        self.program = self.root / "app/program"
        self.build = folder / "build"
        for path in (self.build, self.program.parent, *(self.root / name for name in ("dev", "proc", "tmp"))):
            path.mkdir(parents=True)

    def tool(self, name, *arguments, **options):
        return run(require(name), *arguments, cwd=self.build, **options).stdout

    def compile(self, *flags, compiler="gcc", source="inlined.c"):
        self.tool(compiler, "-O2", "-g", *flags, "-c", SOURCES / source, "-o", "part.o")
        self.tool(compiler, "-O2", "-g", "part.o", *flags, "-Wl,--build-id", "-o", self.program)
        self.add_libraries()

    def add_libraries(self):
        for library in re.findall(r"(/(?:usr/)?lib\S+) \(0x", run("ldd", self.program, status=None).stdout):
            self.put(library, library)

    def put(self, file, path):
        (self.root / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.build / file, self.root / path.lstrip("/"))

    def strip(self, path=None):
        """Gives the build id, and leaves `debug` in the build folder."""
        path = path or self.program
        self.tool("objcopy", "--only-keep-debug", "--compress-debug-sections", path, "debug")
        self.tool("strip", path)
        return re.findall(r"Build ID: (\w+)", self.tool("readelf", "--notes", path))[0]

    def start(self, *arguments, annotations=FAST):
        return self.crun.start("/app/program", *arguments, annotations=annotations,
                               edit=lambda config: config["root"].update(path=str(self.root)))

    def run(self, *arguments):
        return self.start(*arguments).wait().id


@pytest.fixture
def image(folder, crun):
    return Image(folder, crun)


def by_build_id(id):
    return f"/usr/lib/debug/.build-id/{id[:2]}/{id[2:]}.debug"


@pytest.mark.parametrize("command", ["gcc", "gcc -gdwarf-2", "gcc -gdwarf-4 -gz=zlib-gnu", "gcc -gz -no-pie",
                                     "gcc -gdwarf64", "gcc -flto", "gcc -g1 -ffunction-sections", "clang",
                                     "clang -gdwarf-4 -ffunction-sections -Wl,--gc-sections"])
def test_inlined_functions_are_frames_with_lines(collector, cli, image, command):
    compiler, *flags = command.split()
    image.compile(*flags, compiler=compiler)
    assert_inlined(cli, image.run(100))


@pytest.mark.parametrize("command, packer", [("gcc", None), ("gcc -gdwarf-4", None), ("gcc -gdwarf-4", "dwp"),
                                             ("clang", None), ("clang", "llvm-dwp")])
def test_split_dwarf_is_found_beside_the_program(collector, cli, image, command, packer):
    compiler, *flags = command.split()
    image.compile("-gsplit-dwarf", *flags, compiler=compiler)
    without = read_profile(cli, image.run(50), "--lines")
    assert share(without, "main", "outer") > 0.7
    assert "put its .dwp or .dwo files beside it" in without.messages

    if packer:
        image.tool(compiler, "-O2", "-g", "-gsplit-dwarf", *flags, "-c", SOURCES / "leaf.c")
        image.tool(packer, "leaf.dwo", "part.dwo", "-o", f"{image.program}.dwp")
    else:
        image.put("part.dwo", "/app/part.dwo")
    assert_inlined(cli, image.run(100))


def test_inlining_past_the_limit_is_marked(collector, cli, image):
    levels = "".join(f"static inline __attribute__((always_inline)) void level{number}(void) "
                     f"{{ level{number + 1}(); }}\n" for number in range(69, 0, -1))
    (image.build / "deep.c").write_text(
        "static inline void level70(void) { for (volatile int i = 0; i < 50000000; i++) continue; }\n"
        f"{levels}int main(void) {{ level1(); }}")
    image.compile(source=image.build / "deep.c")
    kept = (f"level{number}" for number in range(1, 63))
    assert share(read_profile(cli, image.run()), "main", *kept, "[inlined frames missing]") > 0.7


def test_a_debug_file_may_share_entries_with_others(collector, cli, image):
    image.compile()
    shutil.copy(image.program, image.build / "twin")
    image.tool("dwz", "-m", "shared", "-M", "/usr/lib/debug/.dwz/shared", image.program, "twin")
    image.put("debug", by_build_id(image.strip()))
    assert "add /usr/lib/debug/.dwz/shared" in read_profile(cli, image.run(50)).messages
    image.put("shared", "/usr/lib/debug/.dwz/shared")
    assert_inlined(cli, image.run(100))


def test_the_hosts_debug_folder_is_searched_by_build_id(unstarted_collector, cli, image, folder):
    image.compile()
    path = folder / "host" / Path(by_build_id(image.strip())).relative_to("/usr/lib")
    path.parent.mkdir(parents=True)
    shutil.copy(image.build / "debug", path)
    # Only the collector sees the folder.
    script = f'mount -t overlay -o lowerdir={folder}/host:/usr/lib none /usr/lib && exec "$@"'
    unstarted_collector.wrapper = ["unshare", "--mount", "--propagation", "slave", "sh", "-c", script, "sh"]
    unstarted_collector.start()
    assert_inlined(cli, image.run(100))


@pytest.fixture
def server(folder, monkeypatch):
    """Serves the folder `served` on loopback, and lists what it was asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    handler = functools.partial(Handler, directory=str(folder / "served"))
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd, tempfile.TemporaryDirectory() as cache:
        os.chmod(cache, 0o1777)
        url = f"http://127.0.0.1:{httpd.server_port}"
        for name, value in {"TMPDIR": cache, "DEBUGINFOD_URLS": url, "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield url, asked
        httpd.shutdown()


def test_only_the_operators_debuginfod_is_asked(unstarted_collector, cli, image, folder, server):
    url, asked = server
    image.compile()
    wanted = f"/buildid/{image.strip()}/debuginfo"
    (folder / f"served{wanted}").parent.mkdir(parents=True)
    shutil.copy(image.build / "debug", folder / f"served{wanted}")

    collector = unstarted_collector.start()
    assert "outer" not in read_profile(cli, image.run(50)).names and not asked
    collector.stop()

    collector.start("--debuginfod-urls", url)
    for _ in range(2):
        assert_inlined(cli, image.run(100))
    assert asked.count(wanted) == 1
    wait_until(lambda: not helpers(collector, "fetch") + helpers(collector, "symbols"), "the helpers to end")


def test_a_30_ms_job_keeps_its_lines_after_its_image_is_gone(collector, podman, cli, image):
    image.compile()
    podman.import_image(image.root, "localhost/job:1")
    podman.run("/app/program", 30, name="job", image="localhost/job:1", annotations=PROFILED)
    podman.command("rmi", "localhost/job:1", IMAGE)
    shutil.rmtree(image.root)
    assert_inlined(cli, "job")


@pytest.mark.slow
def test_pprof_lists_the_source(collector, cli, image, pprof, folder):
    image.compile()
    cli("profile", image.run(100), "-o", folder / "job.pprof")
    listing = pprof("-list", "^inner$", folder / "job.pprof").stdout
    assert re.search(rf"ms +{line_of('inlined.c', 'inner')}: +sink = sink \* 31", listing), listing
    assert "inner (inline)" in pprof("-top", folder / "job.pprof").stdout


def start_with_symbolizer(collector, cli, image):
    image.compile()
    container = image.start(60000)
    wait_until(lambda: helpers(collector, "symbols"), "a symbolizer")
    [symbolizer] = helpers(collector, "symbols")
    return container, symbolizer


def test_a_stalled_symbolizer_delays_no_other_profile_and_loses_nothing(collector, cli, image):
    container, symbolizer = start_with_symbolizer(collector, cli, image)
    os.kill(symbolizer, signal.SIGSTOP)
    try:
        assert_inlined(cli, image.run(100))
    finally:
        os.kill(symbolizer, signal.SIGCONT)
    assert_inlined(cli, container.id)


@pytest.mark.slow
def test_a_profile_does_not_wait_long_for_its_symbolizer(collector, cli, image):
    image.compile()
    container = image.start(60000)
    # It is stopped before it has answered for the addresses that are sampled only now and then.
    symbolizer = wait_until(lambda: helpers(collector, "symbols"), "a symbolizer")[0]
    os.kill(symbolizer, signal.SIGSTOP)
    try:
        wait_until(lambda: "slow to come" in read_profile(cli, container.id).messages, "the warning", 60)
        assert share(read_profile(cli, container.id), "main", "outer") > 0.7
    finally:
        os.kill(symbolizer, signal.SIGCONT)


def test_a_dead_symbolizer_costs_only_lines(collector, cli, image):
    container, symbolizer = start_with_symbolizer(collector, cli, image)
    os.kill(symbolizer, signal.SIGKILL)
    wait_until(lambda: "the symbolizer failed" in read_profile(cli, container.id).messages, "the warning")
    profile = read_profile(cli, container.id)
    assert share(profile, "main", "outer") > 0.7 and " 0 lost" in profile.messages


@pytest.mark.parametrize("pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("rules", ["in the library", "in its debug file", "nowhere"])
def test_a_library_without_unwind_tables_skips_no_caller_unnoticed(collector, cli, image, pointers, rules):
    library = image.root / "app/libleaf.so"
    image.tool("gcc", "-O2", "-g", *NO_TABLES, "-shared", "-fPIC", "-Wl,--build-id", SOURCES / "leaf.c",
               "-o", library)
    if rules != "in the library":
        path = by_build_id(image.strip(library))
    if rules == "in its debug file":
        image.put("debug", path)
    image.compile(pointers, f"-L{library.parent}", "-lleaf", "-Wl,-rpath,/app", source="leaf_caller.c")

    profile = read_profile(cli, image.run())
    if rules != "nowhere":
        assert share(profile, "main", "outer", "leaf", within="leaf") == 1
        assert share(profile, "_start", within="leaf") == 1 and not warnings(profile)
    elif pointers == "-fomit-frame-pointer":
        assert share(profile, CUT, within="leaf") + share(profile, MISSING, "leaf", within="leaf") >= 1
    else:
        assert share(profile, "main", MISSING, "leaf", within="leaf") == 1
        assert "code in /app/libleaf.so has no unwind rules" in profile.messages


@pytest.mark.parametrize("annotated", [True, False])
@pytest.mark.parametrize("contents", ["copy", "other"])
def test_code_in_anonymous_memory_keeps_its_names_if_it_is_a_copy(collector, cli, image, annotated, contents):
    image.compile(source="moved.c")
    container = image.start(contents, 60000, annotations=FAST if annotated else {}).wait_held()
    flags = [] if annotated else ["--duration", "300ms", "--frequency", "997"]
    wait_until(lambda: read_profile(cli, container.id, *flags).milliseconds() > 100, "samples")
    profile = read_profile(cli, container.id, *flags)
    if contents == "copy":
        assert share(profile, "main", "work") > 0.7
    else:
        assert not {"work", "other"} & profile.names
        assert any(name.startswith("[jit]+0x") for name in profile.names)


def test_a_short_job_that_copies_its_code_keeps_its_names(collector, cli, image):
    image.compile(source="moved.c")
    assert share(read_profile(cli, image.run("copy", 30)), "main", "work") > 0.7


def build_go(image, session_folder, *flags, c_flags="-O2 -g -fno-omit-frame-pointer", source="mixed.go"):
    image.tool("go", "build", *flags, "-o", image.program, SOURCES / source, timeout=300,
               env={**os.environ, "GOCACHE": session_folder / "go-cache", "CGO_ENABLED": "1", "CC": "gcc",
                    "CGO_CFLAGS": c_flags})
    image.add_libraries()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["whole", "stripped", "pie", "one symbol"])
def test_go_has_inlined_functions_and_other_stacks_callers(collector, cli, image, session_folder, kind):
    flags = {"stripped": ["-ldflags=-s -w"], "pie": ["-buildmode=pie"]}.get(kind, [])
    build_go(image, session_folder, *flags)
    if kind == "one symbol":
        image.tool("strip", "--keep-symbol=main.main", image.program)
    name = image.run()

    lines = [f"main.{function} (mixed.go:{line_of('mixed.go', function)})" for function in CALLS[1:]]
    assert share(read_profile(cli, name, "--lines"), *lines) > 0.1
    profile = read_profile(cli, name)
    assert share(profile, "main.main", "main.callC", within="runtime.asmcgocall") > 0.9
    assert share(profile, "main.main", "main.onSystemStack", within="runtime.systemstack") > 0.8
    assert share(profile, CUT) < 0.05 and not warnings(profile)


@pytest.mark.slow
def test_c_code_that_hides_its_go_callers_says_what_to_do(collector, cli, image, session_folder):
    build_go(image, session_folder, c_flags="-O2 -g")
    profile = read_profile(cli, image.run())
    cut = share(profile, CUT, within="in_c")
    assert cut + share(profile, "main.callC", within="in_c") == pytest.approx(1)
    assert cut == 0 or "-fno-omit-frame-pointer" in profile.messages


@pytest.mark.parametrize("stack", ["first", "thread", pytest.param("goroutine", marks=pytest.mark.slow)])
def test_only_the_stack_in_use_is_copied(unstarted_collector, cli, image, session_folder, stack):
    """The ring holds 128 of the opening burst's whole copies, and the work takes 500 samples."""
    if stack == "goroutine":
        build_go(image, session_folder, source="shallow.go")
    else:
        image.compile("-pthread", source="shallow.c")
    collector = unstarted_collector.start("--ring-size", "2MiB")
    container = image.start(stack, "x" * 50_000).wait_held()
    with collector.paused():
        container.release().wait_held()
    profile = read_profile(cli, container.wait().id)
    assert " 0 lost" in profile.messages
    assert share(profile, CUT, within="main.work" if stack == "goroutine" else "work") == 0


def test_a_deleted_program_keeps_its_lines(collector, cli, image):
    """Like a copy in memory, it has no name, and so counts against the symbolizer's memory."""
    container, _ = start_with_symbolizer(collector, cli, image)
    image.program.unlink()
    profile = read_profile(cli, container.id, "-d", "1s", "-F", "997", "--lines")
    assert share(profile, *(f"{call} (inlined.c:{line_of('inlined.c', call)})" for call in CALLS[:-1])) > 0.7
