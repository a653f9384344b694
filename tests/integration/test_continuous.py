"""Every container is profiled all the time, and a query chooses the time."""

import base64
import contextlib
import gzip
import os
import re
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.continuous import next_second, stamp
from harness.interpreters import STOCK, host_files, share
from harness.profiles import PROFILED, helpers, is_alive, read_profile
from harness.tools import require, run
from harness.users import ALICE, User
from harness.waiting import wait_until


def about(milliseconds):
    """A sample also counts the time that the host took from the machine."""
    return pytest.approx(1.25 * milliseconds, abs=0.5 * milliseconds)


@contextlib.contextmanager
def database(collector):
    with contextlib.closing(sqlite3.connect(collector.state_dir / "slices.db", timeout=20)) as file, file:
        yield file


def stored_until(collector):
    with database(collector) as file:
        return (file.execute("SELECT max(until) FROM periods").fetchone()[0] or 0) / 1e9


def wait_stored(collector):
    now = time.time()
    wait_until(lambda: (collector.state_dir / "slices.db").exists() and
               (collector.state_dir / "slices.db").stat().st_size and stored_until(collector) >= now,
               "the slices to be stored")


def check_spike(collector, crun, cli, milliseconds):
    service = crun.start("hold", "spin", 200, "hold", "burn", milliseconds, "hold", "spin", 200,
                         "hold").wait_held()
    service.release().wait_held()
    began = next_second()
    service.release().wait_held()
    ended = next_second()
    service.release().wait_held()
    wait_stored(collector)
    collector.kill()
    down = time.time()
    time.sleep(1)
    collector.start()

    table = cli("profile", service.id, "--since", began, "--until", ended).stdout
    assert re.search(r"FUNCTION\n.* burning\n", table) and "It covers" in table and "missing" not in table
    spike = read_profile(cli, service.id, "--since", began, "--until", ended)
    assert spike.milliseconds("burning") == about(milliseconds) and spike.of("spin").total == 0
    for before_or_after in (("--until", began), ("--since", ended, "--until", stamp(down))):
        other = read_profile(cli, service.id, *before_or_after)
        assert other.weight("burning") == 0 and other.of("spin").milliseconds() == about(200)
    assert "are missing: no collector" in read_profile(cli, service.id, "--since", began).messages


def test_a_spike_shows_in_its_own_time_alone_also_after_a_kill(continuous, crun, cli):
    check_spike(continuous, crun, cli, 400)


@pytest.mark.slow
def test_a_spike_of_10_s_at_19_hz(unstarted_collector, crun, cli):
    unstarted_collector.config.write_text("continuous-frequency = 19\ncontinuous-slice = 1s\n")
    collector = unstarted_collector.start()
    service = crun.start("spin", 2000, "hold", "burn", 10000, "hold").wait_held()
    began = next_second()
    service.release()
    wait_until(lambda: service.stdout.count("held") == 2, "the spike", 120)
    wait_stored(collector)
    collector.kill()
    collector.start()
    assert re.search(r"FUNCTION\n *9\d.* burning\n", cli("profile", service.id, "--since", began).stdout)
    before = read_profile(cli, service.id, "--until", began)
    assert before.total > 0 and before.weight("burning") == 0


def test_a_short_job_has_whole_named_stacks_after_its_end(continuous, runtime, cli):
    jobs = [runtime.run("burn", 30, annotations={"io.ociperf.image": "job"}) for _ in range(5)]
    profile = read_profile(cli, "image:job")
    assert profile.milliseconds("burning") == about(150) and profile.weight("[cut stack]") == 0
    assert "burning" in read_profile(cli, jobs[0].id).names


