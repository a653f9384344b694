"""Finding a container's cgroup however it is mounted, and telling whether it is the container's own."""

import shlex
import sys

import pytest

from harness.cgroups import MOUNT
from harness.mock_collector import error
from harness.paths import CLI, HOOK
from harness.process import Process
from harness.tools import run
from harness.waiting import wait_until

COVER = f"mount -t tmpfs none {MOUNT}"


def own_id(cgroup):
    return (cgroup.directory / "own").stat().st_ino


@pytest.mark.parametrize("layout", [
    f"mount --bind {MOUNT} {{a}}; {COVER}; mkdir {MOUNT}/unified; mount --move {{a}} {MOUNT}/unified",
    f"mount --bind {MOUNT} {{a}}; {COVER}",
    f"mount --bind {{parent}} {MOUNT}",
    f"mount --bind {{parent}} {{a}}; {COVER}",
    # The hidden mounts lead to a plain folder, and to another cgroup, of the right name.
    f"mount --bind {MOUNT} {{a}}; {COVER}; mkdir -p {{parent}}/own",
    f"mount --bind {{parent}} {{a}}; mount --bind {{parent}} {{b}}; "
    f"mount --bind {{parent}}/decoy {{a}}; {COVER}",
    f"mount --bind {MOUNT} {{a}}; mount --bind {{parent}}/decoy {{parent}}",
], ids=["hybrid", "escaped-name", "subtree-in-usual-place", "subtree", "hidden",
        "hidden-by-cgroup", "overlaid"])
def test_mount_layouts(hook, mock, state, cgroup, folder, layout):
    cgroup.child("decoy").child("own")
    points = {"a": folder / "a - cgroup\t\\040", "b": folder / "b"}
    for point in points.values():
        point.mkdir()
    before = layout.format(parent=cgroup.directory, **{key: shlex.quote(str(points[key])) for key in points})
    hook.run("prestart", state=state, before=before)
    received = mock.only_registration()
    assert (received.cgroup_id, received.message["cgroup_path"]) == (own_id(cgroup), f"{cgroup.path}/own")


def test_no_mount_is_a_problem(hook, mock, state):
    hide_all = ("findmnt -rn -t cgroup2 -o TARGET | "
                "while read -r point; do [ ! -d $point ] || mount -t tmpfs none $point; done")
    hook.run("prestart", state=state, before=hide_all)
    received = mock.only_registration()
    assert received.cgroup_id is None and "no mount of cgroup2" in received.message["problem"]


def test_in_a_cgroup_namespace_paths_start_at_its_root(hook, mock, state, cgroup):
    top = cgroup.directory
    cgroup.child("hook")
    hook.run("prestart", state=state, before=(
        f'echo $$ >{top}/cgroup.procs; exec unshare --cgroup sh -ec \''
        f'echo $$ >{top}/hook/cgroup.procs; mount --bind {top} {MOUNT}; exec "$@"\' sh "$@"'))
    received = mock.only_registration()
    assert (received.cgroup_id, received.message["cgroup_path"]) == (own_id(cgroup), "/own")


def test_sharing_with_the_hook_is_a_problem(hook, mock, state, cgroup):
    result = hook.run("prestart", state=state, before=f"echo $$ >{cgroup.directory}/own/cgroup.procs")
    received = mock.only_registration()
    assert "no cgroup of its own" in result.stderr and "(ociperf-hook)" in received.message["problem"]
    assert received.cgroup_id == own_id(cgroup)


def test_a_hook_that_the_container_itself_started_is_no_problem(mock, cgroup, socket_path):
    state = '{"id": "a", "pid": \'$$\'}'
    cgroup.start("sh", "-c", f"(echo '{state}' | {HOOK} prestart --socket {socket_path}); :").wait()
    received = mock.only_registration()
    assert received.cgroup_id == cgroup.id and "problem" not in received.message


