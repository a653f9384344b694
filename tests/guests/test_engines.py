"""The shared engine on a PMU, beside the cgroup engine."""

import pytest

INSTRUCTIONS = 200_000_000


@pytest.mark.parametrize("guest", [{"cgroups": "v1"}, {"cgroups": "v2"}], ids=["v1", "v2"], indirect=True)
def test_the_engines_agree_on_instructions(product, record_property):
    counted = {}
    for engine in ("cgroup", "shared"):
        product.start_collector("--engine", engine)
        product.run_container("crun", "instructions", 5 * INSTRUCTIONS, detach=True)
        run = product.stat(product.run_container("crun", "instructions", INSTRUCTIONS))
        assert run["quality"] == []
        counted[engine] = run["events"]["instructions"]["value"]
        product.guest.run("for id in $(crun list -q); do crun delete -f $id; done")
        product.stop_collector()

    record_property("difference", f"{counted['shared'] / counted['cgroup'] - 1:+.3%}")
    assert counted["shared"] == pytest.approx(counted["cgroup"], rel=0.01)
    assert counted["shared"] == pytest.approx(INSTRUCTIONS, rel=0.01)


@pytest.mark.parametrize("guest", [{"cgroups": "v1"}, {"cgroups": "v2"}], ids=["v1", "v2"], indirect=True)
@pytest.mark.parametrize("engine", ["cgroup", "shared"])
def test_hardware_events_count_from_the_programs_exec(product, record_property, engine):
    product.start_collector("--engine", engine, "--events", "instructions:u")
    run = product.stat(product.run_container("runc", "instructions", 1_000_000))
    counted = run["events"]["instructions:u"]["value"]

    record_property("instructions for 1,000,000", counted)
    assert 1_000_000 <= counted <= 1_020_000  # the C library's start is the program's
    assert run["setup_cpu_seconds"] > run["cpu_seconds"] and run["quality"] == []
    assert "WARNING" not in product.guest.run("dmesg").stdout
