"""Profiles of programs whose use of the CPU is known."""

import re
import shutil

import pytest

from harness import machine
from harness.podman import IMAGE
from harness.profiles import PROFILED, RUNTIME_FRAME, helpers, is_alive, read_profile, sample_count, volume
from harness.waiting import wait_until

FAST = {**PROFILED, "io.ociperf.frequency": "997"}
SHARES = {"sixty": 60, "thirty": 30, "ten": 10}


def stolen_milliseconds(since):
    return (machine.stolen_seconds() - since) * 1000


def test_shares_and_whole_stacks_outlast_the_image(collector, podman, cli, record_property):
    stolen = machine.stolen_seconds()
    podman.run("shares", 2000, name="job", annotations=PROFILED)
    allowed = 3 + stolen_milliseconds(stolen) / 20
    podman.command("rmi", IMAGE)

    profile = read_profile(cli, "job")
    shares = {name: 100 * profile.weight(name) / profile.total for name in SHARES}
    record_property("60/30/10 shares", " ".join(f"{share:.1f}" for share in shares.values()))
    assert shares == pytest.approx(SHARES, abs=allowed)
    for stack in profile.stacks:
        for name in SHARES.keys() & stack:
            assert stack[:2] == ("shares", "_start"), stack
            assert stack[:stack.index(name)][-2:] == ("main", "all_three"), stack


def test_a_30_ms_job_has_samples_that_sum_to_its_cpu_time(collector, engine, cli, record_property):
    name = engine.run("burn", 30, annotations=PROFILED).name
    profile, samples = read_profile(cli, name), sample_count(cli, name)
    seconds, sampled = cli.stat(name)["cpu_seconds"], (profile.total - profile.weight(RUNTIME_FRAME)) / 1e9
    record_property(f"a 30 ms job under {engine.name}",
                    f"{samples} samples, {sampled / seconds:.1%} of its CPU time")
    assert samples >= 50
    assert sampled == pytest.approx(seconds, rel=0.2)
    assert profile.milliseconds("burning") == pytest.approx(30, rel=0.2)


def test_the_runtimes_own_work_is_set_apart(collector, runc, cli):
    profile = read_profile(cli, runc.run("burn", 30, annotations=PROFILED).id)
    before_exec = [stack for stack in profile.stacks if stack[0].startswith("runc")]
    assert before_exec and {stack[1] for stack in before_exec} == {RUNTIME_FRAME}


@pytest.mark.parametrize("build_id", [True, False])
def test_programs_at_one_path_keep_their_own_names(collector, podman, cli, burners, folder, build_id):
    path = burners.install("of_the_host", folder / "app/program", build_id)
    for name in ("first", "second"):
        root = folder / name
        burners.install(f"of_the_{name}", root / path.relative_to("/"), build_id)
        podman.import_image(root, f"localhost/{name}:1")
    containers = [podman.start(path, 200, name=name, image=f"localhost/{name}:1", annotations=PROFILED)
                  for name in ("first", "second")]
    for container in containers:
        container.wait()
    podman.command("rmi", "localhost/first:1", "localhost/second:1")

    for name in ("first", "second"):
        profile = read_profile(cli, name)
        assert {frame for frame in profile.names if frame.startswith("of_the_")} == {f"of_the_{name}"}
        assert profile.milliseconds(f"of_the_{name}") > 150


@pytest.mark.parametrize("build_id", [True, False])
def test_a_process_that_ended_unseen_has_names(collector, engine, cli, burners, folder, rootfs, build_id):
    root = shutil.copytree(rootfs, folder / "root", symlinks=True)
    burners.install("alpha", root / "bin/program", build_id)
    options = {}
    if engine.name == "podman":
        engine.import_image(root, "localhost/own:1")
        options["image"] = "localhost/own:1"
    else:
        engine.rootfs = root
    container = engine.start("hold", "program", 10, "hold", annotations=PROFILED, **options).wait_held()
    with collector.paused():
        container.release().wait_held()
    assert read_profile(cli, container.wait().name).milliseconds("alpha") > 5


