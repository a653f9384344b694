"""contrib/kubernetes on a real kubelet, API server and containerd. The tests share a node, in order."""

import json
import os
import shutil
from typing import Any

import pytest

from harness import schemas
from harness.paths import BUILD, SOURCE
from harness.profiles import Profile
from harness.textfile import Textfile
from harness.tools import require, run

from .archives import PYTHON, PYTHON_FRAME, packed, product_archive, python_archive
from .cluster import running_cluster, wait

MANIFESTS = SOURCE / "contrib/kubernetes"
WORKLOADS = "localhost/workloads:1"
NEXT_IMAGE = "localhost/ociperf:next"
TOKEN = "a-token-for-this-test"
CTR = "ctr --namespace k8s.io images"
OURS = "--namespace=ociperf"
SHOP = "--namespace=shop"
SLEEP = ("sh", "-c", "trap exit TERM; sleep 1d & wait")

# The Prometheus Operator is not run. This only lets the API server take its object.
POD_MONITORS: Any = {
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "podmonitors.monitoring.coreos.com"},
    "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced",
             "names": {"kind": "PodMonitor", "plural": "podmonitors"},
             "versions": [{"name": "v1", "served": True, "storage": True, "schema": {
                 "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]}}


def container(*command, name="app", **more):
    return {"name": name, "image": WORKLOADS, "imagePullPolicy": "Never", "command": command, **more}


def pod(name, app, annotations=None, **spec):
    """It has the node's network, since making one of its own is much of an emulated start."""
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "namespace": "shop", "annotations": annotations or {}},
            "spec": {"containers": [app], "restartPolicy": "Never", "hostNetwork": True,
                     "automountServiceAccountToken": False, **spec}}


def wait_succeeded(cluster, name):
    def ended():
        status = cluster.get(SHOP, "pod", name)["status"]
        return status["phase"] in ("Succeeded", "Failed") and status

    status: Any = wait(ended, f"the pod {name} to end")
    assert status["phase"] == "Succeeded", status


def run_pod(cluster, name):
    cluster.apply(pod(name, container("noop")))
    wait_succeeded(cluster, name)
    # The kubelet tries again where the runtime failed a container, so the phase would not show that.
    failures = cluster.get(SHOP, "events", f"--field-selector=involvedObject.name={name},reason=Failed")
    assert failures["items"] == []


def ociperf(cluster, *arguments):
    return cluster.kubectl("exec", OURS, "daemonset/ociperf", "--", "ociperf", *arguments).stdout


def ask(cluster, schema, *arguments):
    answer = json.loads(ociperf(cluster, *arguments, "--json"))
    schemas.validate(answer, schema)
    return answer


def our_pod(cluster):
    (found,) = cluster.get(OURS, "pods")["items"]
    return found


def wait_ready(cluster):
    cluster.kubectl("rollout", "status", OURS, "daemonset/ociperf")
    wait(lambda: all(each["ready"] for each in our_pod(cluster)["status"]["containerStatuses"]),
         "its containers")


def fetch(cluster, port, path, token=""):
    """Gives "" for any status but 200."""
    url = f"http://{our_pod(cluster)['status']['podIP']}:{port}{path}"
    return cluster.node.run(f"busybox wget -q -O - --header 'Authorization: Bearer {token}' {url} && echo",
                            check=False).stdout


def scrape(cluster, token, **labels):
    """The first metrics that have a series with these labels."""
    def look():
        text = fetch(cluster, 9747, "/metrics", token)
        return text and (metrics := Textfile(text.encode())).select(**labels) and metrics

    return wait(look, f"a series with {labels}")


def import_images(cluster, rootfs):
    pause = cluster.folder / "pause"
    (pause / "bin").mkdir(parents=True)
    shutil.copy(require("busybox"), pause / "bin")
    (pause / "bin/pause").write_text(f"#!/bin/busybox sh\n{SLEEP[2].replace('sleep', 'busybox sleep')}\n")
    (pause / "bin/pause").chmod(0o755)
    for root, name, command in (pause, "localhost/pause:1", "pause"), (rootfs, WORKLOADS, "noop"):
        cluster.import_image(packed(root, name, command, cluster.folder))
    cluster.import_image(python_archive(cluster.folder))
    cluster.import_image(product_archive(cluster.folder))


def install(cluster, rootfs):
    import_images(cluster, rootfs)
    cluster.node.run("systemctl start kubelet.service")
    cluster.kubectl("create", "namespace", "shop")
    wait(lambda: cluster.get(SHOP, "serviceaccounts")["items"], "the namespace")
    cluster.apply(pod("old", container(*SLEEP), {"io.ociperf.label.team": "search"}))
    cluster.wait_for("condition=Ready", SHOP, "pod/old")
    cluster.kubectl("apply", "-k", MANIFESTS)
    wait_ready(cluster)


def shipped_image():
    return "localhost/ociperf:" + run(BUILD / "bin/ociperf", "--version").stdout.split()[1]


def upgrade(cluster):
    """To another tag, with the PodMonitor, and with hooks that wait long enough for an emulated collector."""
    overlay = cluster.folder / "overlay"
    overlay.mkdir(exist_ok=True)
    containers = "/spec/template/spec/containers"
    patch = [{"op": "add", "path": f"{containers}/0/args/-", "value": "--timeout=15s"},
             # A part that a test stops must stay stopped for as long as a pod takes to start.
             *({"op": "add", "path": f"{containers}/{index}/livenessProbe/failureThreshold", "value": 30}
               for index in range(2)),
             *({"op": "add", "path": f"{containers}/{index}/imagePullPolicy", "value": "Never"}
               for index in range(3))]
    (overlay / "kustomization.yaml").write_text(json.dumps({
        "resources": [os.path.relpath(MANIFESTS / "prometheus", overlay)],
        "images": [{"name": "localhost/ociperf", "newTag": "next"}],
        "patches": [{"target": {"kind": "DaemonSet"}, "patch": json.dumps(patch)}]}))
    cluster.node.run(f"{CTR} tag {shipped_image()} {NEXT_IMAGE}")
    cluster.apply(POD_MONITORS)
    cluster.wait_for("condition=Established", "crd", POD_MONITORS["metadata"]["name"])
    cluster.kubectl("create", OURS, "secret", "generic", "ociperf-token", f"--from-literal=token={TOKEN}")

    # The adopted pod only sleeps, so this gives it totals that could fall.
    cluster.kubectl("exec", SHOP, "old", "--", "faults", 1000)
    own_token = cluster.node.run("cat /var/lib/kubelet/pods/*/volumes/*/own-token/token").stdout.strip()

    def with_those_totals():
        metrics = scrape(cluster, own_token, pod="old")
        return metrics.value("ociperf_events_total", pod="old", event="page-faults") >= 1000 and metrics

    before: Textfile = wait(with_those_totals, "the pod's faults")
    cluster.kubectl("apply", "-k", overlay)
    run_pod(cluster, "during-upgrade")
    wait_ready(cluster)
    return before


@pytest.fixture(scope="module")
def cluster(session_folder, rootfs):
    """It has the manifests as they are shipped, and the pod `old` from before them."""
    (folder := session_folder / "kubernetes").mkdir()
    with running_cluster(folder) as cluster:
        install(cluster, rootfs)
        yield cluster


@pytest.fixture(scope="module")
def before_upgrade(cluster):
    """The last metrics of the first version."""
    return upgrade(cluster)


upgraded = pytest.mark.usefixtures("before_upgrade")


def test_one_apply_adopts_the_running_pods(cluster, record_property):
    info = cluster.get("node", "node-1")["status"]["nodeInfo"]
    for key in "kubeletVersion", "containerRuntimeVersion", "kernelVersion":
        record_property(key, info[key])

    def listed():
        runs = {(run["pod"]["namespace"], run["name"]): run for run in ask(cluster, "runs", "ls")}
        return len(runs) >= 4 and runs

    runs: Any = wait(listed, "the adoption")
    assert runs.keys() == {("shop", "app"), *(("ociperf", name) for name in ("nri", "collector", "serve"))}
    old = runs["shop", "app"]
    assert (old["pod"]["name"], old["image"], old["labels"], old["quality"]) == (
        "old", WORKLOADS, {"team": "search"}, ["late-start"])

    report = ociperf(cluster, "doctor")
    assert "ociperf-nri is connected" in report and "hooks.d" not in report


def test_a_rolling_update_stops_no_pod_and_lowers_no_total(cluster, before_upgrade, record_property):
    assert {each["image"] for each in our_pod(cluster)["spec"]["containers"]} == {NEXT_IMAGE}
    assert fetch(cluster, 9747, "/metrics", "not-the-token-of-the-secret") == ""
    after = scrape(cluster, TOKEN, pod=our_pod(cluster)["metadata"]["name"])

    # The series of the old pod's own containers end with their lingering.
    totals = [series for series in before_upgrade.series if before_upgrade.types[series.metric] == "counter"
              and series.labels.get("namespace") != "ociperf"]
    assert any(series.labels.get("pod") == "old" and series.value > 0 for series in totals)
    assert [series for series in totals if after.value(series.metric, **series.labels) < series.value] == []
    record_property("totals compared", len(totals))
    assert "gap" in ask(cluster, "run", "stat", "old/app")["quality"]


@upgraded
def test_a_job_of_short_pods_is_counted_from_the_first_instruction(cluster, record_property):
    app = container("faults", "5000", "sh", "-c", "exit $JOB_COMPLETION_INDEX")
    cluster.apply({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "batch", "namespace": "shop"},
        "spec": {"completions": 6, "parallelism": 3, "completionMode": "Indexed", "backoffLimitPerIndex": 0,
                 "template": {"spec": pod("batch", app)["spec"]}}})
    cluster.wait_for("condition=Failed", SHOP, "job/batch")
    codes = {each["metadata"]["name"]:
             each["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"]
             for each in cluster.get(SHOP, "pods", "--selector=job-name=batch")["items"]}
    assert sorted(codes.values()) == list(range(6))

    runs = [run for run in ask(cluster, "runs", "runs", SHOP) if run["pod"]["name"].startswith("batch-")]
    assert sorted((run["pod"]["name"], run["exit"]["code"]) for run in runs) == sorted(codes.items())
    for each in runs:
        assert (each["name"], each["image"], each["origin"]) == ("app", WORKLOADS, "prestart")
        assert each["quality"] == []
        # The rest is two programs' loading. The runtime's set-up would be more.
        assert 5000 <= each["events"]["page-faults"]["value"] < 5200
    record_property("faults, of 5,000 made", sorted(each["events"]["page-faults"]["value"] for each in runs))

    labels = {"namespace": "shop", "pod": max(runs, key=lambda run: run["started"])["pod"]["name"],
              "container": "app"}
    assert scrape(cluster, TOKEN, **labels).value("ociperf_cpu_seconds_total", **labels) > 0