@pytest.mark.parametrize("below", [False, True], ids=["beside", "below"])
def test_sharing_with_an_older_process_is_a_problem(hook, mock, cgroup, below):
    older = (cgroup.child("a").child("b") if below else cgroup).start("hold").wait_held()
    first = cgroup.start("hold").wait_held()
    hook.run("prestart", state={"id": "a", "pid": first.popen.pid})
    assert f"process {older.popen.pid} (hold)" in mock.only_registration().message["problem"]


# As at runc's restore: criu is in the cgroup, and the first process is its fork, which has its name.
RESTORE = """
import os, sys
cgroup, name, kinship = sys.argv[1:]
def enter():
    open(f"{cgroup}/cgroup.procs", "w").write("0")
def stay():
    os.read(0, 1)
    os._exit(0)
open("/proc/self/comm", "w").write(name)
if kinship == "child":
    enter()
elif os.fork() == 0:
    enter()
    stay()
if os.fork() == 0:
    enter()
    print(os.getpid(), flush=True)
stay()
"""


@pytest.mark.parametrize("kinship", ["sibling", "child"])
@pytest.mark.parametrize("name", ["criu", "other"])
def test_only_criu_may_be_older_than_what_it_restores(hook, collector, cli, cgroup, name, kinship):
    own = cgroup.child("own")
    tree = Process([sys.executable, "-c", RESTORE, own.directory, name, kinship])
    try:
        wait_until(lambda: tree.stdout and len((own.directory / "cgroup.procs").read_text().split()) == 2)
        hook.run("prestart", state={"id": "web", "status": "stopped", "pid": int(tree.stdout)})
        listed = cli.stat("web")
        assert (listed["state"], listed["quality"]) == (("running", ["late-start"]) if name == "criu"
                                                        else ("refused", []))
    finally:
        tree.kill()


def test_a_second_container_in_a_cgroup_has_a_problem_and_the_first_none(hook, mock, crun):
    first = crun.start("hold").wait_held()
    cgroup = first.cgroup
    crun.start("hold", edit=lambda config: config["linux"].update(cgroupsPath=cgroup.path)).wait_held()
    hook.run("adopt", "--runtime-root", crun.root, status=1)
    assert [(received.cgroup_id, "problem" in received.message) for received in mock.registrations()] == [
        (cgroup.id, False), (cgroup.id, True)] * 2


def test_runtime_that_makes_no_cgroup(mock, crun, cgroup):
    bundle = crun.bundle(["echo", "ran"], "shared")
    result = run(*cgroup.enter(crun.program, "--root", crun.root, "--cgroup-manager", "disabled",
                               "run", "--bundle", bundle, "shared"))
    received = mock.only_registration()
    assert result.stdout == "ran\n"
    assert received.cgroup_id == cgroup.id and "no cgroup of its own" in received.message["problem"]


def add(socket_path, typed, **options):
    return run(CLI, "add", "--socket", socket_path, "--name", "x", "--cgroup", typed, status=1, **options)


@pytest.mark.parametrize("typed", [f"{MOUNT}{{}}/a", "{}/a", "/{}//./a/", "a",
                                   "{folder}/link", "{folder}/bound"])
def test_ways_to_type_a_cgroup(mock, socket_path, cgroup, folder, typed):
    wanted = cgroup.child("a")
    (folder / "link").symlink_to(wanted.directory)
    (folder / "bound").mkdir()
    run("mount", "--bind", wanted.directory, folder / "bound")
    mock.answer = lambda request: error("seen")
    add(socket_path, typed.format(cgroup.path, folder=folder), cwd=cgroup.directory)
    [received] = mock.received
    assert (received.cgroup_id, received.message["cgroup_path"]) == (wanted.id, wanted.path)


@pytest.mark.parametrize("typed, words", [
    ("{}/absent", "there is no cgroup"),
    (f"{MOUNT}{{}}/absent", "No such file"),
    (f"{MOUNT}{{}}/cgroup.procs", "Not a directory"),
    ("{}/../../../../tmp", 'has ".." in it'),
])
def test_what_is_typed_is_no_cgroup(mock, socket_path, cgroup, typed, words):
    assert words in add(socket_path, typed.format(cgroup.path)).stderr
    assert mock.received == []
