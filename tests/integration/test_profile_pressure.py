"""Profiles of many containers at once, and beside other tools."""

import os
import re
from pathlib import Path

import pytest

from harness.process import Process
from harness.profiles import PROFILED, read_profile
from harness.tools import require, run
from harness.waiting import wait_until


@pytest.mark.slow
@pytest.mark.parametrize("frequency, held", [(99, True), (99, False), (4999, True)])
def test_sixty_short_jobs_keep_their_cpu_time(collector, crun, cli, record_property, frequency, held):
    annotations = {**PROFILED, "io.ociperf.image": "job", "io.ociperf.frequency": str(frequency)}
    jobs = [crun.start(*["hold"] * held, "burn", 200, annotations=annotations) for _ in range(60)]
    for job in [job.wait_held() for job in jobs if held]:
        job.release()
    runs = [cli.stat(job.id) for job in [job.wait() for job in jobs]]

    profile = read_profile(cli, "image:job")
    kept = profile.milliseconds("burning") / (60 * 200)
    record_property("kept", f"{kept:.1%} of the CPU time; {profile.messages.splitlines()[0]}")
    assert kept > 0.9, profile.messages
    assert profile.milliseconds() < 1020 * sum(run["cpu_seconds"] + run["setup_cpu_seconds"] for run in runs)


@pytest.mark.slow
def test_sampling_slows_while_the_collector_is_behind_and_then_recovers(collector, crun, cli):
    container = crun.start("burn", 0, annotations={**PROFILED, "io.ociperf.frequency": "4999"}).wait_held()
    with collector.paused():
        run("sleep", "0.4")
    assert "sampled more slowly" in read_profile(cli, container.id).messages
    wait_until(lambda: "more slowly" not in read_profile(cli, container.id, "-d", "0.2", "-F", 4999).messages,
               "the full rate")


def test_perf_record_beside_a_profile_gets_whole_mapping_records(collector, crun, cli, folder, rootfs):
    container = crun.start("hold", "burn", 100, annotations=PROFILED).wait_held()
    # An event on a task is served after ours, which are on CPUs.
    perf = Process([require("perf"), "record", "--no-buildid-cache", "-e", "cpu-clock", "-o", folder / "data",
                    "-p", container.pid, "--", "sh", "-c", "echo held; read line"]).wait_held()
    container.release()
    cli.wait_run(container.id, "ended")
    perf.popen.terminate()
    perf.wait(status=None)

    records = run("perf", "script", "-i", folder / "data", "--show-mmap-events").stdout
    [identity] = re.findall(r"PERF_RECORD_MMAP2.* @ \w+ (.*)\]: r-xp /bin/burn", records)
    assert str((rootfs / "bin/burn").stat().st_ino) in identity.split() or re.fullmatch("<\\w{40}>", identity)
    assert read_profile(cli, container.id).milliseconds("burning") > 80


@pytest.mark.parametrize("cpus, mib", [(16, 4), (32, 2), (64, 1)])
def test_many_cpus_get_smaller_rings_that_lose_nothing(unstarted_collector, crun, cli, folder, cpus, mib):
    if os.cpu_count() > cpus:
        pytest.skip(f"this machine cannot pass for one of {cpus} CPUs")
    (folder / "possible").write_text(f"0-{cpus - 1}\n")
    unstarted_collector.wrapper = ["unshare", "--mount", "sh", "-c",
                                   'mount --bind "$0" /sys/devices/system/cpu/possible && exec "$@"',
                                   folder / "possible"]
    collector = unstarted_collector.start()
    busy = [crun.start("burn", 0, id=f"busy-{number}").wait_held() for number in range(2)]
    profile = read_profile(cli, busy[0].id, "--duration", "500ms")
    assert " 0 lost" in profile.messages and "burning" in profile.names

    job = crun.start("burn", 30, "hold", annotations=PROFILED).wait_held()
    maps = Path(f"/proc/{collector.pid}/maps").read_text()
    rings = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]$", maps, re.M)
    assert {(int(end, 16) - int(start, 16)) >> 20 for start, end in rings} == {mib}
    assert "burning" in read_profile(cli, job.wait().id).names