@upgraded
def test_a_pod_under_a_limit_is_throttled_and_its_annotation_gives_a_profile(cluster):
    app = container("burn", "600000", resources={"limits": {"cpu": "100m"}})
    cluster.apply(pod("limited", app, {"io.ociperf.profile": "cpu"}, terminationGracePeriodSeconds=1))
    cluster.wait_for("condition=Ready", SHOP, "pod/limited")
    answer = ask(cluster, "why", "why", "limited/app", "--duration", "10s")
    cluster.kubectl("delete", SHOP, "pod", "limited")
    assert answer["verdict"] == "throttled" and "0.1" in answer["next_step"], answer

    profile = Profile.parse(ociperf(cluster, "profile", "shop/limited/app", "--format", "folded"))
    assert profile.weight("burning") > profile.total / 2 > 0


@upgraded
def test_the_privileges_suffice_to_name_another_users_python_functions(cluster):
    app = container("python3", "/shares.py", "4000", image=PYTHON, securityContext={"runAsUser": 1000})
    cluster.apply(pod("python", app, {"io.ociperf.profile": "cpu"}))
    wait_succeeded(cluster, "python")
    profile = Profile.parse(ociperf(cluster, "profile", "python/app", "--format", "folded"))
    assert profile.weight(PYTHON_FRAME) > profile.total / 3 > 0


