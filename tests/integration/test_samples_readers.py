"""Readers get their own rates, hold up nobody, are told what they missed, and leave nothing open."""

import pytest

from harness import machine
from harness.samples import Reader
from harness.waiting import wait_until


@pytest.fixture
def assert_rate(record_property):
    """Checks a number of samples to 2%. Time that the hypervisor stole may add samples, or swallow them."""
    stolen_before = machine.stolen_seconds()

    def check(name, count, milliseconds, frequency):
        expected = milliseconds * frequency / 1000
        slack = 1 + (machine.stolen_seconds() - stolen_before) * frequency
        record_property(f"{name} error", f"{count / expected - 1:+.2%}")
        assert count == pytest.approx(expected, abs=0.02 * expected + slack)

    return check


def test_two_readers_each_get_their_own_rate(collector, crun, follow, assert_rate):
    container = crun.start("hold", "spin", 2000, "hold").wait_held()
    readers = {frequency: follow(container.id, frequency=frequency) for frequency in (99, 4999)}
    container.release().wait_held()

    for frequency, reader in readers.items():
        assert_rate(f"{frequency} Hz", len(reader.stop().samples()), 2000, frequency)
        assert {sample["period"] for sample in reader.samples()} == {10**9 // frequency}
        assert not reader.select("lost")


@pytest.mark.slow
def test_a_stopped_reader_delays_nobody_and_learns_its_loss(collector, crun, cli, follow, assert_rate):
    container = crun.start("hold", "spin", 2500, "hold").wait_held()
    stopped, healthy = follow(frequency=4999), follow(container.id)
    with stopped.paused():
        container.release().wait_held()
        collector.wait_textfile(lambda textfile: textfile.value("ociperf_lost_samples_total"))
        assert "late-start" not in cli.stat(crun.run("noop").id)["quality"]
        assert_rate("healthy", len(healthy.stop().samples()), 2500, 999)
    stopped.stop()

    assert stopped.lost(container.id) > 0 and not healthy.select("lost")
    assert_rate("stopped", len(stopped.samples(container.id)) + stopped.lost(container.id), 2500, 4999)
    assert "lost-samples" in cli.stat(container.id)["quality"]
    assert collector.textfile().value("ociperf_lost_samples_total") == stopped.lost()


@pytest.mark.parametrize("ends", [False, True], ids=["lives-on", "ends"])
def test_a_rings_loss_is_charged_to_who_had_it(unstarted_collector, crun, cli, follow, assert_rate, ends):
    collector = unstarted_collector.start("--ring-size", "64KiB")
    loser = crun.start("hold", "spin", 1000, "hold").wait_held()
    innocent = crun.start("hold", "spin", 30, "hold").wait_held()
    reader = follow(frequency=4999)
    with collector.paused():
        loser.release().wait_held()
    if ends:
        loser.wait()
    wait_until(lambda: reader.samples(loser.id), "the rings to be read")
    innocent.release().wait_held()  # writes the kernel's note of the loss
    reader.stop()

    assert reader.lost(loser.id) > 2500 and not reader.select("lost", innocent.id)
    assert_rate("overrun", len(reader.samples(loser.id)) + reader.lost(loser.id), 1000, 4999)
    assert "lost-samples" in cli.stat(loser.id)["quality"]
    assert cli.stat(innocent.id)["quality"] == []
    assert collector.textfile().value("ociperf_lost_samples_total") == reader.lost()


def mapped_rings(collector):
    with open(f"/proc/{collector.pid}/maps") as maps:
        return sum("perf_event" in line for line in maps)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_nothing_is_open_while_nobody_reads(collector, crun, follow, end):
    container = crun.start("busy").wait_held()
    idle = collector.idle_descriptors()
    assert mapped_rings(collector) == 0
    for _ in range(2):
        reader = follow()
        wait_until(lambda: reader.samples(container.id), "a sample")
        assert len(collector.descriptors()) > idle and mapped_rings(collector) > 0
        assert collector.textfile().value("ociperf_sample_readers") == 1
        getattr(reader, end)()

        assert collector.wait_descriptors(idle) == idle
        assert mapped_rings(collector) == 0
        assert collector.textfile().value("ociperf_sample_readers") == 0


def test_ended_containers_leave_nothing_open_under_a_reader(collector, crun, follow):
    reader = follow(frequency=4999)
    idle = collector.idle_descriptors()
    ids = {crun.run("spin", 10).id for _ in range(10)}

    collector.wait_descriptors(idle)
    assert {sample["container"]["id"] for sample in reader.stop().samples(comm="spin")} == ids
    textfile = collector.textfile()
    assert textfile.value("ociperf_samples_total") == len(reader.samples())
    assert textfile.value("ociperf_skipped_records_total") == 0


def test_a_killed_reader_does_not_disturb_another(collector, crun, follow, assert_rate):
    container = crun.start("hold", "spin", 1000, "hold").wait_held()
    victim, survivor = follow(frequency=4999), follow()
    container.release()
    wait_until(victim.samples, "a sample")
    victim.kill()
    container.wait_held()

    assert_rate("survivor", len(survivor.stop().samples()), 1000, 999)


def test_a_stream_has_only_the_named_containers_and_ends_with_the_last(collector, crun, follow):
    first, second = (crun.start("hold", "spin", 50).wait_held() for _ in range(2))
    crun.start("busy").wait_held()
    reader = follow(first.id, second.id, first.id)
    first.wait()
    second.wait()

    assert {sample["container"]["id"] for sample in reader.finish().samples()} == {first.id, second.id}
    assert len(reader.samples(first.id, comm="spin")) < 90, "a name given twice doubled its samples"


def test_a_stream_ends_at_its_duration(collector, crun, follow):
    crun.start("busy").wait_held()
    assert follow("--duration", "500ms").finish().samples()


def test_a_stream_ends_whole_when_the_collector_stops(collector, crun, follow):
    container = crun.start("hold", "spin", 100, "hold").wait_held()
    reader = follow()
    container.release().wait_held()
    collector.stop()
    assert len(reader.finish().samples(container.id)) > 50


def test_a_frequency_above_the_limit_is_capped_with_a_warning(unstarted_collector, crun, follow):
    unstarted_collector.start("--max-frequency", 500)
    container = crun.start("hold", "spin", 50, "hold").wait_held()
    reader = follow(container.id, frequency=5000)
    container.release().wait_held()

    assert {sample["period"] for sample in reader.stop().samples()} == {10**9 // 500}
    assert "500" in reader.stderr and "max-frequency" in reader.stderr


def test_the_default_is_cycles_or_else_cpu_clock_and_another_event_can_be_picked(collector, crun, cli):
    crun.start("busy").wait_held()
    default = "cycles" if machine.can_count("cycles") else "cpu-clock"
    for flags, event in (((), default), (("--event", "page-faults"), "page-faults")):
        reader = Reader(cli.socket, *flags).wait_ready()
        wait_until(reader.samples, "a sample")
        assert {sample["event"] for sample in reader.stop().samples()} == {event}


@pytest.mark.parametrize("event", ["no-such-event", "cycles"])
def test_an_event_that_cannot_be_sampled_is_an_error(collector, cli, event):
    if machine.can_count(event):
        pytest.skip(f"this machine has {event}")
    idle = collector.idle_descriptors()
    result = cli("samples", "--event", event, "--duration", "1s", status=None)

    assert result.returncode != 0 and result.stdout == "" and event in result.stderr
    assert event != "cycles" or "PMU" in result.stderr
    assert collector.wait_descriptors(idle) == idle


def test_an_unknown_or_ended_container_is_an_error(collector, crun, cli):
    running, ended = crun.start("hold").wait_held(), crun.run("noop")
    idle = collector.idle_descriptors()
    for name in ("nobody", ended.id):
        result = cli("samples", running.id, name, status=1)
        assert result.stdout == "" and name in result.stderr
    collector.wait_descriptors(idle)


def test_one_reader_too_many_is_refused_until_another_leaves(unstarted_collector, cli, follow):
    collector = unstarted_collector.start("--max-readers", 1)
    first = follow()
    assert "max-readers" in cli("samples", status=1).stderr
    first.stop()
    collector.wait_textfile(lambda textfile: textfile.value("ociperf_sample_readers") == 0)
    follow().stop()


@pytest.mark.parametrize("members", [
    {"frequency": 0}, {"frequency": -1}, {"frequency": "fast"}, {"duration": -1}, {"duration": "long"},
    {"containers": "web"}, {"containers": [7]}, {"containers": ["web"] * 257}, {"event": 7}, {"event": ""},
], ids=lambda members: str(members)[:30])
def test_a_bad_request_is_an_error_that_names_the_member(collector, members):
    (reply,) = collector.request("samples", **members)
    assert reply["type"] == "error" and next(iter(members)) in str(reply)
