"""Containers of Kubernetes pods: real containers with the annotations of containerd and CRI-O."""

import json
import shutil
import sys

import pytest

from harness import schemas
from harness.pods import IMAGE, containerd, crio, id_of
from harness.profiles import PROFILED
from harness.serve import serving
from harness.tools import run
from harness.waiting import wait_until

LONG_POD = "checkout-service-7d9f8b6c5d-x2k4p"
CPU = "ociperf_cpu_seconds_total"


def paths(runs):
    return [f"{each['pod']['namespace']}/{each['pod']['name']}/{each['name']}" for each in runs]


def test_series_have_the_kubelets_labels_through_restarts(collector, crun):
    crun.start("hold", id="plain").wait_held()
    for attempt in range(2):
        crun.run("faults", 1000, **containerd("prod/web-0/app", attempt))
    own = {"io.ociperf.name": "shop", "io.ociperf.label.pod": "mine"}
    crun.start("hold", **containerd("prod/web-0/app", 2, **own)).wait_held()

    def check():
        textfile = collector.textfile()
        assert set(textfile.one(CPU, id="plain").labels) == {"id", "name", "image", "uid"}
        for attempt in range(3):
            series = textfile.select(id=id_of(f"prod/web-0/app {attempt}"))
            assert {(each.labels["namespace"], each.labels["pod"], each.labels["container"])
                    for each in series} == {("prod", "web-0", "app")}
        textfile.one("ociperf_container_info", name="shop", pod_namespace="prod", label_pod="mine")
        return {each.labels["id"]: each.value for each in textfile.select(CPU, pod="web-0")}

    before = check()
    collector.stop()
    collector.start()
    assert all(value >= before[id] for id, value in check().items())


def test_a_user_cannot_add_to_a_pod(collector, crun, cli, alice):
    crun.start("hold", **containerd("prod/web-0/app")).wait_held()
    _, process = alice.running("fake", name="app",
                               pod={"name": "web-0", "namespace": "prod", "container": "app"})
    assert collector.textfile().one(CPU, namespace="prod").labels["uid"] == "0"
    assert cli.stat("prod/web-0/app")["uid"] == 0
    assert [each["uid"] for each in cli.json("ls", "--namespace", "prod")] == [0]
    process.wait()
    cli.wait_run("fake", "ended")
    assert cli.json("runs", "--namespace", "prod") == []
    assert len(alice.json("runs", "--namespace", "prod")) == 1


@pytest.mark.parametrize("engine_of", [containerd, crio])
@pytest.mark.parametrize("flags, more", [([], []), (["--pause-containers"], ["prod/web-0/web-0-sandbox"])],
                         ids=["default", "asked"])
def test_adoption_finds_pods_and_pause_containers_only_if_asked(unstarted_collector, runtime, cli, engine_of,
                                                                flags, more):
    for name in "POD", "app":
        runtime.start("hold", hooks={}, **engine_of(f"prod/web-0/{name}")).wait_held()
    unstarted_collector.start(*flags)
    cli.wait_run("app")
    assert paths(cli.ls(all=True)) == [*more, "prod/web-0/app"]


def test_a_container_is_named_by_its_pod_while_it_runs_and_afterwards(unstarted_collector, crun, cli):
    collector = unstarted_collector.start("--linger", "0")
    names = ["prod/web-0/app", "prod/web-1/app", "test/web-0/app"]
    containers = [crun.start("hold", "burn", 100, **containerd(name, **PROFILED)).wait_held()
                  for name in names]

    def check():
        for name, container in zip(names, containers):
            assert cli.stat(name)["id"] == container.id
        assert cli.stat("web-1/app")["id"] == cli.stat("uid:0:web-1/app")["id"] == containers[1].id
        for wrong in "test/web-1/app", "web-2/app", "prod/app", "/app", "web-1/":
            assert "there is no container" in cli("stat", wrong, status=1).stderr

    check()
    for word in "app", "web-0/app":
        assert "(test/web-0/app)" in cli("stat", word, status=1).stderr
    assert "such as 'prod/web-1/app'" in cli("stat", "web-1", status=1).stderr
    assert "did you mean 'web-1/app'" in cli("stat", "web-1/apq", status=1).stderr
    assert cli("stat", "web-1/app").stdout.startswith("Counts for 'prod/web-1/app'")
    with serving(cli, "--profiles") as server:
        assert all(name in server.get("/").text for name in names)
        assert server.get("/flamegraph", container="web-1/app", seconds=1).status == 200
        assert ["{namespace}/{pod}/{container}".format(**each["labels"])
                for each in json.loads(server.get("/targets").body)] == names

    for container in containers:
        container.wait()
    wait_until(lambda: not cli.ls(all=True), "the runs to be only in the history")
    check()
    assert paths(cli.json("runs", "--namespace", "prod")) == names[:2]
    assert paths(cli.json("runs", "--name", "web-0/app")) == names[::2]
    assert paths(cli.json("runs", "--name", "app", "--sort", "name"))[2] == names[1]

    collector.stop()
    [history] = collector.socket.parent.rglob("history.db")
    history.unlink()
    collector.start("--linger", "0")
    assert "burning" in cli("profile", "web-1/app").stdout
    cli("profile", "test/web-1/app", status=1)


