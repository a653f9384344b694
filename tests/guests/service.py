"""The installed units, running in the systemd guest."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from harness import schemas

from .systemd_guest import SystemdGuest

HOOKS_DIR = "/usr/share/containers/oci/hooks.d"
SOCKET = "/run/ociperf/ociperf.sock"
# On a busy host, an emulated CPU can take longer over a sample than a burst leaves between two.
GENTLE_SAMPLING = "max-frequency = 100"


class Service:
    def __init__(self, guest: SystemdGuest) -> None:
        self.guest = guest

    def show(self, name: str) -> str:
        """A property of ociperf.service."""
        return self.guest.run(f"systemctl show --value --property {name} ociperf.service").stdout.strip()

    def configure(self, text: str) -> None:
        """Replaces the configuration file, and restarts."""
        self.guest.write("/etc/ociperf/ociperf.conf", text.encode())
        self.guest.run("systemctl restart ociperf.service")

    def stat(self, container: str, *, user: str = "root") -> Any:
        run = json.loads(self.guest.run(f"ociperf stat {container} --json", user=user).stdout)
        schemas.validate(run, "run")
        return run

    def log(self) -> str:
        return self.guest.run("journalctl --sync; journalctl --unit ociperf.service --output cat").stdout


@contextlib.contextmanager
def installed_service(guest: SystemdGuest) -> Iterator[Service]:
    """As docs/reference/systemd.md sets it up, but hooks wait 60 s: emulation must not make a start late."""
    try:
        guest.run(f"""
            systemd-sysusers
            systemctl daemon-reload
            mkdir -p {HOOKS_DIR} /etc/ociperf
            echo '{GENTLE_SAMPLING}' >/etc/ociperf/ociperf.conf
            systemctl start ociperf.service || {{ journalctl --unit ociperf.service >&2; exit 1; }}
            ociperf setup --hooks-dir {HOOKS_DIR}
            sed -i 's/"--socket"/"--timeout", "60s", &/' {HOOKS_DIR}/ociperf-*.json""")
        yield Service(guest)
    finally:
        guest.run(f"""
            ociperf setup --hooks-dir {HOOKS_DIR} --remove
            systemctl stop ociperf.socket ociperf.service
            systemctl reset-failed
            rm -rf /var/lib/ociperf /run/ociperf /etc/ociperf""")
