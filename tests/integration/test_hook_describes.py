"""What the hook tells the collector of a container."""

import json
import os
from pathlib import Path

import pytest

from harness import bundle
from harness.podman import IMAGE
from harness.profiles import PROFILED, volume

DIGITS = "ab" * 32
POD = {"name": "shop-7d9f", "namespace": "prod", "container": "web"}
SANDBOX = {**POD, "container": "POD"}
CRIO_POD = {"io.container.manager": "cri-o", "io.kubernetes.pod.name": "shop-7d9f",
            "io.kubernetes.pod.namespace": "prod"}
CONTAINERD_POD = {"io.kubernetes.cri.sandbox-name": "shop-7d9f",
                  "io.kubernetes.cri.sandbox-namespace": "prod"}


def identity(received):
    message = received.message
    return {key: message[key] for key in ("name", "image", "image_id", "pod") if key in message}


def test_cgroup_pid_and_namespaces_are_the_containers(mock, engine):
    container = engine.start("hold").wait_held()
    id, pid, cgroup = container.id, container.pid, container.cgroup
    received = mock.only_registration()
    assert (received.cgroup_id, received.pidfd_pid) == (cgroup.id, pid)
    expected = {"origin": "prestart", "id": id, "pid": pid, "cgroup_path": cgroup.path, "warnings": []}
    assert expected.items() <= received.message.items()
    assert "problem" not in received.message
    assert received.message["namespaces"] == {
        link.name: {"dev": link.stat().st_dev, "inode": link.stat().st_ino}
        for link in Path(f"/proc/{pid}/ns").iterdir() if not link.name.endswith("_for_children")}

    container.wait()
    assert mock.received[1].message == {"version": 1, "request": "finish", "id": id}


def test_the_root_with_its_volumes_is_sent_for_any_profile(hook, mock, runtime, folder):
    edit = volume(folder / "volume", "/etc")
    (folder / "volume/marker").touch()
    runtime.run("true", edit=edit)
    runtime.start("hold", edit=edit, annotations=PROFILED).wait_held()
    hook.run("adopt", "--runtime-root", runtime.root)
    assert [received.root_files for received in mock.registrations()] == [{"marker"}] * 3


def test_only_a_process_that_is_still_the_runtimes_awaits_exec(hook, mock, runtime, state):
    runtime.start("hold").wait_held()
    hook.run("adopt", "--runtime-root", runtime.root)
    hook.run("prestart", state=state)
    assert [received.message.get("awaits_exec") for received in mock.registrations()] == [True, None, None]


def test_create_runtime_is_prestart(mock, runtime, socket_path):
    runtime.run("true", hooks=bundle.hooks(socket_path, stages=["createRuntime"]))
    assert mock.only_registration().message["origin"] == "prestart"


def test_success_is_silent(hook, mock, state):
    result = hook.run("prestart", state=state)
    assert (result.stdout, result.stderr, hook.logged()) == ("", "", "")


@pytest.mark.parametrize("annotations, expected", [
    ({}, {}),
    ({**CRIO_POD, "io.kubernetes.container.name": "web", "io.kubernetes.cri-o.ImageName": "shop:2",
      "io.kubernetes.cri-o.ImageRef": DIGITS},
     {"name": "web", "image": "shop:2", "image_id": f"sha256:{DIGITS}", "pod": POD}),
    ({**CRIO_POD, "io.kubernetes.container.name": "web",
      "io.kubernetes.cri-o.ImageRef": f"shop@sha256:{DIGITS}"},
     {"name": "web", "pod": POD}),
    ({**CRIO_POD, "io.kubernetes.container.name": "POD", "io.kubernetes.cri-o.ContainerType": "sandbox"},
     {"name": "shop-7d9f-sandbox", "pod": SANDBOX}),
    ({**CONTAINERD_POD, "io.kubernetes.cri.container-name": "web", "io.kubernetes.cri.image-name": "shop:2",
      "io.kubernetes.cri.container-type": "container"},
     {"name": "web", "image": "shop:2", "pod": POD}),
    ({**CONTAINERD_POD, "io.kubernetes.cri.container-type": "sandbox"},
     {"name": "shop-7d9f-sandbox", "pod": SANDBOX}),
    ({"nerdctl/name": "web"}, {"name": "web"}),
], ids=["plain", "crio", "crio-digest", "crio-sandbox", "containerd", "containerd-sandbox", "nerdctl"])
def test_engines_names_at_the_start_and_in_adoption(hook, mock, runtime, annotations, expected):
    runtime.start("hold", annotations=annotations).wait_held()
    hook.run("adopt", "--runtime-root", runtime.root)
    assert [identity(received) for received in mock.registrations()] == [expected, expected]


