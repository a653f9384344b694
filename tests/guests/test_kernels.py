"""The kernels of the Debian releases before and after the host's. No release has one from 5.12 to 6.0."""

import re

import pytest

from .guest import boot
from .image import build_image
from .product import CONTAINER_ROOT
from .test_limits import check_oom_kill, check_throttling


@pytest.fixture(scope="module")
def guest(request, session_folder):
    folder = session_folder / request.param
    folder.mkdir(exist_ok=True)
    with boot(build_image(folder, request.param)) as guest:
        yield guest
        assert "WARNING" not in guest.run("dmesg").stdout


@pytest.mark.parametrize("guest", ["bullseye"], indirect=True)
def test_linux_5_10_counts_without_bpf(product):
    product.start_collector("--engine", "auto", "--max-containers", "100000")
    # Neither runtime can execute itself anew in this kernel's initramfs, so the cgroup is added by hand.
    product.guest.run(f"""
        mkdir /sys/fs/cgroup/job
        ociperf add --cgroup /job --name job
        sh -c 'echo $$ >/sys/fs/cgroup/job/cgroup.procs; exec {CONTAINER_ROOT}/bin/faults 20000'""")
    run = product.stat("job")
    assert run["events"]["page-faults"]["value"] == pytest.approx(20_000, rel=0.01)
    assert run["cpu_seconds"] > 0 and "BPF" in run["unknown"]["cpu_wait_seconds"]


@pytest.mark.parametrize("guest", ["bullseye"], indirect=True)
def test_linux_5_10_tells_of_a_stall_though_it_counts_no_losses(product):
    product.start_collector("--continuous-frequency", "99", "--ring-size", "64KiB")
    result = product.guest.run(f"""
        mkdir /sys/fs/cgroup/stalled
        ociperf add --cgroup /stalled --name stalled
        spin() {{ sh -c 'echo $$ >/sys/fs/cgroup/stalled/cgroup.procs; exec {CONTAINER_ROOT}/bin/spin 100'; }}
        kill -STOP {product.collector_pid}; spin; sleep 5; kill -CONT {product.collector_pid}
        sleep 0.5; spin
        ociperf profile stalled --since 1m 2>&1""")
    assert re.search(r"[56]\.\d+s from .* are missing: no collector", result.stdout), result.stdout


@pytest.mark.parametrize("guest", ["trixie"], indirect=True)
@pytest.mark.parametrize("engine", ["cgroup", "shared"])
def test_linux_6_12_counts_from_the_exec(product, engine):
    product.start_collector("--engine", engine)
    run = product.stat(product.run_container("runc", "faults", 20_000))
    assert run["events"]["page-faults"]["value"] in range(20_000, 20_050)
    assert run["events"]["instructions"]["running_ratio"] == 1
    assert run["setup_cpu_seconds"] > 0 and run["exit"]["code"] == 0 and run["quality"] == []


@pytest.mark.parametrize("guest", ["trixie"], indirect=True)
def test_linux_6_12_tells_of_limits(product, record_property):
    product.start_collector()
    check_throttling(product, record_property, "own", 300)
    check_throttling(product, record_property, "pod", 300)
    check_oom_kill(product)