def test_all_has_each_container_once_and_nothing_of_the_host(continuous, crun, cli, cgroup):
    host = cgroup.child("host").start("shares", 400)
    crun.run("burn", 200, id="plain")
    crun.run("spin", 200, id="annotated", annotations=PROFILED)
    crun.run("burn", 100, id="declines", annotations={"io.ociperf.profile": "false"})
    host.wait()

    profile = read_profile(cli, "--all")
    assert {stack[0] for stack in profile.stacks} == {"plain", "annotated"}
    assert "all_three" not in profile.names
    assert profile.of("plain").milliseconds("burning") == about(200)
    assert profile.of("annotated").weight("burning") == 0
    assert profile.of("annotated").milliseconds() == about(200)
    assert re.findall(r"^Container '(\w+)'", cli("profile", "--all").stdout, re.M) in (
        ["plain", "annotated"], ["annotated", "plain"])
    assert "no profile" in cli("profile", "declines", status=1).stderr


def test_a_container_still_declines_after_a_restart(continuous, crun, cli):
    container = crun.start("burn", 0, annotations={"io.ociperf.profile": "false"}).wait_held()
    continuous.stop()
    continuous.start()
    time.sleep(0.2)
    assert read_profile(cli, "--all").total == 0
    assert "no samples from that time" in cli("profile", container.id, "--since", "1m", status=1).stderr


def test_an_executed_process_and_a_cgroup_below_are_the_containers(continuous, crun, cli):
    container = crun.start("hold").wait_held()
    crun.command("exec", container.id, "/bin/burn", 100)
    container.cgroup.child("below").run("shares", 100)
    profile = read_profile(cli, container.id, "--since", "1m")
    assert profile.milliseconds("burning") == about(100) and profile.of("shares").milliseconds() == about(100)


def add_outer(cli, cgroup):
    """An added cgroup's files are found through a live process, which a short job may no longer be."""
    cgroup.child("idle").start("hold").wait_held()
    cli("add", "--cgroup", cgroup.path, "--name", "outer")


def test_an_outer_container_gets_nothing_of_inner_ones(continuous, crun, cli, cgroup):
    add_outer(cli, cgroup)
    for annotations in ({}, PROFILED, {"io.ociperf.profile": "false"}):
        crun.run("burn", 100, annotations=annotations)
    cgroup.child("own").start("shares", 100, "hold").wait_held()
    names = read_profile(cli, "outer", "--since", "1m").names
    assert "all_three" in names and "burning" not in names


def test_every_cgroup_that_was_there_before_is_sampled(unstarted_collector, cli, cgroup):
    below = [cgroup.child(str(number)) for number in range(200)]
    unstarted_collector.start("--continuous-frequency", "499")
    add_outer(cli, cgroup)
    since = next_second()
    for each in below[::20]:
        each.run("burn", 30)
    assert read_profile(cli, "outer", "--since", since).milliseconds("burning") == about(300)


def test_a_cgroup_is_still_sampled_after_thousands_of_others(continuous, cli, cgroup):
    process = cgroup.child("old").start("hold", "burn", 200).wait_held()
    add_outer(cli, cgroup)
    for _ in range(9):
        for _ in range(1000):
            (cgroup.directory / "short").mkdir()
            (cgroup.directory / "short").rmdir()
        read_profile(cli, "outer", "--since", "1m")  # which empties the rings
    process.wait()
    assert read_profile(cli, "outer", "--since", "1m").milliseconds("burning") == about(200)


def cpus_in_use(cli, *arguments):
    """As the table's head gives it, and the warnings. `burn 0` takes 0.6 of a CPU."""
    result = cli("profile", *arguments)
    [spans] = re.findall(r"([\d.]+m?)s of CPU time in ([\d.]+m?)s", result.stdout)
    used, covered = (float(each.replace("m", "e-3")) for each in spans)
    return used / covered, result.stdout + result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("ring_size, is_missing", [("64KiB", True), ("64MiB", False)])