def test_tables_name_pods_within_100_columns(collector, crun, cli):
    crun.run("noop", **containerd(f"kube-system/{LONG_POD}/migrate"))
    crun.start("false", **containerd(f"kube-system/{LONG_POD}/app")).popen.wait()
    for path in f"kube-system/{LONG_POD}/app", f"kube-system/{LONG_POD}/istio-proxy", "prod/web-0/app":
        crun.start("hold", **containerd(path, 1)).wait_held()
    crun.start("hold", id="plain", hooks={}).wait_held()
    cli.wait_run("plain")
    top = ("top", "-n", 1, "-i", "100ms")

    for command in ("ls",), ("ls", "--all"), ("runs",), top:
        text = cli(*command).stdout
        print(text)
        assert max(map(len, text.splitlines())) <= 100
        assert "NAMESPACE" in text and "kube-system" in text and "-x2k4p/app" in text
    assert f"{LONG_POD}/istio-proxy" in cli("ls").stdout and IMAGE in cli("ls", "--wide").stdout
    for command in ("ls",), top:
        text = cli(*command, "--namespace", "prod").stdout
        assert "web-0/app" in text and "x2k4p" not in text and "plain" not in text and "NAMESPACE" not in text
    assert paths(cli.json(*top, "--filter", "web-0")["containers"]) == ["prod/web-0/app"]


def test_why_names_a_neighbour_with_its_pod(collector, crun, cli):
    for path in f"prod/{LONG_POD}/app", "batch/encoder-0/app":
        crun.start("taskset", 1, "spin", 600_000, **containerd(path))
    wait_until(lambda: [each["cpu_seconds"] > 0.02 for each in cli.ls()] == [True, True])
    text = cli("why", f"{LONG_POD}/app", "-d", "500ms").stdout
    print(text)
    assert text.startswith(f"'prod/{LONG_POD}/app' (running)") and "behind 'encoder-0/app'" in text
    collector.stop()
    collector.start()
    neighbours = [each for each in cli.stat("encoder-0/app")["delayed_by"] if each["kind"] == "container"]
    assert paths(neighbours) == [f"prod/{LONG_POD}/app"]


# The first process of a node of its own. The plugin is a process of that name, with its own network.
NODE = """
import os, socket, subprocess, sys
path, parts, *doctor = sys.argv[1:]
open("/proc/self/comm", "w").write("kubelet")
runtime = socket.socket(socket.AF_UNIX)
if "nri" in parts:
    runtime.bind(path)
    runtime.listen()
if "plugin" in parts:
    plugin = subprocess.Popen(["unshare", "-n", sys.executable, "-c", f'''
import socket, sys
open("/proc/self/comm", "w").write("ociperf-nri")
own = socket.socket(socket.AF_UNIX)
{"connected" in parts} and own.connect({path!r})
print(flush=True)
sys.stdin.read()'''], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    plugin.stdout.readline()
    connection = "connected" in parts and runtime.accept()
subprocess.run(doctor)
"""


@pytest.mark.parametrize("parts, result, words", [
    ("", "failed", "NRI is off"),
    ("wrapper", "note", "NRI is off"),
    ("nri", "failed", "ociperf-nri does not run"),
    ("nri plugin", "failed", "is not connected"),
    ("nri plugin connected", "ok", "is connected"),
])
def test_doctor_knows_a_node(collector, crun, cli, folder, parts, result, words):
    if "wrapper" in parts:
        crun.run("noop", **containerd("prod/web-0/app"))
    output = run("unshare", "-pfn", "--mount-proc", sys.executable, "-c", NODE, folder / "nri.sock", parts,
                 *cli.command_line("doctor", "--json", "--socket", cli.socket)).stdout
    report = json.loads(output)
    schemas.validate(report, "doctor")
    last = report["findings"][-1]
    assert (last["check"], last["result"]) == ("nri", result) and words in last["text"]
    assert "hooks.d" not in output


def test_a_container_of_kata_is_refused(collector, cli, cgroup, folder):
    """Kata needs KVM. This calls the hook as its shim does, with a hypervisor that has a cgroup to itself."""
    hypervisor = cgroup.child("vm").start("hold").wait_held()
    shim = shutil.copy("/bin/sh", folder / "containerd-shim-kata-v2")
    state = json.dumps({"ociVersion": "", "status": "", "pid": hypervisor.popen.pid,
                        **containerd("prod/web-0/app")})
    run(shim, "-c", 'echo "$1" | "$2" prestart --timeout 60s --socket "$3"', "shim", state,
        cli.program.with_name("ociperf-hook"), cli.socket)
    refused = cli.stat("prod/web-0/app")
    assert refused["state"] == "refused" and "Kata" in refused["error"]
    hypervisor.wait()
