"""Kills the collector again and again, as under systemd, while profiled containers come and go."""

import collections
import concurrent.futures
import contextlib
import json
import random
import shutil
import threading
import time
from pathlib import Path
from typing import Any, Sequence

from harness import profiles
from harness.collector import Collector
from harness.mock_systemd import MockSystemd
from harness.rootfs import make_rootfs
from harness.textfile import Textfile, Totals
from harness.tools import run
from harness.waiting import wait_until

from .stage import Stage, fail

ANNOTATIONS = {**profiles.PROFILED, "io.ociperf.image": "shop"}
LIFE_MAX = 0.3  # seconds
JOB_PAUSE = 0.03
JOBS_MAX = 9000  # so that the store keeps every profile, and one query lists every run
KILLS_BETWEEN_QUERIES = 10


def run_jobs(stage: Stage, stopping: threading.Event) -> int:
    count = 0
    while count < JOBS_MAX and not stopping.wait(JOB_PAUSE):
        id = stage.unique("job")
        folder = stage.runtime.bundle(["faults", 500, "burn", 10], id, ANNOTATIONS)
        stage.runtime.command("run", "--bundle", folder, id)
        shutil.rmtree(folder)
        count += 1
    return count


class Witness:
    """Remembers all that the collector has exported or stored."""

    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self.totals: Totals = {}
        self.runs: dict[str, Any] = {}
        self.profiles: dict[Path, Any] = {}

    def check_totals(self) -> None:
        now = Textfile.read(self.collector.textfile_path).totals()
        for (metric, labels), value in self.totals.items():
            may_have_left = "id" in dict(labels)  # a container's series do, once it has lingered
            if now.get((metric, labels), value if may_have_left else -1) < value:
                fail(f"{metric} {dict(labels)} fell from {value} to {now.get((metric, labels))}")
        self.totals = now

    def check_runs(self, latest: int) -> None:
        listed = run(*self.collector.cli.command_line("runs", "--json", "--limit", latest,
                                                      "--socket", self.collector.socket))
        runs = json.loads(listed.stdout)
        faults = {each["id"]: each["events"]["page-faults"]["value"] for each in runs}
        if len(faults) < len(runs):
            fail(f"runs are doubled: {doubles([each['id'] for each in runs])}")
        changed = [id for id, count in self.runs.items()
                   if faults.get(id, count if len(runs) == latest else "lost") != count]
        if changed:
            fail(f"stored runs were lost or changed: {changed}")
        self.runs.update(faults)

    def check_profiles(self) -> None:
        """While no collector runs. A checkpoint may be replaced, or still lie beside its successor."""
        files = set((self.collector.state_dir / "profiles").glob("*.profile"))
        for file in files - set(self.profiles):
            with file.open("rb") as contents:
                self.profiles[file] = json.loads(contents.readline())
        spans = {file: (header["container"]["id"], header["from"]) for file, header in self.profiles.items()}
        if lost := set(spans.values()) - {spans[file] for file in files}:
            fail(f"stored profiles were lost: {lost}")
        if twice := doubles([spans[file] for file in files if not self.profiles[file].get("checkpoint")]):
            fail(f"profiles are doubled: {twice}")


def doubles(items: Sequence[object]) -> list[object]:
    return [item for item, count in collections.Counter(items).items() if count > 1]


def soak(stage: Stage, count: int, flags: Sequence[str]) -> None:
    make_rootfs(stage.rootfs)
    flags = [*flags, "--linger", "2s", "--interval", "20ms"]
    moments, stopping = random.Random(1), threading.Event()
    with (contextlib.closing(MockSystemd(stage.folder)) as systemd,
          stage.collector(*flags, wrapper=systemd.wrapper) as collector,
          concurrent.futures.ThreadPoolExecutor() as pool):
        steady = stage.runtime.start("busy", annotations={"io.ociperf.image": "steady"}).wait_held()
        wait_until(collector.textfile_path.exists, "the first textfile")
        witness, jobs = Witness(collector), pool.submit(run_jobs, stage, stopping)
        try:
            for number in range(count):
                if number % KILLS_BETWEEN_QUERIES == 0:
                    witness.check_runs(200)
                time.sleep(moments.uniform(0, LIFE_MAX))
                witness.check_totals()
                collector.kill()
                witness.check_totals()
                witness.check_profiles()
                collector.start(*flags, interval=None)
        finally:
            stopping.set()

        started = jobs.result()
        exported = collector.textfile().value("ociperf_image_runs_total", image="shop")
        witness.check_totals()
        witness.check_runs(JOBS_MAX + 1)
        print(f"{count} kills, {started} jobs: {exported:.0f} in the totals, "
              f"{len(witness.runs)} in the history, {len(witness.profiles)} profiles stored")
        if exported > len(witness.runs):
            fail("a job counts twice in the totals, or is missing from the history")
        if ("left out" in collector.cli("profile", "--image", "shop", "--limit", 500).stderr or
                any(collector.state_dir.glob("*unusable*"))):
            fail("a file is damaged")
        if marks := collector.cli.stat(steady.id)["quality"]:
            fail(f"the container that ran throughout is marked {marks}")