def test_a_stall_is_missing_once_a_ring_is_full(unstarted_collector, crun, cli, ring_size, is_missing):
    collector = unstarted_collector.start("--continuous-frequency", "99", "--ring-size", ring_size)
    container = crun.start("burn", 0, annotations={"io.ociperf.image": "shop"}).wait_held()
    pool = ThreadPoolExecutor()
    time.sleep(1.5)
    with collector.paused():
        time.sleep(5.5)
        query = pool.submit(cpus_in_use, cli, container.id, "--since", "1m")
        time.sleep(0.5)
    cpus, text = query.result()
    pool.shutdown()
    assert ("are missing: no collector" in text) == is_missing and 0.3 < cpus < 0.78
    table = cli("profile", "image:shop", "--since", "1m", "--base", "image:shop").stdout
    assert 300 < float(re.findall(r"each second: .* to ([\d.]+)ms", table)[0]) < 780


def test_what_a_query_had_stored_before_a_kill_is_not_missing(unstarted_collector, crun, cli):
    collector = unstarted_collector.start("--continuous-frequency", "199", "--continuous-slice", "10m")
    container = crun.start("burn", 0).wait_held()
    time.sleep(1.5)
    assert "missing" not in read_profile(cli, container.id, "--since", "1m").messages
    collector.kill()
    collector.start()
    time.sleep(1)
    assert 0.3 < cpus_in_use(cli, container.id, "--since", "1m")[0] < 0.78


@pytest.mark.slow
def test_python_gets_its_frames_back_after_its_inspectors_kept_dying(continuous, crun, cli, folder):
    script = ("import time\ndef work():\n for _ in range(10**6): pass\n"
              "while True: work(); time.sleep(0.1)")
    container = crun.start("/usr/bin/python3", "-c", script, edit=host_files(folder))
    for _ in range(4):
        [inspector] = wait_until(lambda: helpers(continuous, "inspect"), "an inspector", 60)
        os.kill(inspector, signal.SIGKILL)
        wait_until(lambda: not is_alive(inspector), "its end")
    time.sleep(2)
    since = next_second()
    wait_until(lambda: helpers(continuous, "inspect"), "one more", 90)
    assert "keeps failing" in read_profile(cli, container.id, "--since", since).messages
    since = next_second()
    time.sleep(2)
    assert share(read_profile(cli, container.id, "--since", since), r"work \(<string>\)") > 0.7


@pytest.mark.slow
def test_a_symbolizer_is_replaced_if_its_programs_have_gone_or_it_dies(continuous, cli, cgroup, folder):
    (folder / "job.c").write_text(
        "#include <time.h>\n"
        "static inline void inlined(void) { for (volatile int i = 0; i < 1000000; i++); }\n"
        "int main(int count, char **words) { while (count > 1 || clock() < 30000) inlined(); }\n")
    run(require("gcc"), "-O2", "-g", "job.c", "-o", "job", cwd=folder)
    cli("add", "--cgroup", cgroup.path, "--name", "runner")
    service = cgroup.child("service").start(shutil.copy(folder / "job", folder / "service"), "for ever")
    [symbolizer] = wait_until(lambda: helpers(continuous, "symbols"), "a symbolizer")
    for number in range(100):
        cgroup.child(str(number)).run(shutil.copy(folder / "job", folder / f"job-{number}"))
    wait_until(lambda: not is_alive(symbolizer), "the first symbolizer's end", 60)
    [second] = wait_until(lambda: helpers(continuous, "symbols"), "a second")
    os.kill(second, signal.SIGKILL)
    wait_until(lambda: set(helpers(continuous, "symbols")) - {second}, "a third")
    since = next_second()
    time.sleep(1)
    assert share(read_profile(cli, "runner", "--since", since), "main;inlined") > 0.8
    service.popen.kill()


