"""10,000 containers at once, which takes more descriptors than many build machines allow.

The guest's nanoseconds are instructions, so the costs here depend on neither the host's speed nor its load.
"""

import pytest

from .product import CONTAINER_ROOT, FOLDER

pytestmark = pytest.mark.parametrize("guest", [{"memory": "4G"}], ids=["large"], indirect=True)

INTERVAL = 10  # seconds
SETUP_TIMEOUT = 1800


def adopt_tenants(guest, first, last):
    """Each runs in every interval, and has as much of crun's state as adoption reads."""
    guest.run(f"""
        names=$(seq {first} {last} | sed s/^/tenant-/)
        mkdir {FOLDER}/from-{first}
        mkfifo {FOLDER}/from-{first}/held
        cd /sys/fs/cgroup
        mkdir $names
        {CONTAINER_ROOT}/bin/tenants {INTERVAL * 900} $names >{FOLDER}/from-{first}/held &
        cd {FOLDER}/from-{first}
        read -r _ <held
        mkdir $names
        echo "$names" | awk '{{
            procs = "/sys/fs/cgroup/" $1 "/cgroup.procs"; getline pid <procs; close(procs)
            stat = "/proc/" pid "/stat"; getline line <stat; close(stat); split(line, fields)
            status = $1 "/status"; config = $1 "/config.json"
            print "{{\\"pid\\":" pid ",\\"process-start-time\\":" fields[22] "}}" >status; close(status)
            print "{{}}" >config; close(config)
        }}'
        ociperf-hook adopt --runtime-root .""", timeout=SETUP_TIMEOUT)


def used(product):
    """The collector's instructions so far."""
    threads = product.guest.run(f"cat /proc/{product.collector_pid}/task/*/schedstat").stdout.splitlines()
    return sum(int(line.split()[0]) for line in threads)


def used_after_next_interval(product):
    product.guest.run(f"""
        last=$(stat -c %y {FOLDER}/ociperf.prom)
        while [ "$(stat -c %y {FOLDER}/ociperf.prom)" = "$last" ]; do usleep 200000; done""")
    return used(product)


def costs(product, count):
    readings = [used_after_next_interval(product) for _ in range(3)]
    interval = (readings[2] - readings[1]) / count
    kib = int(product.guest.run(f"grep RssAnon /proc/{product.collector_pid}/status").stdout.split()[1])

    starts = []
    for _ in range(3):  # the least has no interval in it
        before = used(product)
        product.run_container("crun", "noop")
        starts.append(used(product) - before)
    return {"instructions for a container's interval": interval, "bytes for a container": kib * 1024 / count,
            "instructions for a short run": min(starts)}


def test_ten_times_the_containers_add_under_a_fifth_to_the_cost_of_each(product, record_property):
    guest = product.guest
    product.start_collector("--engine", "shared", "--max-containers", "10100", descriptor_limit=100_000,
                            interval=f"{INTERVAL}s")
    adopt_tenants(guest, 1, 1000)
    few = costs(product, 1000)
    adopt_tenants(guest, 1001, 10_000)
    many = costs(product, 10_000)

    for name in few:
        record_property(name, f"{few[name]:.0f} among 1,000, {many[name]:.0f} among 10,000")
    has_run = r"^ociperf_cpu_seconds_total.*tenant-.* 0\.0*[1-9]"
    assert int(guest.run(f"grep -c '{has_run}' {FOLDER}/ociperf.prom").stdout) == 10_000
    assert all(many[name] < 1.2 * few[name] for name in few), (few, many)
