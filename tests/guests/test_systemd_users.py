"""Two users of rootless podman, under the installed units."""

import json

import pytest

from harness.podman import IMAGE
from harness.textfile import Textfile
from harness.waiting import wait_until

from .service import SOCKET, installed_service
from .systemd_disk import USERS

FAULTS = {"alice": 10_000, "bob": 30_000}
RUNTIME_OF = {"alice": "crun", "bob": "runc"}


@pytest.fixture(scope="module")
def service(systemd_guest):
    """Each user has a container `web`, which has done its faults and sleeps."""
    with installed_service(systemd_guest) as service:
        try:
            for user, faults in FAULTS.items():
                systemd_guest.podman_run(f"--detach --name web {IMAGE} faults {faults} sleep 3600",
                                         user=user, runtime=RUNTIME_OF[user])
            yield service
        finally:
            for user in FAULTS:
                systemd_guest.run("podman rm --force --time 0 web", user=user, check=False)


def listed(service, user):
    return json.loads(service.guest.run("ociperf ls --json", user=user).stdout)


def test_one_name_and_image_give_separate_series(service, record_property):
    def counted():
        textfile = Textfile(service.guest.run("cat /var/lib/ociperf/ociperf.prom").stdout.encode())
        found = textfile.select("ociperf_events_total", name="web", image=IMAGE, event="page-faults")
        values = {int(series.labels["uid"]): series.value for series in found}
        return all(values.get(USERS[user], 0) >= faults for user, faults in FAULTS.items()) and values

    values: dict[int, float] = wait_until(counted, "both users' faults")
    record_property("faults by uid", values)
    # The runtime's own last steps are counted too.
    assert all(values[USERS[user]] < faults + 2000 for user, faults in FAULTS.items())
    assert [(run["quality"], run["warnings"]) for run in listed(service, "root")] == [([], [])] * 2


@pytest.mark.parametrize("user, other", [("alice", "bob"), ("bob", "alice")])
def test_a_user_reaches_nothing_of_another_or_of_the_host(service, user, other):
    theirs = next(run for run in listed(service, "root") if run["uid"] == USERS[other])
    assert [(run["name"], run["uid"]) for run in listed(service, user)] == [("web", USERS[user])]

    state = json.dumps({"ociVersion": "1.0.2", "id": theirs["id"], "pid": theirs["pid"], "bundle": "/"})
    output = service.guest.run(f"""
        exec 2>&1
        for command in stat samples profile remove; do ociperf $command {theirs['id']} && exit 1; done
        for cgroup in {theirs['cgroup']['path']} /system.slice /user.slice; do
            ociperf add --cgroup $cgroup --name taken && exit 1
        done
        for stage in prestart poststop; do echo '{state}' | ociperf-hook $stage --timeout 60s; done
        """, user=user).stdout
    assert output.count("there is no container") == 3
    assert output.count(f"is not delegated to uid {USERS[user]}") == 4
    assert theirs["id"] not in service.guest.run("ociperf samples --json --duration 1", user=user).stdout

    after = next(run for run in listed(service, "root") if run["id"] == theirs["id"])
    assert (after["uid"], after["quality"]) == (USERS[other], [])


def test_root_has_a_socket_of_its_own(service):
    assert service.guest.run(f"stat --format '%U %a' {SOCKET}.root").stdout.split() == ["ociperf", "600"]
    assert "a flood from a user" not in service.log()


def test_users_containers_are_adopted_with_their_names(service):
    service.guest.run("""
        systemctl stop ociperf.service
        rm -r /var/lib/ociperf
        systemctl start ociperf.service""")
    wait_until(lambda: len(listed(service, "root")) == 2, "both adoptions")
    runs = listed(service, "root")
    found = sorted((run["uid"], run["name"], run["image"], run["quality"], run["warnings"]) for run in runs)
    assert found == [(USERS[user], "web", IMAGE, ["late-start"], []) for user in FAULTS]


@pytest.mark.parametrize("user", FAULTS)
def test_a_users_rename_is_followed(service, user):
    for old, new in [("web", "shop"), ("shop", "web")]:
        service.guest.run(f"podman rename {old} {new}", user=user)
        wait_until(lambda: [run["name"] for run in listed(service, user)] == [new], f"the name {new}")