@pytest.mark.parametrize("key", ["io.ociperf.profile", "IO.OCIPERF.Profile"])
def test_a_program_on_a_volume_has_names_after_it_ended(collector, runtime, cli, burners, folder, key):
    burners.install("alpha", folder / "volume/program")
    container = runtime.start("hold", "/tmp/volume/program", 10, "hold", annotations={key: "cpu"},
                              edit=volume(folder / "volume", "/tmp/volume")).wait_held()
    with collector.paused():
        container.release().wait_held()
    assert read_profile(cli, container.wait().id).milliseconds("alpha") > 5


@pytest.mark.parametrize("build_id", [True, False])
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_live_process_keeps_the_names_of_a_file_that_is_gone(collector, crun, cli, burners, folder, fate,
                                                               build_id):
    path = burners.install("alpha", folder / "volume/program", build_id)
    container = crun.start("hold", "/etc/program", 0, annotations=FAST, edit=volume(path.parent, "/etc"))
    container.wait_held()
    with collector.paused():
        container.release().wait_held()
        path.unlink() if fate == "deleted" else burners.install("beta", path, build_id)

    for flags in ("--duration 300ms --frequency 997", ""):
        profile = read_profile(cli, container.id, *flags.split()).of("program")
        assert profile.weight("alpha") > 0.8 * profile.total and "beta" not in profile.names


@pytest.mark.parametrize("build_id", [True, False])
@pytest.mark.parametrize("in_place", [True, False])
def test_an_ended_process_never_gets_its_successors_names(collector, crun, cli, burners, folder, build_id,
                                                          in_place):
    path = burners.install("alpha", folder / "volume/program", build_id)
    successor = burners.install("beta", folder / "volume/successor", build_id)
    container = crun.start("hold", "/etc/program", 10, "hold", annotations=PROFILED,
                           edit=volume(path.parent, "/etc")).wait_held()
    with collector.paused():
        container.release().wait_held()
        path.write_bytes(successor.read_bytes()) if in_place else successor.replace(path)

    profile = read_profile(cli, container.wait().id).of("program")
    assert profile.milliseconds() > 5
    assert not {"alpha", "beta"} & profile.names
    assert any(name.startswith("program+0x") for name in profile.names)


def test_on_demand_follows_old_and_new_threads_forks_and_execs(collector, engine, cli):
    container = engine.start("crowd", "burn", 10).wait_held()
    profile = read_profile(cli, container.name, "--duration", "1s", "--frequency", 997)
    functions = ["in_old_thread", "in_old_child", "in_new_thread", "in_new_child"]
    for function in functions:
        assert profile.of("crowd").weight(function) > 0.05 * profile.total, function
    assert profile.of("burn").weight("burning") > 0.05 * profile.total
    assert sum(map(profile.weight, [*functions, "burning"])) > 0.8 * profile.total


def test_a_profile_holds_nothing_of_a_neighbour(collector, crun, cli):
    crun.start("burn", 0, annotations=FAST).wait_held()
    profile = read_profile(cli, crun.run("shares", 100, annotations=FAST).id)
    assert "sixty" in profile.names and "burning" not in profile.names


def test_missed_mappings_are_reported_and_names_come_back(unstarted_collector, crun, cli):
    collector = unstarted_collector.start("--ring-size", "64KiB", "--stack-size", "1KiB")
    container = crun.start("hold", *["spin", 5] * 40, "burn", 0, annotations=PROFILED).wait_held()
    with collector.paused():
        container.release().wait_held()
    wait_until(lambda: "burning" in read_profile(cli, container.id).names, "names")
    assert "records of its processes were missed" in read_profile(cli, container.wait().id).messages


