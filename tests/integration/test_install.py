"""An installed copy does the main job without the build folder."""

import json
import os
import shutil

import pytest

from harness.paths import BUILD, SOURCE
from harness.podman import IMAGE
from harness.tools import run


@pytest.fixture
def prefix(folder):
    # Naming the component keeps the manifest of a real installation from being overwritten.
    run("cmake", "--install", BUILD, "--prefix", folder / "prefix", "--component", "Unspecified")
    (BUILD / "install_manifest_Unspecified.txt").unlink(missing_ok=True)
    return folder / "prefix"


def test_the_installed_files(prefix):
    programs = {path.name for path in (prefix / "bin").iterdir()}
    assert programs >= {"ociperf", "ociperfd", "ociperf-hook", "ociperf-nri", "ociperf-runtime"}
    assert all(name.startswith("ociperf") for name in programs)
    assert ({path.name for path in (prefix / "share/ociperf/schema").iterdir()}
            == {path.name for path in (SOURCE / "schema").glob("*.schema.json")})
    assert (prefix / "share/ociperf/ociperf.conf").is_file()
    assert f'ExecStart="{prefix}/bin/ociperfd"' in (prefix / "lib/systemd/system/ociperf.service").read_text()


def do_the_main_job(prefix, unstarted_collector, podman):
    podman.set_hooks({})
    podman.start("hold", name="earlier").wait_held()
    unstarted_collector.bin = prefix / "bin"
    collector = unstarted_collector.start()
    collector.cli.wait_run("earlier")

    assert "build folder" not in collector.cli("setup", "--hooks-dir", podman.hooks_dir).stderr
    paths = [json.loads(file.read_text())["hook"]["path"] for file in podman.hooks_dir.iterdir()]
    assert paths == [str(prefix / "bin/ociperf-hook")] * 2

    podman.run("faults", 200_000, name="web")
    faults = collector.textfile().value("ociperf_events_total", name="web", image=IMAGE, event="page-faults")
    assert faults == pytest.approx(200_000, rel=0.01)


def test_the_installed_programs_adopt_count_and_export(prefix, unstarted_collector, podman):
    do_the_main_job(prefix, unstarted_collector, podman)


@pytest.mark.slow
def test_a_clone_is_not_needed_once_it_is_installed(folder, unstarted_collector, podman):
    if not (SOURCE / ".git").exists():
        pytest.skip("the sources are no git checkout")
    clone, prefix = folder / "clone", folder / "prefix"
    # Under sudo the checkout belongs to another user. Only a file's setting reaches git's other half.
    (folder / "gitconfig").write_text("[safe]\ndirectory = *\n")
    run("git", "clone", "--depth=1", SOURCE.as_uri(), clone,
        env={**os.environ, "GIT_CONFIG_GLOBAL": str(folder / "gitconfig")})
    run("cmake", "-S", clone, "-B", clone / "build", "-DCMAKE_BUILD_TYPE=None", timeout=1800)
    run("cmake", "--build", clone / "build", "--parallel", os.cpu_count() or 1, timeout=1800)
    run("cmake", "--install", clone / "build", "--prefix", prefix)
    shutil.rmtree(clone)
    do_the_main_job(prefix, unstarted_collector, podman)
