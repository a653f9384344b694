"""The commands of docs/guides/image.md, on a host that never had the product."""

import functools
import json
import re

from harness.paths import SOURCE
from harness.podman import IMAGE
from harness.profiles import Profile
from harness.waiting import wait_until

from .archives import PYTHON, PYTHON_FRAME, product_archive, python_archive
from .guest import TIMEOUT_SECONDS
from .service import HOOKS_DIR
from .systemd_guest import clean_host


def test_the_manuals_commands(folder, rootfs, record_property):
    page = (SOURCE / "docs/guides/image.md").read_text()
    _, install, ls, remove = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    archive = product_archive(folder)
    record_property("MiB", round(archive.stat().st_size / 2**20, 1))

    with clean_host(folder, rootfs) as guest:
        def listed():
            answer = guest.run(f"{ls.strip()} --json", check=False).stdout
            return {run["name"]: run for run in json.loads(answer or "[]")}

        @functools.cache
        def profile(name):
            return Profile.parse(guest.run(ls.replace("ls --all", f"profile {name} --format folded")).stdout)

        guest.podman_run(f"--detach --name old {IMAGE} sleep 1d")
        guest.copy_in(archive, f"/srv/{archive.name}")
        guest.run(f"cd /srv\n{install}")
        # With that file, systemd would take the host for a container.
        guest.run("[ ! -e /run/.containerenv ]")
        wait_until(lambda: {"old", "ociperf"} <= listed().keys(), "the adoption", TIMEOUT_SECONDS)

        # Emulation must not make a start late.
        guest.run(f"""sed -i 's/"--socket"/"--timeout", "60s", &/' {HOOKS_DIR}/ociperf-*.json""")
        guest.podman_run(f"--name job --annotation io.ociperf.profile=cpu {IMAGE} faults 5000 burn 1000")
        runs = listed()
        assert [runs[name]["quality"] for name in ("old", "ociperf", "job")] == [["late-start"]] * 2 + [[]]
        assert 5000 <= runs["job"]["events"]["page-faults"]["value"] < 5200
        assert profile("job").weight("burning") > profile("job").total / 2 > 0

        guest.copy_in(python_archive(folder), "/srv/python.tar")
        guest.run("podman load --input /srv/python.tar")
        guest.podman_run(f"--rm --name python --user 1000 --annotation io.ociperf.profile=cpu {PYTHON} "
                         "python3 /shares.py 3000")
        assert profile("python").weight(PYTHON_FRAME) > profile("python").total / 3 > 0

        guest.run(remove)
        guest.run("podman start --attach job; podman rm job")