def test_a_restart_changes_no_rate_and_warns_only_of_its_own_time(continuous, crun, cli):
    plain = crun.start("burn", 0, annotations={"io.ociperf.image": "shop"}).wait_held()
    annotated = crun.start("burn", 0, annotations={**PROFILED, "io.ociperf.frequency": "199"}).wait_held()
    first, second = next_second(), next_second()
    time.sleep(0.5)
    continuous.stop()
    down = time.time()
    time.sleep(3)
    continuous.start()
    wait_until(lambda: "the collector restarted" in cli("profile", annotated.id, "--since", stamp(down),
                                                        "--format", "folded", status=None).stderr,
               "the first slice after the restart")
    back = next_second()
    time.sleep(0.5)

    for target in (plain.id, annotated.id, "image:shop"):
        table = cli("profile", target, "--since", second, "--base", f"{first}..{second}").stdout
        before, after = map(float, re.findall(r"each second: .* from ([\d.]+)ms to ([\d.]+)ms", table)[0])
        assert after > 0.55 * before and "are missing" in table and "both sides" not in table
        assert "warning" not in read_profile(cli, target, "--since", back).messages
    assert "both sides" in cli("profile", plain.id, "--since", first, "--base", f"{first}..{second}").stdout
    assert "no collector was profiling" in cli("profile", plain.id, "--since", stamp(down + 1), "--until",
                                               stamp(down + 2), status=1).stderr


def test_annotated_runs_keep_their_rate_once_continuous_profiles_are_off(continuous, crun, cli):
    read_profile(cli, crun.run("burn", 50).id)
    continuous.stop()
    continuous.config.write_text("continuous-slice = 1s\n")
    continuous.start()
    crun.start("burn", 0, annotations={**PROFILED, "io.ociperf.image": "shop"}).wait_held()
    first, second, third = next_second(), next_second(), next_second()
    table = cli("profile", "image:shop", "--since", second, "--until", third,
                "--base", f"{first}..{second}").stdout
    assert re.search(r"each second: .* from [3-9]\d\d\.\dms to [3-9]\d\d\.\dms", table)
    assert "missing" not in table

    continuous.stop()
    continuous.start("--continuous-frequency", "199")
    read_profile(cli, crun.run("burn", 100, annotations={"io.ociperf.image": "shop"}).id)
    table = cli("profile", "image:shop", "--since", second, "--base", f"{first}..{second}").stdout
    assert re.search(r"each second: .* to [2-9]\d\d\.\dms", table)


def test_a_renamed_container_is_not_titled_with_its_image(continuous, podman, cli):
    id = podman.start("burn", 0, name="web", flags=[]).wait_held().id
    next_second()
    next_second()
    podman.command("rename", "web", "shop")
    wait_until(lambda: cli.stat(id)["name"] == "shop", "the new name")
    assert "Profile of 'shop'" in cli("profile", "shop", "--since", "1m").stdout


def test_a_process_that_moves_is_each_containers_in_turn(continuous, crun, cli, cgroup):
    first, second = (crun.start("hold").wait_held() for _ in range(2))
    process = first.cgroup.start("burn", 150, "hold", "shares", 150, "hold", "spin", 150).wait_held()
    for place in (second.cgroup, cgroup.child("host")):
        (place.directory / "cgroup.procs").write_text(str(process.popen.pid))
        process.release()
        process.wait_held() if place == second.cgroup else process.wait()
    profiles = [read_profile(cli, each.id, "--since", "1m") for each in (first, second)]
    programs = [{name for name in ("burn", "shares", "spin") if each.of(name).total} for each in profiles]
    assert programs == [{"burn"}, {"shares"}]


def test_a_name_means_all_of_its_runs_and_an_id_only_its_own(continuous, crun, cli):
    first = crun.run("burn", 100, annotations={"io.ociperf.name": "web"})
    crun.run("shares", 100, annotations={"io.ociperf.name": "web"})
    assert {"burning", "all_three"} <= read_profile(cli, "web", "--since", "1m").names
    assert "all_three" not in read_profile(cli, first.id, "--since", "1m").names


