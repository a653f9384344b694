"""ociperf-nri against a mock of the runtime. tests/guests/test_kubernetes.py has the real one."""

import os
import shutil
import struct

import pytest

from harness import bundle
from harness.mock_nri import (PLUGIN, POST_CREATE_CONTAINER, REMOVE_CONTAINER, REQUEST, RESPONSE, RUNTIME,
                              MockRuntime, Plugin, annotated, encode, field, frame, ttrpc)
from harness.paths import BIN, HOOK
from harness.tools import require, run
from harness.waiting import wait_until


@pytest.fixture
def start(folder, socket_path):
    plugins = []

    def start(*flags, **options):
        flags = flags or ("--copy-hook-to", folder / "opt")
        plugins.append(Plugin("--nri-socket", folder / "nri.sock", "--socket", socket_path, *flags,
                              **options))
        return plugins[-1]

    yield start
    for plugin in plugins:
        plugin.stop()


@pytest.fixture
def mock(folder):
    mock = MockRuntime(folder / "nri.sock")
    yield mock
    mock.close()


@pytest.fixture
def plugin(start, mock):
    plugin = start()
    mock.register()
    return plugin


def test_a_container_gets_both_hooks_and_its_pods_annotations(plugin, mock, folder, socket_path):
    ours = {"io.ociperf.label.team": "a\0b", "IO.OCIPERF.profile": "cpu",
            "io.ociperf.label.long": "é" * 100_000}
    others = {"example.com/secret": "x", "io.ociperf.name": "the pod's", "io.ociperf.image": b"\xff"}
    added = mock.create(pod=ours | others, own={"io.ociperf.name": "another plugin's"})

    assert added["annotations"] == ours
    copy = folder / "opt/ociperf-hook"
    assert added["hooks"] == {stage: [bundle.hook_entry(stage, socket_path, None, copy)]
                              for stage in bundle.STAGES}


def test_with_hooks_d_too_a_container_is_counted_once_after_the_plugin_has_gone(start, mock, folder,
                                                                                collector, runc, cli):
    plugin = start("--copy-hook-to", folder / "opt", "--timeout", "60s")
    mock.register()
    added = mock.create(pod={"io.ociperf.label.team": "search"})
    plugin.stop()

    runc.run("faults", 20_000, id="alone", **added)
    both = {stage: runc.hooks[stage] + added["hooks"][stage] for stage in bundle.STAGES}
    runc.run("faults", 20_000, id="both", hooks=both, annotations=added["annotations"])

    runs = cli.ls(all=True)
    assert sorted(run["id"] for run in runs) == ["alone", "both"]
    for each in runs:
        assert (each["quality"], each["labels"]) == ([], {"team": "search"})
        assert each["events"]["page-faults"]["value"] == pytest.approx(20_000, rel=0.01)


def test_adopted_containers_have_their_pods_annotations(start, mock, unstarted_collector, runc, cli):
    for name in "hidden", "labelled", "plain":
        runc.start("hold", id=name, hooks={}, annotations={"io.kubernetes.cri.sandbox-id": name}).wait_held()
    plugin = start()
    mock.accept()
    mock.configure()
    first = [(1, annotated("hidden", {"io.ociperf.enable": "false"})), (3, True)]
    assert field(mock.call("Synchronize", first), 2) == 1
    assert plugin.probe() == 503
    last = [(1, annotated("labelled", {"io.ociperf.label.team": "search"})), (1, annotated("plain"))]
    assert mock.call("Synchronize", last) == b""
    assert plugin.probe() == 200

    unstarted_collector.start()
    cli.wait_run("plain")
    assert {run["id"]: run["labels"] for run in cli.ls()} == {"labelled": {"team": "search"}, "plain": {}}


def test_it_is_ready_only_while_it_is_registered(start, folder):
    plugin = start()
    assert [plugin.probe(path) for path in ("/readyz", "/healthz", "/")] == [503, 200, 404]
    assert plugin.stderr.count("`disable = false`") == 1

    for _ in range(2):
        mock = MockRuntime(folder / "nri.sock")
        registration = mock.accept()
        assert (field(registration, 1), field(registration, 2)) == (b"nri.pkg.api.v1alpha1.Runtime",
                                                                    b"RegisterPlugin")
        assert field(registration, 3) == encode([(1, "ociperf"), (2, "99")])
        assert mock.configure() == 0b100_0001_1000
        assert plugin.probe() == 503
        mock.call("Synchronize", [])
        assert plugin.probe() == 200 and mock.create()["hooks"]
        mock.close()
        mock.connection.close()
        assert plugin.probe() == 503


