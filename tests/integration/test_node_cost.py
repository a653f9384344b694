"""What the DaemonSet's three programs use on a full node, against what it requests for them."""

import ctypes
import gzip
import re
import time
from pathlib import Path

import pytest
import yaml

from harness.mock_nri import MockRuntime, Plugin
from harness.paths import SOURCE
from harness.pods import containerd
from harness.serve import serving
from harness.textfile import Textfile

# The kubelet's default limit. Each pod has two containers.
PODS = 110
SCRAPES, SECONDS_APART = 2, 15


def family(pid):
    children = "".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for child in children.split() for each in family(child))]


def cpu_seconds(pid):
    """With the threads that have ended."""
    total, clock = 0.0, ctypes.c_int()
    for each in family(pid):
        assert ctypes.CDLL(None).clock_getcpuclockid(int(each), ctypes.byref(clock)) == 0
        total += time.clock_gettime(clock.value)
    return total


def peak_mib(pid):
    return sum(int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{each}/status").read_text())[0])
               for each in family(pid)) / 1024


@pytest.mark.slow
@pytest.mark.unsanitized("it measures memory")
def test_the_requests_cover_a_full_node(unstarted_collector, crun, folder, socket_path, record_property):
    collector = unstarted_collector.start(interval=None)
    runtime = MockRuntime(folder / "nri.sock")
    plugin = Plugin("--nri-socket", folder / "nri.sock", "--socket", socket_path, "--copy-hook-to", folder)
    try:
        runtime.register()
        with serving(collector.cli) as server:
            pids = {"nri": plugin.popen.pid, "collector": collector.pid, "serve": server.process.popen.pid}
            for number in range(2 * PODS):
                assert runtime.create(f"c{number}")["hooks"]
                crun.start("sh", "-c", "while sleep 4; do :; done",
                           **containerd(f"shop/web-{number // 2}/c{number}"))
            record_property("nri µs for a container", round(cpu_seconds(pids["nri"]) * 1e6 / (2 * PODS)))

            before = {name: cpu_seconds(pid) for name, pid in pids.items()}
            for _ in range(SCRAPES):
                time.sleep(SECONDS_APART)
                answer = server.get("/metrics", {**server.headers, "Accept-Encoding": "gzip"})
            millicores = {name: (cpu_seconds(pid) - before[name]) * 1000 / (SCRAPES * SECONDS_APART)
                          for name, pid in pids.items()}
            memory = {name: peak_mib(pid) for name, pid in pids.items()}
    finally:
        plugin.kill()
        runtime.close()

    assert len(Textfile(gzip.decompress(answer.body)).select("ociperf_cpu_seconds_total")) == 2 * PODS
    daemon_set = yaml.safe_load((SOURCE / "contrib/kubernetes/base/daemonset.yaml").read_text())
    for container in daemon_set["spec"]["template"]["spec"]["containers"]:
        name = container["name"]
        record_property(name, f"{millicores[name]:.1f}m, {memory[name]:.1f} MiB")
        assert memory[name] < int(container["resources"]["requests"]["memory"].removesuffix("Mi"))