@upgraded
def test_the_requests_cover_the_memory_in_use(cluster, record_property):
    ours = our_pod(cluster)
    ids = {each["name"]: each["containerID"].split("/")[-1] for each in ours["status"]["containerStatuses"]}
    for each in ours["spec"]["containers"]:
        cgroup = f"/sys/fs/cgroup/kubepods.slice/*/*/*{ids[each['name']]}.scope"
        script = f"cd {cgroup}; cat memory.peak memory.current; sed -n 's/^inactive_file //p' memory.stat"
        peak, current, inactive = map(int, cluster.node.run(script).stdout.split())
        # The working set, as the kubelet has it.
        used = (current - inactive) / 2**20
        record_property(f"{each['name']} MiB", f"{used:.1f}, at most {peak / 2**20:.1f}")
        assert used < int(each["resources"]["requests"]["memory"].removesuffix("Mi"))


@upgraded
@pytest.mark.parametrize("program", ["ociperf-nri", "ociperfd"])
def test_a_pod_starts_while_a_part_is_stopped(cluster, program):
    pid = int(cluster.node.run(f"pgrep --oldest --exact {program}").stdout)
    cluster.node.run(f"kill -STOP {pid}")
    run_pod(cluster, f"stopped-{program}")
    cluster.node.run(f"grep -q 'State:.T' /proc/{pid}/status; kill -CONT {pid}")
    wait_ready(cluster)


