"""CPUs that go offline, come back or are added, in a guest with 16 of them."""

import json

import pytest

from harness.waiting import wait_until

from .guest import TIMEOUT_SECONDS
from .product import FOLDER

pytestmark = pytest.mark.parametrize("guest", [{"cpus": 16, "icount": False}], ids=["16-cpus"], indirect=True)

INTERVAL = 0.1
CPUS = (3, 9, 15)


def switch(state, *cpus):
    return "".join(f"echo {state} >/sys/devices/system/cpu/cpu{cpu}/online\n" for cpu in cpus)


@pytest.fixture(autouse=True)
def all_online_afterwards(guest):
    yield
    guest.run(switch(1, *CPUS))


class Load:
    """A container of one process that faults while it is told to. /proc has the true count."""

    def __init__(self, product, **annotations):
        self.product, self.guest = product, product.guest
        self.id = product.run_container("crun", "faults", 10**12, detach=True, annotations=annotations)
        self.pid = json.loads(self.guest.run(f"crun state {self.id}").stdout)["pid"]
        self.stop = f"kill -STOP {self.pid}\n{self._until('stopped', 'status')}"
        self.guest.run(f"{self._until('faults', 'comm')} usleep 50000; {self.stop}")
        self._before = self._totals()

    def _until(self, word, file):
        return f"until grep -q {word} /proc/{self.pid}/{file}; do usleep 1000; done\n"

    def move(self, cpu):
        return f"taskset -pc {cpu} {self.pid}\n"

    def run_on(self, cpu):
        return f"{self.move(cpu)} kill -CONT {self.pid}; usleep 300000; {self.stop}"

    def stat(self):
        return self.product.stat(self.id)

    def _totals(self):
        true = int(self.guest.run(f"cat /proc/{self.pid}/stat").stdout.split()[9])
        return true, self.stat()["events"]["page-faults"]["value"]

    def progress(self):
        """The true and the counted faults since the last call."""
        before, self._before = self._before, self._totals()
        true, counted = (now - then for now, then in zip(self._before, before))
        assert true > 100
        return true, counted

    def assert_exact(self):
        true, counted = self.progress()
        assert counted == true


def wait_descriptors(product, expected):
    def used():
        return product.wait_textfile("ociperf_descriptors").value("ociperf_descriptors")

    wait_until(lambda: used() == expected, f"{expected} descriptors", TIMEOUT_SECONDS)


def descriptors(cpus, events):
    return 2 + cpus * events


def test_the_shared_engines_descriptors_do_not_grow(product):
    product.start_collector("--engine", "shared")
    count = "for pid in $(pidof ociperfd); do ls -l /proc/$pid/fd; done | grep -c perf_event"
    before = product.guest.run(count).stdout
    loads = [Load(product) for _ in range(3)]
    wait_descriptors(product, 2 * len(loads))
    assert product.guest.run(count).stdout == before
    for load, cpu in zip(loads, CPUS):
        product.guest.run(load.run_on(cpu))
        load.assert_exact()


@pytest.mark.parametrize("engine", ["cgroup", "shared"])
def test_under_load_at_most_an_interval_is_lost(product, record_property, engine):
    product.start_collector("--engine", engine)
    load = Load(product)
    before = load.stat()
    assert before["quality"] == []

    # The load is on each CPU when it leaves, and is sent there as soon as it is back.
    script = f"kill -CONT {load.pid}\n"
    for cpu in CPUS * 2:
        script += load.move(cpu) + switch(0, cpu) + switch(1, cpu) + load.move(cpu) + "usleep 500000\n"
    product.guest.run(script + load.stop)

    true, counted = load.progress()
    run = load.stat()
    seconds_lost = (true - counted) / counted * (run["cpu_seconds"] - before["cpu_seconds"])
    record_property("lost", f"{true - counted} of {true} faults, {seconds_lost * 1000:.1f} ms in 6 returns")
    assert 0 <= seconds_lost <= INTERVAL * len(CPUS) * 2
    assert counted == true or "gap" in run["quality"]  # the collector may be there first each time
    assert run["events"]["cycles"]["value"] > before["events"]["cycles"]["value"]
    assert product.stat(product.run_container("crun", "true"))["quality"] == []


@pytest.mark.parametrize("engine", ["cgroup", "shared"])
def test_only_a_run_that_lost_counts_is_marked(product, engine):
    product.start_collector("--engine", engine)
    loser, bystander = Load(product), Load(product)
    product.guest.run(loser.run_on(9) + bystander.run_on(9) + switch(0, 9))
    product.stat(product.run_container("crun", "true"))  # the collector has heard of it by now
    product.guest.run(bystander.run_on(3))
    assert loser.stat()["quality"] == bystander.stat()["quality"] == []

    collector = product.guest.run("pidof ociperfd").stdout.strip()
    product.guest.run(f"kill -STOP {collector}\n{switch(1, 9)}{loser.run_on(9)}{bystander.run_on(3)}"
                      f"kill -CONT {collector}")
    wait_until(lambda: loser.stat()["quality"] == ["gap"], "the mark", TIMEOUT_SECONDS)
    product.guest.run(bystander.run_on(9))
    bystander.assert_exact()
    assert bystander.stat()["quality"] == []


