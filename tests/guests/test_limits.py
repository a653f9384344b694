"""Throttling, memory and OOM kills against the cgroup's own files, in a guest that has those controllers."""

import itertools

import pytest

from harness.waiting import wait_until

from .guest import TIMEOUT_SECONDS
from .image import CONTAINER_ROOT

ROOT = "/sys/fs/cgroup"
MIB = 1024 * 1024
QUARTER = {"cpu": {"quota": 5000, "period": 20_000}}

_pods = itertools.count(1)


def make_pod(product, **files):
    """A parent's files outlive a container's cgroup."""
    pod = f"/pod-{next(_pods)}"
    product.guest.run(f"echo +cpu +memory >{ROOT}/cgroup.subtree_control; mkdir {ROOT}{pod}\n"
                      f"echo +cpu +memory +pids >{ROOT}{pod}/cgroup.subtree_control\n"
                      + "".join(f"echo {value} >{ROOT}{pod}/{name.replace('_', '.')}\n"
                                for name, value in files.items()))
    return pod


def number(product, path, key=None):
    words = product.guest.run(f"cat {ROOT}{path}").stdout.replace("=", " ").split()
    return int(words[words.index(key) + 1 if key else 0])


def run_and_keep(product, *command, **options):
    """Its cgroup stays until the test ends."""
    id = product.run_container("crun", *command, detach=True, **options)
    wait_until(lambda: product.stat(id)["state"] == "ended", "its end", TIMEOUT_SECONDS)
    return product.stat(id)


def check_throttling(product, record_property, whose, milliseconds):
    pod = make_pod(product, **({"cpu_max": "5000 20000"} if whose == "pod" else {}))
    command = ("sh", "-c", f"spin {milliseconds} & spin {milliseconds}; wait")
    if whose == "pod":
        run = product.stat(product.run_container("crun", *command, parent=pod))
    else:
        run = run_and_keep(product, *command, parent=pod, resources=QUARTER)
    limited = pod if whose == "pod" else run["cgroup"]["path"]
    true = number(product, f"{limited}/cpu.stat", "throttled_usec") / 1e6

    record_property(f"throttled by the {whose} limit", f"{run['cpu_throttled_seconds']:.4f} s for {true:.4f}")
    # The file also has the set-up, which takes at most three times as long in throttling as on the CPU.
    assert 0.98 * true - 3 * run["setup_cpu_seconds"] - 0.015 <= run["cpu_throttled_seconds"] <= 1.02 * true
    assert run["cpu_throttled_seconds"] > run["cpu_seconds"]
    assert run["cpu_limit_millicpus" if whose == "own" else "outer_cpu_limit_millicpus"] == 250

    # Each of the two waits while the other runs. Nobody is blamed for the rest.
    blamed = {share["kind"]: share["seconds"] for share in run["delayed_by"]}
    assert blamed["self"] == pytest.approx(run["cpu_seconds"], rel=0.25, abs=0.015)
    assert blamed.get("other", 0) < 0.25 * run["cpu_throttled_seconds"]


def check_oom_kill(product):
    pod = make_pod(product)
    run = run_and_keep(product, "dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1", parent=pod,
                       resources={"memory": {"limit": 16 * MIB}})
    assert run["oom_kills"] == number(product, f"{pod}/memory.events", "oom_kill") == 1
    assert run["peak_memory_bytes"] == run["memory_limit_bytes"] == 16 * MIB
    assert run["exit"] == {"code": 137, "signal": "KILL", "stopped": False}


@pytest.fixture(params=["cgroup", "shared"])
def either(request, product):
    product.start_collector("--engine", request.param)
    return product


@pytest.mark.parametrize("whose, milliseconds", [("own", 300), ("pod", 300), ("pod", 10)])
def test_throttling(either, record_property, whose, milliseconds):
    check_throttling(either, record_property, whose, milliseconds)


@pytest.mark.parametrize("controllers", ["", "+cpu"], ids=["one-queue", "two-queues"])
def test_cgroups_below_a_limit_are_throttled_once(product, record_property, controllers):
    product.start_collector()
    pod = make_pod(product, cpu_max="5000 20000")
    product.guest.run(f"cd {ROOT}{pod}; echo -cpu >cgroup.subtree_control; mkdir a b\n"
                      f"echo {controllers} >cgroup.subtree_control\n"
                      f"ociperf add --cgroup {pod} --name pod")

    def spin_in_both():
        spin = f"echo 0 >{ROOT}{pod}/$each/cgroup.procs; exec {CONTAINER_ROOT}/bin/spin 300"
        product.guest.run(f'for each in a b; do sh -c "{spin}" & done; wait')
        return product.stat("pod")

    throttled = spin_in_both()
    true = number(product, f"{pod}/cpu.stat", "throttled_usec") / 1e6
    record_property("throttled", f"{throttled['cpu_throttled_seconds']:.4f} s for {true:.4f}")
    assert throttled["cpu_throttled_seconds"] == pytest.approx(true, rel=0.02, abs=0.015) and true > 1

    product.guest.run(f"echo max >{ROOT}{pod}/cpu.max")
    free = spin_in_both()
    assert free["cpu_throttled_seconds"] == pytest.approx(throttled["cpu_throttled_seconds"], abs=0.005)
    assert free["cpu_wait_seconds"] - throttled["cpu_wait_seconds"] == pytest.approx(0.6, rel=0.25)
    assert (throttled["cpu_limit_millicpus"], free["cpu_limit_millicpus"]) == (250, None)