def test_a_run_that_only_the_history_has_covers_its_own_time(unstarted_collector, crun, cli):
    collector = unstarted_collector.start("--continuous-frequency", "199", "--linger", "100ms")
    container = crun.run("burn", 100)
    wait_until(lambda: not cli.ls(all=True), "it to leave the registry")
    time.sleep(0.3)
    ended = cli.stat(container.id)
    replies = collector.request("profile", container=ended["name"], **{"from": ended["started"] - 60})
    [covered] = [each for each in replies if each["type"] == "range"]
    assert [covered["from"], covered["until"]] == pytest.approx([ended["started"], ended["ended"]], abs=0.3)
    assert covered["missing"] == [] and any(each["type"] == "data" for each in replies)


def test_an_idle_container_has_an_empty_profile_and_holds_no_event(continuous, crun, cli):
    def sampling_events():
        return sum("perf_event" in each for each in continuous.descriptors())

    crun.start("hold", annotations={"io.ociperf.profile": "false"}).wait_held()
    before = sampling_events()
    crun.start("hold", annotations={"io.ociperf.profile": "false"}).wait_held()
    declining = sampling_events() - before
    container = crun.start("hold").wait_held()
    assert sampling_events() - before == 2 * declining
    table = cli("profile", container.id, "--since", next_second()).stdout
    assert f"Profile of '{container.id}'" in table and "0 samples" in table


def test_python_has_its_own_frames(continuous, crun, cli, folder):
    container = crun.run("/usr/bin/python3", STOCK / "shares.py", 700, edit=host_files(folder))
    assert share(read_profile(cli, container.id), r"main \(shares.py\).*spin \(shares.py\)") > 0.7


@pytest.mark.slow
def test_helpers_go_while_it_sleeps_and_names_return(continuous, crun, cli, folder):
    script = ("import time\ndef work():\n until = time.thread_time() + 0.1\n"
              " while time.thread_time() < until: pass\n"
              "work(); print('held', flush=True); input(); work(); print('held', flush=True); input()")
    container = crun.start("/usr/bin/python3", "-c", script, edit=host_files(folder)).wait_held()
    wait_until(lambda: helpers(continuous, "inspect"), "an inspector")
    wait_until(lambda: not helpers(continuous, "inspect") + helpers(continuous, "opener"), "them to go", 90)
    woken = next_second()
    container.release().wait_held()
    profile = read_profile(cli, container.id, "--since", woken)
    assert share(profile, r"Py_BytesMain.*work \(<string>\)") > 0.9


def test_an_annotated_profile_is_cut_by_time_without_continuous_ones(unstarted_collector, crun, cli):
    unstarted_collector.start("--continuous-slice", "1s")
    container = crun.start("spin", 100, "hold", "burn", 100, annotations=PROFILED).wait_held()
    between = next_second()
    container.wait()
    parts = [read_profile(cli, container.id, option, between) for option in ("--until", "--since")]
    assert parts[0].weight("burning") == 0 and parts[1].milliseconds("burning") == about(100)
    assert parts[0].total + parts[1].total == read_profile(cli, container.id).total
    assert "continuous-frequency" in cli("profile", crun.run("noop").id, "--since", "1m", status=1).stderr


def pull(collector, **members):
    replies = collector.request("profile", all=True, **members)
    [cursor] = [each["cursor"] for each in replies if each["type"] == "range"]
    return cursor, [gzip.decompress(base64.b64decode(each["base64"])) for each in replies
                    if each["type"] == "data"]


def test_a_cursor_gives_each_slice_once(continuous, crun):
    container = crun.start("burn", 0).wait_held()
    cursor, pulled = pull(continuous, **{"from": time.time() - 60})
    for last in (False, False, False, True):
        container.wait() if last else time.sleep(0.25)
        cursor, more = pull(continuous, cursor=cursor)
        pulled += more
    assert len(pulled) >= 4 and sorted(pulled) == sorted(pull(continuous, **{"from": time.time() - 60})[1])
    assert pull(continuous, cursor=cursor) == (cursor, [])


