"""ociperf-serve.service, set up as docs/guides/prometheus.md says."""

import re

from harness.podman import IMAGE
from harness.serve import TOKEN

from .service import GENTLE_SAMPLING

GET = "busybox wget -q -O -"
URL = "http://127.0.0.1:9747"
OWN_TOKEN = "/var/lib/ociperf-serve/token"
DROP_INS = "/etc/systemd/system/ociperf-serve.service.d"
WITH_PROFILES = b"""[Service]
LoadCredential=token:/etc/ociperf/token
Environment="OPTIONS=--profiles --token-file %d/token"
"""


def test_it_serves_unprivileged_with_its_own_token_or_a_credential(service, record_property):
    guest = service.guest
    service.configure(f"{GENTLE_SAMPLING}\nreader-group = ociperf-readers\n")
    assert guest.run("systemctl is-enabled ociperf-serve", check=False).stdout == "disabled\n"
    try:
        guest.podman_run(f"--detach --name web {IMAGE} burn 600000")
        guest.run(f"""
            systemctl start ociperf-serve
            until {GET} {URL}/metrics 2>&1 | grep -q ' 401 '; do sleep 0.5; done""", timeout=60)
        token = guest.run(f"cat {OWN_TOKEN}").stdout.strip()
        assert guest.run(f"stat -c %a {OWN_TOKEN}").stdout == "600\n"
        guest.run(f"""
            systemctl restart ociperf-serve
            until {GET} --header 'Authorization: Bearer {token}' {URL}/metrics | grep -q 'name="web"'; do
                sleep 0.5
            done""", timeout=60)
        status = guest.run("cat /proc/$(systemctl show --value -p MainPID ociperf-serve)/status").stdout
        assert re.search(r"^Uid:\t[1-9]", status, re.M) and "CapBnd:\t0000000000000000" in status

        guest.run(f"mkdir -p {DROP_INS}; umask 077; echo {TOKEN} >/etc/ociperf/token")
        guest.write(f"{DROP_INS}/override.conf", WITH_PROFILES)
        guest.run(f"""
            systemctl daemon-reload
            systemctl restart ociperf-serve
            until {GET} {URL}/metrics 2>&1 | grep -q ' 401 '; do sleep 0.5; done""", timeout=60)
        page = guest.run(f"{GET} --header 'Authorization: Bearer {TOKEN}' "
                         f"'{URL}/flamegraph?container=web&seconds=2'").stdout
        assert "burning" in page

        report = guest.run("systemd-analyze security ociperf-serve.service").stdout
        [exposure] = re.findall(r"Overall exposure level for ociperf-serve.service: ([\d.]+)", report)
        record_property("systemd-analyze security of serve", exposure)
        assert float(exposure) <= 2.0, report
    finally:
        print(guest.run("journalctl --sync; journalctl --unit ociperf-serve --output cat").stdout)
        guest.run(f"""
            systemctl stop ociperf-serve
            podman rm --force --time 0 web
            rm -rf {DROP_INS}
            systemctl daemon-reload""")