def test_the_last_memory_limit_is_stored(product):
    product.start_collector()
    script = "until [ -e /go ]; do sleep 0.1; done; dd if=/dev/zero of=/dev/null bs=32M count=1"
    id = product.run_container("crun", "sh", "-c", script, detach=True, parent=(pod := make_pod(product)),
                               resources={"memory": {"limit": 16 * MIB}})
    assert product.stat(id)["memory_limit_bytes"] == 16 * MIB
    product.guest.run(f"echo {64 * MIB} >{ROOT}{pod}/{id}/memory.max; touch {CONTAINER_ROOT}/go\n"
                      f"while grep -q . {ROOT}{pod}/{id}/cgroup.procs; do sleep 0.1; done\n"
                      f"rm {CONTAINER_ROOT}/go")
    run = product.stat(id)
    assert run["state"] == "ended"
    assert 32 * MIB < run["peak_memory_bytes"] < run["memory_limit_bytes"] == 64 * MIB


def test_nobody_is_blamed_for_time_throttled(either):
    either.run_container("crun", "spin", 600_000, detach=True)
    run = run_and_keep(either, "spin", 200, parent=make_pod(either), resources=QUARTER)
    blamed = sum(share["seconds"] for share in run["delayed_by"])
    assert blamed == pytest.approx(run["cpu_wait_seconds"], rel=0.01) and run["cpu_throttled_seconds"] > 0.1
    assert run["cpu_seconds"] + blamed + run["cpu_throttled_seconds"] == pytest.approx(run["elapsed_seconds"],
                                                                                       abs=0.1)


def test_an_oom_kill(either):
    check_oom_kill(either)


def test_an_oom_kill_during_a_stop_is_a_failure(product):
    product.start_collector()
    script = "trap 'exec dd if=/dev/zero of=/dev/null bs=64M count=1' TERM; while :; do sleep 0.1; done"
    id = product.run_container("crun", "sh", "-c", script, detach=True, parent=make_pod(product),
                               resources={"memory": {"limit": 16 * MIB}})
    product.guest.run(f"sleep 1; crun kill {id} TERM")
    wait_until(lambda: product.stat(id)["state"] == "ended", "its end", TIMEOUT_SECONDS)
    assert product.stat(id)["exit"] == {"code": 137, "signal": "KILL", "stopped": False}


def test_the_memory_of_a_short_job_whose_cgroup_is_gone(either, record_property):
    pod = make_pod(either)
    run = either.stat(either.run_container("crun", "dd", "if=/dev/zero", "of=/dev/null", "bs=8M", "count=1",
                                           parent=pod))
    true = number(either, f"{pod}/memory.peak")
    record_property("peak", f"{run['peak_memory_bytes']} for {true}, in {run['cpu_seconds'] * 1000:.0f} ms")
    assert run["peak_memory_bytes"] == pytest.approx(true, rel=0.01) and true > 8 * MIB
    assert run["oom_kills"] == 0


def test_a_stall_on_memory(either, record_property):
    pod = make_pod(either, memory_high=8 * MIB)
    run = either.stat(either.run_container("crun", "dd", "if=/dev/zero", "of=/dev/null", "bs=8500K",
                                           "count=1", parent=pod))
    true = number(either, f"{pod}/memory.pressure", "total") / 1e6
    record_property("stalled", f"{run['memory_wait_seconds']:.4f} s for {true:.4f}")
    assert run["memory_wait_seconds"] == pytest.approx(true, rel=0.05) and true > 0.01
    assert run["memory_limit_bytes"] == 8 * MIB


@pytest.mark.parametrize("guest", [{"arguments": "psi=0"}], ids=["no-pressure"], indirect=True)
def test_without_pressure_files_the_memory_stall_is_unknown(product):
    product.start_collector()
    run = product.stat(product.run_container("crun", "spin", 10))
    assert run["memory_wait_seconds"] is None and "psi=1" in run["unknown"]["memory_wait_seconds"]
    assert run["io_wait_seconds"] == 0 and run["cpu_wait_seconds"] is not None


@pytest.mark.parametrize("guest", [{"cgroups": "v1"}], ids=["v1"], indirect=True)
def test_on_cgroup_v1_memory_is_unknown_and_throttling_is_not(product):
    product.start_collector()
    run = run_and_keep(product, "spin", 300, resources=QUARTER)
    true = number(product, f"/cpu{run['cgroup']['path']}/cpu.stat", "throttled_time") / 1e9
    assert run["cpu_throttled_seconds"] == pytest.approx(true, rel=0.1) and true > 0.5
    assert run["peak_memory_bytes"] is None and "cgroup v2" in run["unknown"]["oom_kills"]
