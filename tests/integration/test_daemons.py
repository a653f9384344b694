"""Real dockerd and containerd count named containers through the wrapper."""

import contextlib
import shutil

import pytest

from guests.sysroot import unpacked_programs
from harness.daemons import Containerd, Docker
from harness.podman import IMAGE
from harness.waiting import wait_until

pytestmark = pytest.mark.slow

FAULTS = 100_000


def check_counted(cli, name, container, record_property):
    container.wait_held()
    before = cli.wait_run(name)["events"]["page-faults"]["value"]
    container.release().wait()
    run = cli.stat(name)
    faults = run["events"]["page-faults"]["value"] - before
    record_property("faults, quality", f"{faults}, {run['quality']}")
    assert faults == pytest.approx(FAULTS, rel=0.01)
    assert (run["state"], run["warnings"]) == ("ended", [])
    return run


def test_docker(folder, rootfs, cgroup, unstarted_collector, socket_path, cli, record_property):
    docker = Docker(folder / "docker", unpacked_programs(), cgroup, socket_path)
    with contextlib.closing(docker.serve()):
        image_id = docker.import_image(rootfs)
        docker.start("earlier", "hold").wait_held()
        unstarted_collector.runtime_roots = [docker.runtime_root]
        unstarted_collector.start()
        adopted = cli.wait_run("earlier")
        assert (adopted["image"], adopted["image_id"]) == (IMAGE, image_id)
        assert adopted["quality"] == ["late-start"]

        # Its /etc/hostname comes from the other container's folder.
        web = docker.start("web", "hold", "faults", FAULTS, network="container:earlier")
        run = check_counted(cli, "web", web, record_property)
        assert (run["name"], run["image"], run["image_id"]) == ("web", IMAGE, image_id)

        docker.command("rename", "earlier", "renamed")
        wait_until(lambda: cli.stat(adopted["id"])["name"] == "renamed", "the new name", 10)


def test_containerd(folder, rootfs, cgroup, unstarted_collector, socket_path, cli, record_property):
    own_rootfs = shutil.copytree(rootfs, folder / "rootfs", symlinks=True)
    containerd = Containerd(folder / "containerd", unpacked_programs(), cgroup, socket_path)
    with contextlib.closing(containerd.serve()):
        earlier = containerd.start("earlier", own_rootfs, "hold").wait_held()
        unstarted_collector.runtime_roots = [containerd.runtime_root]
        unstarted_collector.start()
        assert cli.wait_run("earlier")["quality"] == ["late-start"]
        earlier.release()

        web = containerd.start("web", own_rootfs, "hold", "faults", FAULTS)
        assert check_counted(cli, "web", web, record_property)["name"] == "web"