def test_a_user_sees_only_their_own(continuous, crun, cgroup):
    alice = User(ALICE, continuous, cgroup)
    crun.run("burn", 100, id="roots")
    _, process = alice.running("hers", "hold", "spin", 100, "hold")
    process.release().wait_held()
    assert {stack[0] for stack in read_profile(alice, "--all").stacks} == {"hers"}
    hidden, absent = (alice.fails("profile", name, "--since", "1m") for name in ("roots", "other"))
    assert hidden == absent.replace("other", "roots")


def test_a_dead_worker_loses_only_its_open_slices_and_says_so(continuous, crun, cli):
    container = crun.start("burn", 0).wait_held()
    wait_until(lambda: helpers(continuous, "worker"), "the worker")
    next_second()
    time.sleep(0.4)
    os.kill(helpers(continuous, "worker")[0], signal.SIGKILL)
    later = next_second()
    time.sleep(0.2)
    assert share(read_profile(cli, container.id, "--since", later), "burning") > 0.5
    messages = read_profile(cli, container.id, "--since", "1m").messages
    assert "the profile worker failed" in messages and " 0 lost" not in messages


def test_old_slices_are_merged_and_keep_their_weight(continuous, crun, cli):
    container = crun.start("burn", 0).wait_held()
    time.sleep(2)
    whole = read_profile(cli, container.wait().id)
    continuous.stop()
    with database(continuous) as file:
        start = file.execute("SELECT min(since) FROM slices").fetchone()[0]
        age = 2 * 86400 * 10**9 + start % (600 * 10**9)
        assert file.execute("UPDATE slices SET since = since - ?1, until = until - ?1", [age]).rowcount >= 2

    def levels():
        with database(continuous) as file:
            return file.execute("SELECT level FROM slices").fetchall()

    continuous.start()
    wait_until(lambda: levels() == [(2,)], "the slices to be merged")
    assert read_profile(cli, container.id, "--since", "3d").stacks == whole.stacks


def test_a_damaged_page_that_only_a_read_meets_replaces_the_file_too(continuous, crun, cli):
    crun.run("burn", 100)
    read_profile(cli, "--all")
    continuous.stop()
    with database(continuous) as file:
        file.execute("UPDATE parts SET stacks = ?", [b"old slice " * 4096])
    path = continuous.state_dir / "slices.db"
    data = path.read_bytes()
    with path.open("r+b") as file:  # the link from one of its pages to the next
        file.seek(next(at for at in range(0, len(data), 4096) if data[at:at + 4096].count(b"old slice ") > 405
                       and any(data[at:at + 4])))
        file.write(b"\x7f" * 4)

    continuous.start()
    assert "cannot read" in cli("profile", "--all", status=1).stderr
    assert "burning" in read_profile(cli, crun.run("burn", 100).id).names
    assert "are missing" in read_profile(cli, "--all").messages and path.with_suffix(".db.unusable").exists()


def test_a_damaged_slice_costs_only_itself_and_a_damaged_file_is_replaced(continuous, crun, cli):
    first, second = (crun.run(program, 100) for program in ("burn", "shares"))
    read_profile(cli, "--all")
    with database(continuous) as file:
        file.execute("UPDATE parts SET crc32 = 0 WHERE header LIKE ?", [f'%"{first.id}"%'])
    profile = read_profile(cli, "--all")
    assert {stack[0] for stack in profile.stacks} == {second.id} and "they are damaged" in profile.messages

    continuous.stop()
    (continuous.state_dir / "slices.db").write_bytes(b"x" * 8192)
    continuous.start()
    assert "burning" in read_profile(cli, crun.run("burn", 100).id).names
    assert (continuous.state_dir / "slices.db.unusable").exists()
