"""The real runsc."""

import pytest

from harness import bundle
from harness.runtimes import Runtime
from harness.tools import require

pytestmark = pytest.mark.slow


@pytest.fixture
def runsc(folder, rootfs, cgroup, socket_path):
    """runsc joins a cgroup only where there are all controllers. So it starts in the sandbox's cgroup, and a
    first hook takes it out, which leaves the sandbox and its gofer there."""
    runtime = Runtime("runsc", folder / "runsc-root", folder, rootfs, cgroup, {})
    own, outside = (cgroup.child(name).directory / "cgroup.procs" for name in ("sandbox", "outside"))
    leave = {"path": "/bin/sh", "args": ["sh", "-c", f"echo $PPID >{outside}"]}
    hooks = bundle.hooks(socket_path)
    runtime.set_hooks({**hooks, "prestart": [leave, *hooks["prestart"]]})

    starter = folder / "start-runsc"
    starter.write_text(f'#!/bin/sh\necho $$ >{own}\n'
                       f'exec {require("runsc")} --ignore-cgroups --network=none "$@"\n')
    starter.chmod(0o755)
    runtime.program = str(starter)
    yield runtime
    for id in runtime.command("list", "--quiet").stdout.split():
        runtime.command("delete", "--force", id, status=None)


def test_a_sandbox_in_its_callers_cgroup_is_refused(collector, runsc, cli):
    runsc.run("true", id="job", hooks=bundle.hooks(cli.socket))
    assert "no cgroup of its own" in cli.stat("job")["error"]


def test_a_container_has_its_sandboxs_numbers_with_a_mark(collector, runsc, cli):
    runsc.run("spin", 300, id="job")
    job = cli.wait_run("job", "ended")
    assert job["quality"] == ["sandboxed"] and job["cpu_seconds"] > 0.2
    assert "gVisor's whole sandbox" in cli("why", "job").stdout
    assert collector.textfile().one("ociperf_container_info").labels["quality"] == "sandboxed"


@pytest.mark.parametrize("pause_has_hook", [True, False], ids=["wrapper", "nri"])
def test_a_pod_is_one_run_that_is_named_after_none_of_its_containers(collector, runsc, cli, cgroup,
                                                                     pause_has_hook):
    def annotations(kind, **more):
        own = {"container-type": kind, "sandbox-id": "pause", "sandbox-name": "web-0",
               "sandbox-namespace": "prod", **more}
        return {f"io.kubernetes.cri.{key}": value for key, value in own.items()}

    hooks = None if pause_has_hook else {"prestart": runsc.hooks["prestart"][:1]}
    runsc.start("hold", id="pause", hooks=hooks, annotations=annotations("sandbox")).wait_held()
    for name in "init", "app":
        cgroup.child(name)  # runsc wants one for each, and leaves it empty
        runsc.run("spin", 200, id=name, annotations=annotations("container", **{"container-name": name}))
    [pod] = cli.ls(all=True)
    assert (pod["name"], pod["state"], pod["quality"]) == ("web-0-sandbox", "running", ["sandboxed"])
    assert pod["pod"]["container"] == "POD" and pod["cpu_seconds"] > 0.3
