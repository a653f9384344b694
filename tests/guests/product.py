"""ociperf and the runtimes in a guest."""

import contextlib
import itertools
import json
import shlex
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from harness import schemas
from harness.bundle import STAGES, bundle_config, hook_entry
from harness.cli import Run
from harness.textfile import Textfile
from harness.tools import Argument
from harness.waiting import wait_until

from .guest import TIMEOUT_SECONDS, Guest
from .image import CONTAINER_ROOT

RUNTIMES = ("runc", "crun")

# The guest is the tests' alone, so the socket and the runtimes' state are where they are by default.
SOCKET = Path("/run/ociperf/ociperf.sock")
HOOK = Path("/bin/ociperf-hook")
FOLDER = "/run/test"
SHARED = f"{FOLDER}/shared"  # every container's /shared

_numbers = itertools.count(1)


class Product:
    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self.collector_pid: int | None = None
        guest.run(f"mkdir -p {SHARED}")

    def start_collector(self, *flags: str, descriptor_limit: int | None = None,
                        interval: str = "100ms") -> None:
        """Returns when the socket answers."""
        self.collector_pid = int(self.guest.run(f"""
            {f"ulimit -n {descriptor_limit}" if descriptor_limit else ""}
            ociperfd --state-dir {FOLDER}/state --textfile {FOLDER}/ociperf.prom --interval {interval} \\
                {"" if "--engine" in flags else "--engine cgroup"} {shlex.join(flags)} >{FOLDER}/log 2>&1 &
            until ociperf ls >/dev/null 2>&1; do
                kill -0 $! || {{ cat {FOLDER}/log; exit 1; }}
                usleep 10000
            done
            echo $!""").stdout)

    def stop_collector(self) -> None:
        """Fails if the collector had died."""
        if pid := self.collector_pid:
            self.collector_pid = None
            print(f"ociperfd's log:\n{self.guest.run(f'cat {FOLDER}/log').stdout}")
            self.guest.run(f"kill {pid}; while kill -0 {pid}; do usleep 10000; done")

    def run_container(self, runtime: str, *command: Argument, annotations: Mapping[str, str] | None = None,
                      stages: Sequence[str] = STAGES, detach: bool = False, parent: str = "",
                      resources: Mapping[str, object] | None = None, root: str = CONTAINER_ROOT) -> str:
        """Runs a container with the hooks of `stages`, and returns its id."""
        id = f"{runtime}-{next(_numbers):04}"
        config = bundle_config(Path(root), command, f"{parent}/{id}", annotations)
        if resources:
            config["linux"]["resources"] = resources
        config["hooks"] = {stage: [hook_entry(stage, SOCKET, hook=HOOK)] for stage in stages}
        config["mounts"].append({"destination": "/shared", "source": SHARED, "options": ["bind"]})
        self.guest.write(f"{FOLDER}/{id}/config.json", json.dumps(config).encode())
        self.guest.run(f"{runtime} run --bundle {FOLDER}/{id} {'--detach' * detach} {id}")
        return id

    def start_held(self, runtime: str, *command: Argument, stages: Sequence[str] = STAGES) -> str:
        """Starts a container that runs its command only after `release`. One at a time."""
        self.guest.run(f"cd {SHARED}; rm -f held gate; mkfifo held gate")
        hold = 'echo >/shared/held; read -r _ </shared/gate; exec "$@"'
        id = self.run_container(runtime, "sh", "-c", hold, "sh", *command, stages=stages, detach=True)
        self.guest.run(f"cat {SHARED}/held")
        return id

    def release(self) -> None:
        self.guest.run(f"echo >{SHARED}/gate")

    @contextlib.contextmanager
    def busy_neighbour(self) -> Iterator[None]:
        """A counted container that faults and computes all the while."""
        id = self.run_container("crun", "sh", "-c", "while faults 100 instructions 5000000; do :; done",
                                detach=True)
        try:
            yield
            assert self.stat(id)["state"] == "running"
        finally:
            self.guest.run(f"crun delete --force {id}")

    def stat(self, id: str) -> Run:
        run: Run = json.loads(self.guest.run(f"ociperf stat {id} --json").stdout)
        schemas.validate(run, "run")
        return run

    def wait_listed(self, id: str, state: str) -> Run:
        """Waits until `ls --all` shows the container in this state."""
        def listed() -> Run | None:
            runs = json.loads(self.guest.run("ociperf ls --all --json").stdout)
            return next((run for run in runs if (run["id"], run["state"]) == (id, state)), None)

        return wait_until(listed, f"{id} to be {state}", TIMEOUT_SECONDS)

    def wait_textfile(self, metric: str, /, **labels: str) -> Textfile:
        """The first textfile that has this series."""
        def current() -> Textfile | None:
            text = self.guest.run(f"cat {FOLDER}/ociperf.prom", check=False).stdout
            textfile = Textfile(text.encode() or b"\n")
            return textfile if textfile.select(metric, **labels) else None

        return wait_until(current, f"{metric} {labels} in the textfile", TIMEOUT_SECONDS)

    def close(self) -> None:
        """Leaves the guest as the next test expects it."""
        for runtime in RUNTIMES:
            self.guest.run(f"for id in $(ls /run/{runtime}); do {runtime} delete --force $id; done")
        self.stop_collector()
        self.guest.run(f"rm -rf {FOLDER}")
