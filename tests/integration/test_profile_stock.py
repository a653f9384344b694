"""Programs as Debian ships them, and as Go and g++ build them, have whole stacks and readable names."""

import functools
import re
from pathlib import Path

import pytest

from guests.sysroot import unpacked_debian
from harness.stacks import CUT, Stacks, build_go
from harness.tools import require, run

pytestmark = pytest.mark.slow

SOURCES = Path(__file__).parent / "stock"
PACKAGES = ("busybox-static", "libc6-dbg", "libstdc++6", "nodejs", "python3", "redis-server", "xz-utils")

ANNOTATIONS = {"io.ociperf.profile": "cpu", "io.ociperf.frequency": "997"}
ENTRY_CODE_BYTES = 64
# A leaf that makes no frame: frame pointers would skip its caller.
STRIKE = ("runtime.goexit", "main.main.func1", "main.search", "main.findPrimes", "main.(*sieve).strike")

REDIS = """
    redis-server --port 0 --unixsocket /tmp/socket --save '' --loglevel warning &
    until redis-cli -s /tmp/socket ping; do sleep 0.05; done
    redis-benchmark -s /tmp/socket -q -n 100000 -P 8 -t set,get,zadd,lpush,lrange_100
    redis-cli -s /tmp/socket shutdown; wait"""
STOCK = {
    "redis-server": ["busybox", "sh", "-c", REDIS],
    "xz": ["busybox", "sh", "-c", f"/usr/bin/xz -cT2 --block-size=1MiB {'/usr/bin/python3 ' * 3}>/dev/null"],
    "python3": ["python3", "/mnt/orders.py"],
    "node": ["node", "/mnt/orders.js"],
}


@pytest.fixture(scope="module")
def debian():
    root = unpacked_debian(run(require("dpkg"), "--print-architecture").stdout.strip(), PACKAGES)
    (root / "mnt").mkdir(exist_ok=True)
    return root


@functools.cache
def outermost_code(root):
    """Where threads begin, as binutils has it: the names, and the offsets in each file."""
    offsets = {}
    libraries = next(root.glob("lib/*/libc.so.6")).parent
    programs = [root / "usr/bin" / name for name in STOCK]
    for path in [*libraries.glob("ld-linux*"), root / "bin/busybox", *programs]:
        headers = run("readelf", "--segments", "--wide", path).stdout
        [entry] = (int(text, 16) for text in re.findall(r"Entry point (\w+)", headers))
        [(offset, address)] = re.findall(r"LOAD +(\w+) (\w+) .* R E", headers)
        start = entry - int(address, 16) + int(offset, 16)
        offsets[path.resolve().name] = [range(start, start + ENTRY_CODE_BYTES)]

    [id] = re.findall(r"Build ID: (\w+)", run("readelf", "--notes", libraries / "libc.so.6").stdout)
    symbols = run("nm", "--print-size", root / f"usr/lib/debug/.build-id/{id[:2]}/{id[2:]}.debug").stdout
    starters = re.findall(r"^(\w+) (\w+) [tT] (?:_*clone3?|thread_start)$", symbols, re.MULTILINE)
    offsets["libc.so.6"] = [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in starters]
    return {"_start", "clone", "__clone"}, offsets


def is_outermost(root, frame):
    names, offsets = outermost_code(root)
    file, _, offset = frame.rpartition("+0x")
    return frame in names or any(int(offset, 16) in code for code in offsets.get(file, []))


@pytest.fixture
def profile(collector, crun, cli, debian):
    """Runs a command in Debian, with the folder `programs` on /mnt. Gives its stacks and its table."""
    def run_profiled(command, programs):
        def edit(config):
            config["root"]["path"] = str(debian)
            config["process"].update(env=["PATH=/usr/bin:/bin"], cwd="/tmp")
            config["mounts"] += [
                {"destination": "/mnt", "source": str(programs), "options": ["bind", "ro"]},
                # The C library's symbols are for the test's judgement alone.
                {"destination": "/usr/lib/debug", "type": "tmpfs", "source": "tmpfs"},
            ]

        container = crun.run(*command, annotations=ANNOTATIONS, edit=edit)
        cli.wait_run(container.id, "ended")
        folded = cli("profile", container.id, "--format", "folded").stdout
        return Stacks.parse(folded), cli("profile", container.id).stdout

    return run_profiled


