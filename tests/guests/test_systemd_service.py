"""The units of contrib/systemd, installed on a stock Debian."""

import json
import re

import pytest

from harness.podman import IMAGE
from harness.profiles import Profile

from .service import GENTLE_SAMPLING
from .systemd_disk import USERS

FAULTS = 100_000
EXPORTER_FOLDER = "/var/lib/prometheus/node-exporter"


def test_the_units_are_valid_and_hardened(service, record_property):
    verified = service.guest.run("systemd-analyze verify ociperf.service ociperf.socket")
    assert "ociperf" not in verified.stdout + verified.stderr
    report = service.guest.run("systemd-analyze security ociperf.service").stdout
    [exposure] = re.findall(r"Overall exposure level for ociperf.service: ([\d.]+)", report)
    record_property("systemd-analyze security", exposure)
    assert float(exposure) <= 2.5, report


def test_it_is_ready_as_its_own_user_and_feeds_the_watchdog(service):
    assert service.show("SubState") == "running"
    assert service.guest.run(f"ps -o user= -p {service.show('MainPID')}").stdout == "ociperf\n"
    assert service.guest.run("getent group ociperf-readers").stdout
    assert service.show("StatusText") == "Counting 0 containers"
    first = service.show("WatchdogTimestampMonotonic")
    service.guest.run(f"""
        while [ $(systemctl show --value -p WatchdogTimestampMonotonic ociperf) = {first} ]; do
            sleep 1
        done""")
    assert (service.show("SubState"), service.show("NRestarts")) == ("running", "0")


@pytest.mark.parametrize("runtime_name", ["crun", "runc"])
@pytest.mark.parametrize("user", ["root", "alice"])
def test_it_counts_and_profiles_podmans_containers(service, user, runtime_name):
    name = f"{user}-{runtime_name}"
    service.guest.podman_run(
        f"--rm --name {name} --annotation io.ociperf.profile=cpu {IMAGE} faults {FAULTS} burn 1000",
        user=user, runtime=runtime_name)
    run = service.stat(name, user=user)
    assert (run["uid"], run["image"], run["warnings"]) == (USERS.get(user, 0), IMAGE, [])
    assert set(run["quality"]) <= {"lost-samples"}
    # The runtime's own last steps are counted too.
    assert FAULTS <= run["events"]["page-faults"]["value"] <= FAULTS * 1.02
    folded = service.guest.run(f"ociperf profile {name} --format folded", user=user).stdout
    profile = Profile.parse(folded).of("burn")
    assert profile.weight("burning") > profile.total / 2, folded
    if user == "root":
        assert "handle_mm_fault" in folded


def test_continuous_and_off_cpu_profiles_work_under_the_unit(service):
    def folded(user, *arguments):
        return service.guest.run(f"ociperf profile {' '.join(arguments)} --format folded", user=user).stdout

    service.configure(f"{GENTLE_SAMPLING}\ncontinuous-frequency = 19\n")
    try:
        for user in ("root", "alice"):
            service.guest.podman_run(f"--rm --name past-{user} {IMAGE} burn 2000", user=user)
            assert ";main;burning" in folded(user, f"past-{user}")
            service.guest.podman_run(f"--detach --name asleep {IMAGE} sleep 1000", user=user)
            assert "nanosleep" in folded(user, "asleep --off-cpu --duration 3s")
    finally:
        for user in ("root", "alice"):
            service.guest.run("podman rm --force --time 0 --ignore asleep", user=user)
        service.configure(GENTLE_SAMPLING)


def test_a_hook_activates_it_and_it_adopts_and_writes_node_exporters_folder(service):
    guest = service.guest
    try:
        guest.podman_run(f"--detach --name earlier {IMAGE} sleep 1000")
        guest.run(f"""
            systemctl stop ociperf.service
            systemctl clean --what=state ociperf.service
            mkdir -p {EXPORTER_FOLDER}""")
        assert service.show("ActiveState") == "inactive"
        guest.podman_run(f"--rm --name waking {IMAGE} noop")
        assert service.stat("waking")["quality"] == []
        guest.run(f"""
            until grep -qs 'name="earlier"' {EXPORTER_FOLDER}/ociperf.prom; do sleep 0.5; done""", timeout=60)
        assert 'name="waking"' in guest.run(f"cat {EXPORTER_FOLDER}/ociperf.prom").stdout
    finally:
        guest.run("""
            podman rm --force --time 0 earlier
            systemctl stop ociperf.service
            rm -rf /var/lib/prometheus""")


def test_node_exporter_may_be_installed_later(service):
    guest, path = service.guest, f"{EXPORTER_FOLDER}/ociperf.prom"
    try:
        guest.run(f"""
            systemctl start ociperf.service
            useradd --system prometheus
            mkdir -p {EXPORTER_FOLDER}
            timeout 60 sh -c 'until runuser -u prometheus cat $0; do sleep 1; done' {path}
            """)
        assert "Permission denied" in guest.run(f"cat {path}", user="bob", check=False).stderr
    finally:
        guest.run("systemctl stop ociperf.service; rm -rf /var/lib/prometheus; userdel prometheus")


def test_a_reload_keeps_the_process_and_fails_for_a_bad_file(service):
    service.configure("")
    pid = service.show("MainPID")
    service.guest.run("""
        echo 'linger = 1h' >/etc/ociperf/ociperf.conf
        systemctl reload ociperf
        timeout 60 sh -c 'until journalctl -u ociperf | grep "and changed.* linger"; do sleep 1; done'
        echo 'linger = soon' >/etc/ociperf/ociperf.conf
        if systemctl reload ociperf; then exit 1; fi
        : >/etc/ociperf/ociperf.conf""")
    assert service.show("MainPID") == pid


@pytest.mark.parametrize("deleted", ["/run/ociperf/ociperf.sock*", "/run/ociperf"])
def test_deleted_sockets_come_back(service, deleted):
    guest = service.guest
    try:
        guest.run(f"rm -r {deleted}; timeout 60 sh -c 'until ociperf ls; do sleep 1; done'")
        guest.podman_run(f"--rm --name later {IMAGE} noop", user="alice")
        assert service.stat("later")["quality"] == []
    finally:
        guest.run("systemctl restart ociperf.socket; systemctl start ociperf.service")
    assert "systemd's socket was deleted" not in guest.run("ociperf doctor", check=False).stdout


def test_the_journal_finds_a_containers_messages(service):
    service.configure("max-profiles = 0\n")
    service.guest.podman_run(f"--rm --name unlucky --annotation io.ociperf.profile=cpu {IMAGE} noop")
    entry = json.loads(service.guest.run("journalctl --sync; journalctl -o json OCIPERF_NAME=unlucky").stdout)
    assert "is not profiled" in entry["MESSAGE"]
    wanted = {"OCIPERF_CONTAINER": service.stat("unlucky")["id"], "OCIPERF_IMAGE": IMAGE, "OCIPERF_UID": "0",
              "PRIORITY": "4", "_SYSTEMD_UNIT": "ociperf.service"}
    assert {name: entry[name] for name in wanted} == wanted