def test_a_running_profile_grows(collector, crun, cli):
    container = crun.start("burn", 50, "hold", "shares", 100, "hold", annotations=FAST).wait_held()
    first = read_profile(cli, container.id)
    assert first.milliseconds("burning") > 40 and "sixty" not in first.names
    container.release().wait_held()
    second = read_profile(cli, container.id)
    assert second.weight("burning") == first.weight("burning") and second.milliseconds("all_three") > 80


def test_an_image_merges_its_ended_and_running_runs_alone(collector, crun, cli):
    def of_image(image):
        return {**FAST, "io.ociperf.image": image}

    ids = [crun.run("burn", 50, annotations=of_image("shop:1")).id for _ in range(3)]
    ids.append(crun.start("burn", 50, "hold", annotations=of_image("shop:1")).wait_held().id)
    crun.run("shares", 50, annotations=of_image("shop:2"))

    merged = read_profile(cli, "--image", "shop:1")
    assert merged.weight("burning") == sum(read_profile(cli, id).weight("burning") for id in ids)
    assert merged.milliseconds("burning") > 160 and "sixty" not in merged.names
    assert "shop:3" in cli("profile", "--image", "shop:3", status=1).stderr


def test_an_exec_shows_runcs_work_as_the_runtimes(collector, runc, cli):
    container = runc.start("hold", annotations={**PROFILED, "io.ociperf.frequency": "4999"}).wait_held()
    for _ in range(10):
        runc.command("exec", container.id, "/bin/burn", 5)
    profile = read_profile(cli, container.wait().id)
    assert profile.weight("[cut stack]") < 0.1 * profile.total and "warning" not in profile.messages


def test_page_faults_are_weighed_in_events(collector, crun, cli):
    container = crun.start("sh", "-c", "echo held; faults 1000000000").wait_held()
    before = cli.count(container.id)
    profile = read_profile(cli, container.id, "--duration", "1s", "--event=page-faults", "--frequency=997")
    counted = cli.count(container.id) - before
    assert 0.3 * counted < profile.total <= counted
    assert profile.of("faults").weight("main") > 0.95 * profile.total


@pytest.mark.parametrize("frequency", [99, 997])
def test_bursts_of_faults_weigh_no_more_than_happened_and_the_rest_is_told(collector, crun, cli, frequency):
    container = crun.start("sh", "-c", "echo held; while :; do faults 200; sleep 0.05; done").wait_held()
    before = cli.count(container.id)
    profile = read_profile(cli, container.id, "--duration=1s", "--event=page-faults", "-F", frequency)
    counted = cli.count(container.id) - before
    told = re.search(r"stand for only (\d+)% of the events", profile.messages)
    assert 0 < profile.total <= counted
    assert profile.total / counted == pytest.approx(int(told[1]) / 100 if told else 0.9, abs=0.25)


def test_descriptors_and_openers_go_when_profiles_end(collector, runtime, cli):
    def profile_some():
        held = runtime.start("burn", 0).wait_held()
        for _ in range(3):
            assert "burning" in read_profile(cli, runtime.run("burn", 20, annotations=PROFILED).id).names
        assert "burning" in read_profile(cli, held.id, "--duration", "200ms", "--frequency", 997).names
        held.wait()
        wait_until(lambda: not helpers(collector, "opener"), "the openers to end")

    def held_by_worker():
        return [target for pid in helpers(collector, "worker") for target in collector.descriptors(pid)]

    profile_some()
    first, workers_first = collector.idle_descriptors(), len(held_by_worker())
    profile_some()
    collector.wait_descriptors(first)
    assert len(held_by_worker()) <= workers_first
    assert not [target for target in collector.descriptors() + held_by_worker()
                if target == "/" or target.endswith(("/rootfs", "/burn"))]

    workers = helpers(collector, "worker")
    collector.stop()
    wait_until(lambda: not any(map(is_alive, workers)), "the worker to end")
