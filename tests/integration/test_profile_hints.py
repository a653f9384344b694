"""Each hint's remedy is tried on the program that got the hint."""

import re
import shutil
from pathlib import Path

import pytest

from harness.collector import WITHOUT_BTF
from harness.profiles import PROFILED, read_profile, volume
from harness.tools import require, run

SOURCES = Path(__file__).parent / "stock"
FAST = {**PROFILED, "io.ociperf.frequency": "997"}

DEEP = """
    volatile long sink;
    __attribute__((noinline)) void leaf(void) { for (long i = 0; i < 100000000; i++) sink += i; }
    __attribute__((noinline)) void big(void) {
        volatile char room[ROOM];
        for (int i = 0; i < ROOM; i++) room[i] = 0;
        leaf();
        sink = room[1];
    }
    int main(void) { big(); return 0; }"""


def cut_share(profile):
    return profile.weight("[cut stack]") / profile.total


@pytest.fixture
def profile_built(crun, cli, folder):
    def profile(*flags):
        edit = volume(folder / "programs", "/etc")
        run(require("cc"), "-O2", "-static", *flags, "-xc", "-", "-o", folder / "programs/deep", input=DEEP)
        return read_profile(cli, crun.run("/etc/deep", annotations=FAST, edit=edit).id)
    return profile


def test_a_larger_stack_size_helps_even_in_the_opening_burst(unstarted_collector, profile_built):
    unstarted_collector.start()
    profile = profile_built("-DROOM=40000")
    [shown] = re.findall(r"([\d.]+)% cut", profile.messages)
    assert "stack-size" in profile.messages
    assert float(shown) == pytest.approx(100 * cut_share(profile), abs=0.1)

    unstarted_collector.stop()
    unstarted_collector.start("--stack-size", "60KiB")
    assert cut_share(profile_built("-DROOM=40000")) < 0.02


def test_code_without_unwind_tables_is_not_blamed_on_the_stack_size(collector, profile_built):
    messages = profile_built("-DROOM=9", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer").messages
    assert "end in /etc/deep" in messages and "stack-size" not in messages
    assert cut_share(profile_built("-DROOM=9", "-fasynchronous-unwind-tables", "-fomit-frame-pointer")) < 0.02


@pytest.fixture
def profile_installed(collector, crun, cli, folder):
    """Runs one of this machine's programs in a container."""
    def profile(program, *arguments, script=None):
        found = shutil.which(program) or pytest.skip(f"{program} is not installed")
        path = Path(found).resolve()
        if path.read_bytes()[:4] != b"\x7fELF":
            pytest.skip(f"{found} is only a script that finds {program}")
        shared = ("/usr", "/lib", "/lib64", "/etc", str(path.parents[1]), str(SOURCES))
        (folder / "root").mkdir(exist_ok=True)

        def edit(config):
            config["root"]["path"] = str(folder / "root")
            config["process"].update(cwd="/tmp", env=["PATH=/usr/bin"])
            config["mounts"] += [{"destination": each, "source": each, "options": ["bind", "ro"]}
                                 for each in shared if Path(each).exists()]

        command = ["/usr/bin/sh", "-c", script, path] if script else [path]
        return read_profile(cli, crun.run(*command, *arguments, annotations=PROFILED, edit=edit).id)
    return profile


def share(profile, text):
    return sum(weight for stack, weight in profile.stacks.items() if text in ";".join(stack)) / profile.total


@pytest.mark.slow
def test_without_bpf_javas_flags_give_names_and_callers(collector, profile_installed):
    collector.stop()
    collector.wrapper = WITHOUT_BTF
    collector.start("--engine", "cgroup")
    plain = profile_installed("java", SOURCES / "Orders.java")
    flags = re.findall(r"-XX:\+\w+", plain.messages)
    assert len(flags) == 3 and re.search("Java's own functions are not named: .*BTF", plain.messages)
    named = profile_installed("java", *flags, SOURCES / "Orders.java")
    assert share(named, "Orders.crunch") > 0.4 and cut_share(named) < cut_share(plain) / 3

    script = """mkfifo out; "$0" "$1" stay >out &
        { read line; "${0%java}jcmd" $! Compiler.perfmap; } <out; kill $!"""
    assert share(profile_installed("java", SOURCES / "Orders.java", script=script), "Orders.crunch") > 0.4


@pytest.mark.slow
def test_java_needs_no_hint(profile_installed):
    profile = profile_installed("java", SOURCES / "Orders.java")
    assert share(profile, "Orders.main;Orders.crunch") > 0.4 and "-XX" not in profile.messages


@pytest.mark.slow
def test_without_bpf_nodes_flag_gives_names(collector, profile_installed):
    collector.stop()
    collector.wrapper = WITHOUT_BTF
    collector.start("--engine", "cgroup")
    [flag] = re.findall(r"node with (\S+)", profile_installed("node", SOURCES / "orders.js").messages)
    assert share(profile_installed("node", flag, SOURCES / "orders.js"), "fibonacci") > 0.2


@pytest.mark.parametrize("size, loses", [("64KiB", True), ("32MiB", False)])
def test_a_larger_ring_outlasts_a_collector_that_is_held_up(unstarted_collector, crun, cli, size, loses):
    collector = unstarted_collector.start("--ring-size", size)
    container = crun.start("hold", "burn", 100, "hold", annotations=PROFILED).wait_held()
    with collector.paused():
        container.release().wait_held()
    assert ("raise its ring-size" in read_profile(cli, container.wait().id).messages) == loses