@pytest.mark.parametrize("data, words", [
    (struct.pack(">II", PLUGIN, 1 << 31), "more than NRI allows"),
    (frame(PLUGIN, struct.pack(">IIBB", 1 << 31, 1, REQUEST, 0)), "more than ttrpc allows"),
    (frame(PLUGIN, ttrpc(1, REQUEST, b"\xff")), "a request is malformed"),
    (frame(RUNTIME, ttrpc(1, RESPONSE, encode([(1, [(1, 2), (2, "no\x1bway")])]))), "is refused: no"),
], ids=["frame", "message", "request", "refusal"])
def test_after_a_bad_frame_it_hangs_up_and_connects_again(plugin, mock, data, words):
    mock.connection.sendall(data)
    assert mock.connection.recv(1) == b""
    mock.register()
    assert mock.create()["hooks"]
    assert words in plugin.stderr and "\x1b" not in plugin.stderr


def test_what_it_does_not_understand_fails_no_container(plugin, mock):
    mock.connection.sendall(frame(7, b"for another connection"))
    for method, payload in ("CreateContainer", b"\xff"), ("CreateContainer", b""), ("Future", [(1, "x")]):
        assert mock.call(method, payload) == b""
    assert mock.create()["hooks"]


@pytest.mark.parametrize("dedicated", [False, True])
def test_hooks_that_the_runtime_rejects_are_left_out(plugin, mock, dedicated):
    def create(id, *events):
        hooks = mock.create(id)["hooks"]
        for event in events:
            if dedicated:
                method = "RemoveContainer" if event == REMOVE_CONTAINER else "PostCreateContainer"
                mock.call(method, [(2, annotated(id))])
            else:
                mock.call("StateChange", [(1, event), (3, annotated(id))])
        return bool(hooks)

    assert [create(id, REMOVE_CONTAINER) for id in "abc"] == [True, True, False]
    assert plugin.probe() == 503 and "validator" in plugin.stderr

    # Once one container has been created with them, failures have another cause.
    mock.connection.close()
    mock.register()
    assert create("good", POST_CREATE_CONTAINER, REMOVE_CONTAINER)
    assert all(create(id, REMOVE_CONTAINER) for id in "abc") and plugin.probe() == 200


def test_an_old_hook_is_replaced_while_it_executes_and_a_deleted_one_returns(start, mock, folder, cgroup):
    copy = folder / "opt/ociperf-hook"
    copy.parent.mkdir()
    shutil.copy(require("cat"), copy)
    old = cgroup.child("old").start(copy)
    wait_until(lambda: os.readlink(f"/proc/{old.popen.pid}/exe") == str(copy))
    start()
    mock.register()

    for _ in range(2):
        assert mock.create()["hooks"] and copy.read_bytes() == HOOK.read_bytes()
        shutil.rmtree(copy.parent)
    old.wait()


@pytest.mark.parametrize("case, words", [("missing", "does not find the hook"), ("unshared", "the same path"),
                                         ("noexec", "noexec"), ("read-only", "cannot copy the hook"),
                                         ("own pids", "pid namespace")])
def test_a_hook_that_the_runtime_could_not_execute_is_left_out(start, mock, folder, cgroup, case, words):
    (opt := folder / "opt").mkdir()
    if options := {"noexec": "noexec", "read-only": "ro"}.get(case):
        run("mount", "-t", "tmpfs", "-o", options, "none", opt)
    wrappers = {"unshared": ["unshare", "-m", "sh", "-ec", f'mount -t tmpfs none {opt}; exec "$@"', "sh"],
                "own pids": ["unshare", "--pid", "--kill-child", "--mount-proc"]}
    flags = ["--hook", opt / "hook"] if case == "missing" else []
    plugin = start(*flags, wrapper=wrappers.get(case, ()))
    mock.register()

    annotations = {"io.ociperf.enable": "0"}
    assert mock.create(pod=annotations) == {"hooks": {}, "annotations": annotations}
    assert plugin.probe() == 503 and words in plugin.stderr
    if case == "own pids":
        os.kill(int(run("ps", "-o", "pid=", "--ppid", plugin.popen.pid).stdout), 15)
        plugin.wait()


@pytest.mark.parametrize("arguments, words", [
    (["--nonesuch"], "unknown flag --nonesuch"), (["--hook"], "needs a value"),
    (["--hook="], "needs a value"), (["word"], "unexpected argument"),
    (["--hook=/a", "--copy-hook-to=/b"], "either"), (["--timeout=1h"], "--timeout"),
    (["--listen=x"], "not an IP address"), (["--hook=/\udcff"], "not UTF-8")])
def test_bad_arguments_are_refused(folder, arguments, words):
    result = run(BIN / "ociperf-nri", "--nri-socket", folder / "nri.sock", *arguments, status=2)
    assert words in result.stderr