def test_what_a_cpu_counted_before_it_left_is_kept(product):
    product.start_collector("--interval", "1h")
    load = Load(product, **{"io.ociperf.events": "context-switches,page-faults,cpu-migrations"})
    product.guest.run(load.run_on(9) + switch(0, 9))
    load.assert_exact()


def test_a_cpu_that_left_and_returned_unseen_is_counted_again(product):
    product.start_collector()
    load = Load(product, **{"io.ociperf.events": "page-faults"})
    collector = product.guest.run("pidof ociperfd").stdout.strip()
    product.guest.run(f"{load.run_on(3)} kill -STOP {collector}\n"
                      f"{switch(0, 3)} {switch(1, 3)} {switch(0, 15)} kill -CONT {collector}")
    wait_descriptors(product, descriptors(15, 1))
    product.guest.run(load.run_on(3))
    load.assert_exact()
    assert load.stat()["quality"] == ["gap"]


def test_gaps_in_the_numbers_and_added_cpus(product):
    product.guest.run(switch(0, 3, 9))
    product.start_collector()
    load = Load(product, **{"io.ociperf.events": "page-faults"})
    product.guest.run(load.run_on(15))
    load.assert_exact()
    assert load.stat()["quality"] == []

    product.guest.run(switch(1, 9))
    wait_descriptors(product, descriptors(15, 1))
    product.guest.run(load.run_on(9))
    load.assert_exact()
    assert load.stat()["quality"] == []

    product.guest.run(f"crun delete --force {load.id}")
    wait_descriptors(product, 0)


def test_past_the_budget_a_run_is_marked_and_warned_of(product):
    events = {"io.ociperf.events": "page-faults,context-switches,cpu-migrations"}
    product.guest.run(switch(0, *CPUS))
    product.start_collector("--events", "page-faults", descriptor_limit=176)
    load, other = Load(product, **events), Load(product, **events)
    product.guest.run(switch(1, *CPUS))

    wait_until(lambda: load.stat()["warnings"], "a warning", TIMEOUT_SECONDS)
    warnings = load.stat()["warnings"]
    assert "CPU that came online" in warnings[0] and "LimitNOFILE" in warnings[0]
    assert load.stat()["quality"] == ["gap"]

    product.guest.run(f"crun delete --force {other.id}")
    wait_descriptors(product, descriptors(16, 3))
    product.guest.run(load.run_on(15))
    load.assert_exact()


def test_sampling_resumes(product):
    guest = product.guest
    guest.run(switch(0, 15))
    product.start_collector()
    load = Load(product)
    guest.run(f"""
        ociperf samples {load.id} --json >{FOLDER}/samples 2>{FOLDER}/errors &
        until grep -q ready {FOLDER}/samples; do kill -0 $!; usleep 10000; done""")

    def sampled_on(cpu):
        guest.run(load.run_on(cpu))
        lines = guest.run(f"cat {FOLDER}/samples").stdout.split("\n")[:-1]
        return any(item["type"] == "sample" and item["cpu"] == cpu for item in map(json.loads, lines))

    # CPU 9 stays away, and must not hold up the others' samples. CPU 15 had no ring.
    guest.run(switch(0, 3, 9) + switch(1, 3, 15))
    for cpu in (3, 15):
        wait_until(lambda: sampled_on(cpu), f"a sample on CPU {cpu}", 60)


def test_a_continuous_profile_resumes(product):
    product.start_collector("--continuous-frequency", "99")
    load = Load(product)
    product.guest.run(load.move(9) + switch(0, 9) + switch(1, 9) + "sleep 1")
    profile = f"ociperf profile {load.id} --format folded --since"
    since = product.guest.run(f"{profile} 1h >/dev/null; sleep 1; date -Iseconds").stdout
    product.guest.run(load.run_on(9) * 3)
    assert "main" in product.guest.run(f"{profile} {since.strip()}").stdout


def test_a_profile_resumes(product):
    guest = product.guest
    product.start_collector()
    load = Load(product)
    guest.run(f"ociperf profile {load.id} --duration 10m --format folded >{FOLDER}/folded 2>{FOLDER}/errors &"
              f"echo $! >{FOLDER}/client")
    wait_until(lambda: product.wait_textfile("ociperf_sample_readers").value("ociperf_sample_readers") == 1,
               "the profile to start", TIMEOUT_SECONDS)

    guest.run(load.move(9) + switch(0, 9) + switch(1, 9) + load.run_on(9) * 3)
    guest.run(f"kill -KILL {load.pid}; while kill -0 $(cat {FOLDER}/client); do usleep 10000; done")
    assert "main" in guest.run(f"cat {FOLDER}/folded").stdout, guest.run(f"cat {FOLDER}/errors").stdout