@pytest.mark.parametrize("program", STOCK)
def test_debians_programs_have_whole_stacks(profile, debian, program, record_property):
    stacks, table = profile(STOCK[program], SOURCES)
    # The server's clients run in its container.
    stacks = stacks.without("redis-cli", "redis-benchmark")
    whole = stacks.share(lambda frames: is_outermost(debian, frames[0]))
    [(samples, cut)] = re.findall(r"([\d,]+) samples, .* ([\d.]+)% cut stacks", table)
    record_property("reach the outermost frame", f"{whole:.1%} by weight; of {samples} samples, {cut}% cut")

    assert int(samples.replace(",", "")) > 1000
    assert whole >= 0.96 and float(cut) <= 4
    assert "callers may be missing" not in table
    # What has no mark is whole, or is the kernel's alone: in execve or exit.
    others = {frames[0] for _, frames in stacks.weights
              if not is_outermost(debian, frames[0]) and "[native frames missing]" not in frames}
    kernel = {line.split()[2] for line in Path("/proc/kallsyms").read_text().splitlines()}
    assert others - kernel <= {CUT, "[container runtime]"}

    if program == "node":
        assert stacks.share(lambda frames: "fibonacci (orders.js)" in frames) > 0.1
        assert stacks.share(lambda frames: "handleOrders (orders.js)" in frames) > 0.7


def test_debians_node_has_true_shares(profile, record_property):
    stacks, table = profile(["node", "/mnt/shares.js", "3500"], SOURCES)
    parts = [stacks.share(lambda frames: {f"{name} (shares.js)", "spin (shares.js)"} <= set(frames))
             for name in ("sixty", "thirty", "ten")]
    shares = [100 * part / sum(parts) for part in parts]
    record_property("60/30/10 shares", "/".join(f"{each:.1f}" for each in shares))
    assert sum(parts) > 0.8 and shares == pytest.approx([60, 30, 10], abs=3)
    assert stacks.share(lambda frames: frames[0] == CUT) <= 0.01


def test_a_stripped_go_program_has_names_and_true_callers(profile, folder, record_property):
    program = build_go(SOURCES / "primes.go", folder)
    assert "no symbols" in run("nm", program).stderr
    stacks, table = profile([f"/mnt/{program.name}"], program.parent)
    whole = stacks.share(lambda frames: frames[0] in ("runtime.goexit", "runtime.mstart", "runtime.rt0_go"))
    record_property("reach the outermost frame", f"{whole:.1%} by weight")

    assert " 0.0% unnamed frames" in table
    assert stacks.share(lambda frames: frames == STRIKE) > 0.1
    assert stacks.share(lambda frames: frames[-1] == STRIKE[-1] and frames != STRIKE) == 0


def test_a_cpp_program_has_readable_names(profile, debian, folder, record_property):
    (folder / "programs").mkdir()
    run(require("g++"), "-O2", "-fomit-frame-pointer", "-o", folder / "programs/words", SOURCES / "words.cc")
    stacks, _ = profile(["/mnt/words"], folder / "programs")
    whole = stacks.share(lambda frames: is_outermost(debian, frames[0]))
    record_property("reach the outermost frame", f"{whole:.1%} by weight")

    assert whole >= 0.96
    assert stacks.share(lambda frames: ("main", "text::Index<long>::add") in zip(frames, frames[1:])) > 0.8
    assert stacks.share(lambda frames: any(name.startswith("_Z") for name in frames)) == 0
