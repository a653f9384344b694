"""Profiles of runs that have ended."""

import contextlib
import shutil
import time
from pathlib import Path

import pytest

from harness import disk
from harness.profiles import PROFILED, read_profile
from harness.tools import run
from harness.waiting import wait_until


def stored(collector):
    return sorted((collector.state_dir / "profiles").glob("*.profile"))


def test_a_profile_outlasts_the_linger_and_a_restart(unstarted_collector, crun, cli):
    collector = unstarted_collector.start("--linger", "100ms")
    crun.run("burn", 50, id="0123abcd", annotations={**PROFILED, "io.ociperf.name": "job"})
    first = read_profile(cli, "job")
    assert first.milliseconds("burning") > 40

    wait_until(lambda: not cli.ls(all=True), "the linger to pass")
    assert read_profile(cli, "job").stacks == first.stacks
    collector.kill()
    collector.start()
    for name in ("job", "0123abcd", "0123"):
        assert read_profile(cli, name).stacks == first.stacks


def test_a_stop_keeps_what_a_running_container_had_gathered(collector, crun, cli):
    container = crun.start("burn", 50, "hold", "shares", 100,
                           annotations={**PROFILED, "io.ociperf.image": "shop"}).wait_held()
    collector.stop()
    collector.start()
    cli.wait_run(container.id)
    container.wait()
    assert read_profile(cli, container.id).milliseconds("all_three") > 50
    assert read_profile(cli, "--image", "shop").milliseconds("burning") > 40


def test_a_name_means_its_latest_run(collector, crun, cli):
    crun.run("burn", 30, id="job", annotations=PROFILED)
    crun.run("shares", 30, id="job", annotations=PROFILED)
    names = read_profile(cli, "job").names
    assert "sixty" in names and "burning" not in names


def test_a_run_without_a_profile_does_not_get_an_earlier_runs(collector, crun, cli):
    crun.run("burn", 30, id="job", annotations=PROFILED)
    crun.run("shares", 30, id="job")
    assert "io.ociperf.profile" in cli("profile", "job", status=1).stderr


def test_past_the_limit_the_oldest_profiles_go(unstarted_collector, crun, cli):
    collector = unstarted_collector.start()
    crun.run("burn", 20, id="job", annotations=PROFILED)
    read_profile(cli, "job")
    collector.stop()
    [original] = stored(collector)

    limit = 1 << 20
    copies = limit // original.stat().st_size
    for number in range(2, copies + 1):
        original.with_name(f"{number:012}{original.name[12:]}").hardlink_to(original)
    collector.config.write_text(f"profile-storage = {limit}\n")
    collector.start()
    assert original.exists()

    for id in ("second", "third", "fourth"):
        assert "burning" in read_profile(cli, crun.run("burn", 20, id=id, annotations=PROFILED).id).names
    wait_until(lambda: not original.exists(), "the oldest profile to go")
    wait_until(lambda: stored(collector)[-1].name.startswith(f"{copies + 3:012}"), "the last profile")
    collector.stop()
    assert 0.9 * limit < sum(file.stat().st_size for file in stored(collector)) <= limit


def test_a_damaged_file_is_named_and_costs_no_other_profile(collector, crun, cli):
    for id in ("first", "second"):
        crun.run("burn", 30, id=id, annotations={**PROFILED, "io.ociperf.image": "shop"})
        read_profile(cli, id)
    collector.stop()
    damaged = stored(collector)[0]
    damaged.write_bytes(damaged.read_bytes()[:-20])
    collector.start()

    assert str(damaged) in cli("profile", "first", status=1).stderr
    merged = read_profile(cli, "--image", "shop")
    assert merged.stacks == read_profile(cli, "second").stacks
    assert "left out" in merged.messages


def test_a_frozen_disk_delays_no_container(unstarted_collector, crun, cli, folder):
    unstarted_collector.state_dir = disk.mount_disk(folder / "disk")
    unstarted_collector.start()
    with disk.frozen(folder / "disk"):
        ids = [crun.run("burn", 20, annotations=PROFILED).id for _ in range(3)]
        assert [cli.stat(id)["quality"] for id in ids] == [[]] * 3
    assert all("burning" in read_profile(cli, id).names for id in ids)


@pytest.mark.slow
@pytest.mark.parametrize("ends_unseen", [False, True])
def test_a_killed_collector_leaves_a_checkpoint_of_one_run(collector, crun, cli, ends_unseen):
    container = crun.start("burn", 200, "hold", "shares", 100,
                           annotations={**PROFILED, "io.ociperf.image": "shop"}).wait_held()
    wait_until(lambda: stored(collector), "a checkpoint")
    before = read_profile(cli, "image:shop").weight("burning")
    assert before == pytest.approx(200e6, rel=0.1)
    collector.kill()
    if ends_unseen:
        container.wait()
    collector.start()
    if not ends_unseen:
        assert read_profile(cli, container.id).weight("burning") == before
        container.wait()

    profile = read_profile(cli, container.id)
    assert profile.weight("burning") == before and "before it had stored its last" in profile.messages
    assert ("sixty" in profile.names) != ends_unseen
    assert "runs)" not in cli("profile", container.id).stdout
    assert "(1 run)" in cli("profile", "image:shop").stdout