@upgraded
@pytest.mark.parametrize("program", ["ociperfd", "ociperf-nri"])
def test_a_pod_starts_while_a_part_is_killed(cluster, program):
    # Without the image, the kubelet cannot bring it back.
    pid = int(cluster.node.run(f"pgrep --oldest --exact {program}").stdout)
    cluster.node.run(f"{CTR} remove {NEXT_IMAGE}; kill -KILL {pid}")
    run_pod(cluster, f"killed-{program}")
    assert cluster.node.run(f"pgrep --exact {program}", check=False).stdout == ""
    cluster.node.run(f"{CTR} tag {shipped_image()} {NEXT_IMAGE}")
    wait_ready(cluster)


@upgraded
def test_after_the_runtimes_restart_every_container_of_a_pod_is_counted(cluster):
    cluster.node.run("systemctl stop containerd.service")
    assert fetch(cluster, 9748, "/healthz") and not fetch(cluster, 9748, "/readyz")
    cluster.node.run("systemctl start containerd.service")
    wait(lambda: fetch(cluster, 9748, "/readyz"), "the plugin to connect again")

    app = container("sh", "-c", "[ -e /dev/shm/tried ] || { touch /dev/shm/tried; exit 7; }")
    cluster.apply(pod("web", app, restartPolicy="OnFailure", initContainers=[
        container("noop", name="migrate"), container(*SLEEP, name="proxy", restartPolicy="Always")]))
    wait_succeeded(cluster, "web")
    runs = [run for run in ask(cluster, "runs", "runs", SHOP) if run["pod"]["name"] == "web"]
    assert [(run["name"], run["exit"]["code"], run["quality"])
            for run in sorted(runs, key=lambda run: run["started"]) if run["name"] != "proxy"] == [
        ("migrate", 0, []), ("app", 7, []), ("app", 0, [])]
    assert "web/proxy" in ociperf(cluster, "ls", "--all", SHOP)


@upgraded
def test_after_the_delete_pods_start_and_those_with_the_hook_can_be_deleted(cluster):
    cluster.apply(pod("hooked", container(*SLEEP)))
    cluster.wait_for("condition=Ready", SHOP, "pod/hooked")
    assert ask(cluster, "run", "stat", "hooked/app")["origin"] == "prestart"

    cluster.kubectl("delete", "-k", cluster.folder / "overlay")
    assert cluster.node.run("pgrep ociperf", check=False).stdout == ""
    run_pod(cluster, "after-delete")
    cluster.kubectl("delete", SHOP, "pod", "hooked")
    cluster.node.run("/opt/ociperf/ociperf-hook --version")
