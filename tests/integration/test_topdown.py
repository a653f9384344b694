"""Events that open only behind their leader, on a simulated PMU."""

import pytest

from harness.preload import preloading

FILES = {"type": "4", "format/event": "config:0-7", "format/umask": "config:8-15",
         "events/slots": "event=0x00,umask=0x4", "events/topdown-retiring": "event=0x00,umask=0x80",
         "events/never": "event=0x01"}


@pytest.fixture
def on_intel(unstarted_collector, folder, session_folder):
    for name, text in FILES.items():
        path = folder / "pmus/cpu" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    unstarted_collector.wrapper = [
        "unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /sys/bus/event_source/devices; exec "$@"',
        folder / "pmus", *preloading("topdown", session_folder)]
    return unstarted_collector


@pytest.mark.parametrize("counting_engine", ["cgroup", "shared"])
def test_the_group_counts(on_intel, crun, cli, counting_engine):
    on_intel.start("--engine", counting_engine, "--events", "{slots,topdown-retiring}")
    crun.run("faults", 20_000, id="job")
    assert cli.count("job", "topdown-retiring") == pytest.approx(20_000, rel=0.01)


def test_events_names_the_leader(on_intel, cli):
    on_intel.start()
    assert {each["name"]: (each["status"], each.get("leader")) for each in cli.json("events", "cpu/")} == {
        "cpu/slots/": ("countable", None), "cpu/topdown-retiring/": ("countable", "cpu/slots/"),
        "cpu/never/": ("unavailable", None)}
    assert "yes, in a group that cpu/slots/ leads" in cli("events", "topdown-retiring").stdout
