"""A Kubernetes cluster of one node. Only the node is emulated: the rest runs here, in a network namespace."""

import contextlib
import json
import os
import platform
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from harness.interpreters import conda
from harness.process import Process
from harness.tools import Argument, Result, require, run, unavailable
from harness.waiting import wait_until

from .cache import cached
from .guest import Guest
from .systemd_disk import PREPARE, disk_key, installed_debian, make_disk
from .systemd_machine import started

T = TypeVar("T")

# Debian 12's containerd has no NRI.
RELEASE = "trixie"
PACKAGES = ("containerd", "containernetworking-plugins", "dbus", "iproute2", "linux-image-cloud-amd64",
            "procps", "runc", "systemd-sysv", "udev")
CONDA_PACKAGES = ("kubernetes-server=1.34", "kubernetes-client=1.34", "kubernetes-node=1.34", "etcd")
PREPARE_NODE = PREPARE.with_name("prepare-node")
CONTROLLERS = "daemonset,garbagecollector,job,namespace,nodelifecycle,serviceaccount"
NODE_ADDRESS = "10.0.2.15"
PATIENCE_SECONDS = 600


def wait(condition: Callable[[], T | None], what: str) -> T:
    """Each look takes CPU time from the node, so they are seconds apart."""
    def look() -> T | None:
        if not (value := condition()):
            time.sleep(2)
        return value

    return wait_until(look, what, PATIENCE_SECONDS)


class Cluster:
    node: Guest

    def __init__(self, folder: Path, programs: Path, stack: contextlib.ExitStack) -> None:
        self.folder = folder
        self._programs = programs
        self._stack = stack
        self._token = secrets.token_hex()
        self._certificate, self._key = folder / "certificate", folder / "key"
        self._kubeconfig = folder / "kubeconfig"

        # The second command lets the API server reach the kubelet through QEMU's forwarded port.
        holder = self._start("unshare", "--net", "sh", "-ec", f"""
            {require("ip")} link set lo up
            {require("ip")} route add local {NODE_ADDRESS} dev lo src 127.0.0.1
            echo held; exec cat""").wait_held()
        self._inside = ("nsenter", f"--net=/proc/{holder.popen.pid}/ns/net")

    def _start(self, *command: Argument) -> Process:
        process = Process(command)
        self._stack.callback(process.kill)
        return process

    def _kubeconfig_for(self, address: str, certificate: Path | str) -> bytes:
        cluster = {"server": f"https://{address}:6443", "certificate-authority": str(certificate)}
        return json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}).encode()

    def start_control_plane(self) -> None:
        folder, certificate, key = self.folder, self._certificate, self._key
        run(require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
            "-addext", "subjectAltName=IP:127.0.0.1,IP:10.0.2.2", "-keyout", key, "-out", certificate)
        (folder / "tokens").write_text(f"{self._token},admin,admin,system:masters\n")
        self._kubeconfig.write_bytes(self._kubeconfig_for("127.0.0.1", certificate))

        self._start(*self._inside, self._programs / "etcd", "--data-dir", folder / "etcd")
        server = self._start(
            *self._inside, self._programs / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
            "--advertise-address=10.0.2.2", "--endpoint-reconciler-type=none", "--cert-dir", folder,
            "--service-cluster-ip-range=10.96.0.0/24", "--token-auth-file", folder / "tokens",
            "--tls-cert-file", certificate, "--tls-private-key-file", key,
            "--kubelet-client-certificate", certificate, "--kubelet-client-key", key,
            "--kubelet-preferred-address-types=InternalIP", "--service-account-issuer=test",
            "--service-account-key-file", key, "--service-account-signing-key-file", key)

        def answers() -> bool:
            assert server.popen.poll() is None, server.stderr
            return self.kubectl("get", "--raw=/readyz", status=None).returncode == 0

        wait(answers, "the API server")
        common: list[Argument] = ["--kubeconfig", self._kubeconfig, "--leader-elect=false", "--secure-port=0"]
        self._start(*self._inside, self._programs / "kube-scheduler", *common)
        self._start(*self._inside, self._programs / "kube-controller-manager", *common,
                    f"--controllers={CONTROLLERS}", "--node-monitor-grace-period=10m")

    def start_node(self) -> None:
        debian = installed_debian(PACKAGES, RELEASE)
        programs = [self._programs / "kubelet", Path(require("busybox"))]
        disk = cached("node", (disk_key(debian, PREPARE_NODE), programs),
                      lambda folder: make_disk(debian, folder / "disk", PREPARE_NODE, programs))
        # A second emulated CPU would only take turns with the first.
        agent, console, _ = self._stack.enter_context(started(
            debian, disk, "-snapshot", "-smp", "1", "-m", "3G",
            "-netdev", "user,id=net,hostfwd=tcp::10250-:10250",
            "-device", "virtio-net-pci,netdev=net,romfile=", wrapper=self._inside))
        self.node = Guest(agent, console)
        self.node.wait_until_ready()
        self.node.copy_in(self._certificate, "/etc/kubernetes/certificate")
        self.node.write("/etc/kubernetes/kubeconfig",
                        self._kubeconfig_for("10.0.2.2", "/etc/kubernetes/certificate"))
        self.node.run(f"date --set @{time.time()}")

    def import_image(self, archive: Path) -> None:
        self.node.copy_in(archive, "/srv/image.tar")
        self.node.run("ctr --namespace k8s.io images import /srv/image.tar")

    def kubectl(self, *arguments: Argument, **options: Any) -> Result:
        return run(*self._inside, self._programs / "kubectl", "--kubeconfig", self._kubeconfig, *arguments,
                   env={"HOME": str(self.folder), "PATH": os.defpath}, timeout=PATIENCE_SECONDS, **options)

    def apply(self, *objects: Any) -> None:
        items = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "--filename=-", input=json.dumps(items))

    def get(self, *arguments: Argument) -> Any:
        return json.loads(self.kubectl("get", "--output=json", *arguments).stdout)

    def wait_for(self, condition: str, *arguments: Argument) -> None:
        self.kubectl("wait", f"--for={condition}", f"--timeout={PATIENCE_SECONDS - 10}s", *arguments)


@contextlib.contextmanager
def running_cluster(folder: Path) -> Iterator[Cluster]:
    """The node has no image yet, and its kubelet.service is not started."""
    if platform.machine() != "x86_64":
        unavailable("the node runs the host's build, which is not for amd64")
    with contextlib.ExitStack() as stack:
        cluster = Cluster(folder, conda(*CONDA_PACKAGES) / "bin", stack)
        cluster.start_control_plane()
        cluster.start_node()
        yield cluster
