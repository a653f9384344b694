"""The ids and annotations that containerd and CRI-O give the containers of pods."""

import hashlib
from typing import Any

IMAGE = "registry.example.com/platform/checkout-service:2026.12.1"


def id_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def containerd(path: str, attempt: int = 0, /, **more: str) -> dict[str, Any]:
    """The options of `start` for NAMESPACE/POD/NAME. The name POD is the sandbox."""
    namespace, pod, name = path.split("/")
    own = {"sandbox-namespace": namespace, "sandbox-name": pod, "container-type": "sandbox"}
    if name != "POD":
        own.update({"container-type": "container", "container-name": name, "image-name": IMAGE})
    return {"id": id_of(f"{path} {attempt}"),
            "annotations": {**{f"io.kubernetes.cri.{key}": value for key, value in own.items()}, **more}}


def crio(path: str) -> dict[str, Any]:
    namespace, pod, name = path.split("/")
    return {"id": id_of(path), "annotations": {
        "io.container.manager": "cri-o", "io.kubernetes.cri-o.ContainerID": id_of(path),
        "io.kubernetes.cri-o.ContainerType": "sandbox" if name == "POD" else "container",
        "io.kubernetes.pod.namespace": namespace, "io.kubernetes.pod.name": pod,
        "io.kubernetes.container.name": name}}
