"""Under systemd, a restart or a crash loses no count."""

import contextlib

import pytest

from harness.paths import UNIT_TESTS
from harness.podman import IMAGE

FAULTS = 50_000
IDLE_DESCRIPTORS = 18  # the BPF program's maps and links


def pass_hold(guest, number):
    guest.run(f"""
        echo >/run/steps
        until [ $(grep -c held /run/steps.out) -gt {number} ]; do sleep 0.1; done""")


def wait_stored(service, condition):
    service.guest.run(f"""
        for try in $(seq 150); do
            stored=$(systemctl show --value -p NFileDescriptorStore ociperf)
            [ $stored {condition} ] && exit
            sleep 0.2
        done
        echo "the store has $stored"; ls -l /proc/1/fd; journalctl --unit ociperf --lines 20; exit 1""")


@contextlib.contextmanager
def stepped(service, engine, steps, flags=""):
    """The container `steps`, which faults after each `pass_hold`."""
    service.configure(f"engine = {engine}")
    service.guest.podman_run(f"--rm {IMAGE} noop")
    wait_stored(service, f"= {IDLE_DESCRIPTORS}")
    try:
        service.guest.run(f"""
            mkfifo /run/steps
            touch /run/steps.out
            systemd-run --collect sh -c 'exec podman run --rm -i --name steps {flags} {IMAGE} \
                hold {f"faults {FAULTS} hold " * steps} <>/run/steps >/run/steps.out'
            until grep -q held /run/steps.out; do sleep 0.1; done""")
        yield
    finally:
        service.guest.run("podman rm --force --ignore --time 0 steps; rm /run/steps /run/steps.out",
                          check=False)


@pytest.mark.parametrize("engine", ["cgroup", "shared"])
def test_faults_are_exact_across_a_restart_and_a_kill(service, record_property, engine):
    guest = service.guest

    def faults():
        run = service.stat("steps")
        assert (run["state"], run["quality"]) == ("running", [])
        return run["events"]["page-faults"]["value"]

    with stepped(service, engine, 3):
        counts = [faults()]
        pass_hold(guest, 1)
        counts.append(faults())

        # The faults happen while the collector is on its way down or up, or stopped and then killed.
        guest.run("systemctl restart --no-block ociperf.service")
        pass_hold(guest, 2)
        guest.run("systemctl start ociperf.service")
        counts.append(faults())

        pid = service.show("MainPID")
        guest.run(f"kill -STOP {pid}")
        pass_hold(guest, 3)
        guest.run(f"kill -KILL {pid} || true")  # on a slow host, the watchdog may have done it
        counts.append(faults())
        assert service.show("MainPID") != pid

        undisturbed, restarted, killed = (after - before for before, after in zip(counts, counts[1:]))
        record_property("faults undisturbed, over a restart, over a kill",
                        f"{undisturbed}, {restarted}, {killed}")
        assert undisturbed == pytest.approx(FAULTS, rel=0.01)
        assert [restarted, killed] == pytest.approx([undisturbed] * 2, abs=10)

        pid, cgroup = service.show("MainPID"), service.stat("steps")["cgroup"]["path"]
        guest.run(f"""
            kill -STOP {pid}
            echo >/run/steps
            while grep -qs "populated 1" /sys/fs/cgroup{cgroup}/cgroup.events; do sleep 0.1; done
            kill -KILL {pid} || true""")
        run = service.stat("steps")
        assert (run["state"], run["quality"]) == ("ended", [])
        wait_stored(service, f"= {IDLE_DESCRIPTORS}")
        held = guest.run(f"ls -l /proc/1/fd /proc/{service.show('MainPID')}/fd").stdout
        assert "libpod" not in held and "perf_event" not in guest.run("ls -l /proc/1/fd").stdout


@pytest.mark.parametrize("engine", ["cgroup", "shared"])
def test_a_lone_event_is_reopened_on_a_cpu_that_left_between_two_collectors(service, engine):
    guest = service.guest
    # One event makes no group that could dissolve, and this one is not among the shared engine's.
    with stepped(service, engine, 2, "--annotation io.ociperf.events=minor-faults"):
        wait_stored(service, f"-ge {IDLE_DESCRIPTORS + 1}")
        pid = service.show("MainPID")
        guest.run(f"""
            kill -STOP {pid}
            echo 0 >/sys/devices/system/cpu/cpu1/online
            echo 1 >/sys/devices/system/cpu/cpu1/online
            taskset -pc 1 $(podman inspect --format '{{{{.State.Pid}}}}' steps)""")
        pass_hold(guest, 1)  # only a run that has used the CPU has a gap
        guest.run(f"kill -KILL {pid} || true")
        before = service.stat("steps")["events"]["minor-faults"]["value"]
        pass_hold(guest, 2)
        run = service.stat("steps")
        assert run["events"]["minor-faults"]["value"] - before == pytest.approx(FAULTS, rel=0.01)
        assert run["quality"] == ["gap"]


def test_a_clock_that_stands_still_is_not_taken_for_a_cpu_that_left(systemd_guest):
    # Without a stable TSC, the perf clock waits for a late tick, and busy CPUs make ticks late.
    systemd_guest.copy_in(UNIT_TESTS / "test_shared_engine", "/srv/test_shared_engine")
    try:
        systemd_guest.run("""
            systemd-run --unit busy sh -c 'for cpu in 0 1; do while /bin/true; do :; done & done; wait'
            /srv/test_shared_engine""")
    finally:
        systemd_guest.run("systemctl stop busy; rm /srv/test_shared_engine")