@pytest.mark.slow
def test_the_whole_profile_replaces_its_checkpoint(collector, crun, cli):
    container = crun.start("burn", 200, "hold", annotations=PROFILED).wait_held()
    wait_until(lambda: stored(collector), "a checkpoint")
    [checkpoint] = stored(collector)
    container.wait()
    wait_until(lambda: not checkpoint.exists(), "the checkpoint to go")
    profile = read_profile(cli, container.id)
    assert profile.milliseconds("burning") == pytest.approx(200, rel=0.1)
    assert "warning" not in profile.messages


@pytest.mark.slow
def test_a_profile_waits_for_a_full_disk(unstarted_collector, crun, cli, folder):
    collector = unstarted_collector
    collector.state_dir = folder / "disk"
    collector.state_dir.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=4m", "none", collector.state_dir)
    collector.start().textfile()
    run("mount", "-o", "remount,nr_inodes=64", collector.state_dir)
    with contextlib.suppress(OSError):
        for number in range(64):
            (collector.state_dir / f"filler{number}").write_bytes(bytes(1 << 20))

    id = crun.run("burn", 100, annotations=PROFILED).id
    wait_until(lambda: "profiles wait in memory" in collector.log, "a failed write")
    first = read_profile(cli, id)
    assert first.milliseconds("burning") > 80 and not stored(collector)
    for filler in collector.state_dir.glob("filler*"):
        filler.unlink()
    wait_until(lambda: stored(collector), "the write")
    collector.kill()
    collector.start()
    assert read_profile(cli, id).stacks == first.stacks


@pytest.mark.parametrize("linger", ["0", "1m"])
@pytest.mark.parametrize("setting, cause", [("--profile-storage", "raise profile-storage"),
                                            ("--max-profiles", "raise max-profiles")])
def test_an_annotated_run_without_a_profile_gives_the_true_cause(unstarted_collector, crun, cli, setting,
                                                                 cause, linger):
    unstarted_collector.start(setting, "0", "--linger", linger)
    id = crun.run("burn", 20, annotations=PROFILED).id
    wait_until(lambda: cause in cli("profile", id, status=None).stderr, "the cause")
    unstarted_collector.stop()
    unstarted_collector.start()
    message = cli("profile", id, status=1).stderr
    assert setting[2:] in message and "annotation" not in message


@pytest.mark.parametrize("annotations, status", [({}, 1), (PROFILED, 0)])
def test_a_misspelt_annotation_is_shown(collector, crun, cli, annotations, status):
    id = crun.run("burn", 20, annotations={**annotations, "io.ociperf.profil": "cpu"}).id
    [warning] = cli.stat(id)["warnings"]
    assert warning in cli("profile", id, "-f", "folded", status=status).stderr


def test_since_and_limit_choose_an_images_runs(collector, crun, cli):
    annotations = {**PROFILED, "io.ociperf.image": "shop"}
    running = crun.start("hold", "spin", 20, "hold", annotations=annotations).wait_held()
    read_profile(cli, crun.run("burn", 20, annotations=annotations).id)
    between = run("date", "--rfc-3339=ns").stdout.strip()
    running.release().wait_held()
    last = crun.run("shares", 20, annotations=annotations).id
    read_profile(cli, last)

    def programs(*arguments):
        stacks = read_profile(cli, "image:shop", *arguments).stacks
        return {stack[0] for stack in stacks} & {"spin", "burn", "shares"}

    assert programs() == {"spin", "burn", "shares"}
    assert programs("--since", between) == programs("--limit", 2) == {"spin", "shares"}
    assert programs("--limit", 1) == {"spin"}
    read_profile(cli, running.wait().id)
    time.sleep(0.1)
    assert "earlier --since" in cli("profile", "image:shop", "--since", "10ms", status=1).stderr


def test_a_process_is_known_by_its_first_threads_name_and_its_own_pid(collector, crun, cli):
    container = crun.start("busybox", "sh", "-c", "/bin/shares 100; /bin/burn 0; true", annotations=PROFILED)
    container.wait_held()
    assert "Process 'burn' (pid 3)" in cli("profile", container.id, "-d", "0.3", "--split", "process").stdout
    chosen = read_profile(cli, container.wait().id, "--process", "2")
    assert chosen.milliseconds("all_three") > 80 and "burning" not in chosen.names


def test_a_profile_of_release_0_1_0_is_read(unstarted_collector, cli):
    shutil.copytree(Path(__file__).parent / "formats/profiles-1", unstarted_collector.state_dir / "profiles")
    unstarted_collector.start()
    profile = read_profile(cli, "old")
    assert profile.weight("burning") == 30006000  # as 0.1.0 itself printed it
    assert read_profile(cli, "image:shop", "--limit", 1, "--since", "2020-01-01").stacks == profile.stacks
    assert "Thread 'burn'" in cli("profile", "old", "--split", "thread").stdout
    assert "0.1.0" in cli("profile", "old", "--process", "burn", status=1).stderr