def test_a_pod_under_crio_cannot_pose_as_another_by_containerds_annotations(mock, crun):
    crun.run("true", id="c0ffee", annotations={
        **CRIO_POD, "io.kubernetes.container.name": "web", "io.kubernetes.cri-o.ContainerID": "c0ffee",
        "io.kubernetes.cri.sandbox-name": "etcd", "io.kubernetes.cri.sandbox-namespace": "kube-system"})
    assert identity(mock.only_registration()) == {"name": "web", "pod": POD}


@pytest.mark.parametrize("flags", [["--rm"], []], ids=["volatile", "kept"])
def test_podmans_names_beat_annotations_of_other_engines(mock, podman, flags):
    podman.run("true", name="web", flags=flags, annotations={"nerdctl/name": "impostor", **CRIO_POD})
    digits = json.loads(podman.command("image", "inspect", IMAGE).stdout)[0]["Id"]
    assert identity(mock.only_registration()) == {"name": "web", "image": IMAGE,
                                                  "image_id": f"sha256:{digits}"}


@pytest.mark.parametrize("config, words", [
    (None, "named no bundle"), ('{"root":', "cut short"), ("{}", "has no root.path"),
    ('{"root": {"path": "gone"}}', "gone: No such file")], ids=["no-bundle", "cut", "no-root", "gone"])
def test_a_profile_is_told_why_its_root_is_unknown(hook, mock, state, folder, config, words):
    (folder / "config.json").write_text(config or "")
    hook.run("prestart", state={**state, "bundle": config and str(folder), "annotations": PROFILED})
    (warning,) = mock.only_registration().message["warnings"]
    assert "root folder is unknown" in warning and words in warning


def test_podmans_store_is_found_from_the_root_where_the_bundle_is_slash(hook, mock, state, folder):
    store = folder / "overlay-containers"
    store.mkdir()
    (store / "containers.json").write_text(json.dumps([{"id": "by-hand", "names": ["web"]}]))
    hook.run("prestart", state={**state, "root": f"{folder}/overlay/{DIGITS}/merged"})
    assert identity(mock.only_registration()) == {"name": "web"}


@pytest.mark.parametrize("make, words", [
    (lambda path: None, "in no list of containers"),
    (lambda path: path.write_text('[{"id":"by-hand","names":["w'), "cut short"),
    (os.mkfifo, "not a regular file"),
], ids=["missing", "cut", "fifo"])
def test_a_bad_store_costs_the_name_alone(hook, mock, state, folder, make, words):
    make(folder / "containers.json")
    result = hook.run("prestart", state={**state, "bundle": f"{folder}/by-hand/userdata",
                                         "annotations": {"io.container.manager": "libpod"}})
    message = mock.only_registration().message
    assert words in result.stderr and words in message["warnings"][0]
    assert "problem" not in message


def test_annotations_are_passed_on_as_written(mock, runtime):
    ours = {"io.ociperf.enable": " False ", "io.ociperf.label.x": 'a"\\\n\x1b[2J é', "io.ociperf.novel": ""}
    runtime.run("true", annotations={**ours, "other": "secret"})
    assert mock.only_registration().message["annotations"] == ours


def test_the_largest_request_still_fits(hook, mock, state):
    annotations: dict[str, object] = {"io.ociperf.name": "\x01" * 32700, "io.ociperf.image": "\x01" * 100_000}
    annotations |= {f"io.ociperf.{n}" + "\x01" * 200: n for n in range(20)}
    annotations |= {f"io.kubernetes.cri.{key}": "\x01" * 100_000
                    for key in ("container-name", "image-name", "sandbox-name", "sandbox-namespace")}
    hook.run("prestart", state={**state, "id": "\x01" * 256, "annotations": annotations})
    assert list(mock.only_registration().message["annotations"]) == ["io.ociperf.name"]
