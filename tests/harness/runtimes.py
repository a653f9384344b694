"""Running containers under runc and crun."""

import itertools
import json
import tempfile
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from .bundle import Config, bundle_config, write_bundle
from .cgroups import Cgroup
from .process import Process
from .tools import Argument, Result, require, run
from .waiting import wait_until


class Container(Process):
    """The process is the runtime's; its standard streams are the container's."""

    def __init__(self, runtime: "Runtime", id: str, bundle: Path, verb: str) -> None:
        super().__init__([runtime.program, "--root", runtime.root, verb, "--bundle", bundle, id])
        self.runtime = runtime
        self.id = self.name = id
        self.bundle = bundle

    def wait_held(self) -> "Container":
        super().wait_held()
        if self.runtime.name == "crun":  # which may write its state only after the program has begun
            status = self.runtime.root / self.id / "status"
            wait_until(lambda: status.exists() or self.popen.poll() is not None, "crun's state")
        return self

    @property
    def state(self) -> Any:
        return json.loads(self.runtime.command("state", self.id).stdout)

    @property
    def pid(self) -> int:
        return int(self.state["pid"])

    @property
    def cgroup(self) -> Cgroup:
        return Cgroup.of(self.pid)


class Runtime:
    def __init__(self, name: str, root: Path, folder: Path, rootfs: Path, parent: Cgroup,
                 hooks: Config) -> None:
        self.name = name
        self.program = require(name)
        self.root = root
        self.folder = folder
        self.rootfs = rootfs
        self.parent = parent
        self.hooks = hooks
        self._numbers = itertools.count(1)
        self._containers: list[Container] = []
        root.mkdir(parents=True, exist_ok=True)

    def set_hooks(self, hooks: Config) -> None:
        """Replaces the hooks of the containers to come; {} is none."""
        self.hooks = hooks

    def command(self, *arguments: Argument, status: int | None = 0) -> Result:
        return run(self.program, "--root", self.root, *arguments, status=status)

    def bundle(self, command: Sequence[Argument], id: str, annotations: Mapping[str, str] | None = None,
               hooks: Config | None = None, edit: Callable[[Config], object] | None = None) -> Path:
        """`hooks` replaces the usual two, and {} is none. `edit` may change the config in place."""
        config = bundle_config(self.rootfs, command, f"{self.parent.path}/{id}", annotations)
        config["hooks"] = dict(self.hooks if hooks is None else hooks)
        if edit:
            edit(config)
        return write_bundle(Path(tempfile.mkdtemp(prefix="bundle-", dir=self.folder)), config)

    def launch(self, bundle: Path, id: str, verb: str = "run") -> Container:
        container = Container(self, id, bundle, verb)
        self._containers.append(container)
        return container

    def start(self, *command: Argument, id: str | None = None, verb: str = "run",
              **options: Any) -> Container:
        """Starts a container and returns at once. The options are those of `bundle`."""
        id = id or f"{self.name}-{next(self._numbers):04}"
        return self.launch(self.bundle(command, id, **options), id, verb)

    def run(self, *command: Argument, **options: Any) -> Container:
        """Runs a container to its end, poststop included."""
        return self.start(*command, **options).wait()

    def create(self, *command: Argument, **options: Any) -> Container:
        """Runs prestart only. `command("start", ID)` and `command("delete", ID)` are left to the test."""
        container = self.start(*command, verb="create", **options)
        assert container.popen.wait() == 0, container.stderr
        return container

    def close(self) -> None:
        for state in list(self.root.iterdir()):
            self.command("delete", "--force", state.name, status=None)
        for container in self._containers:
            container.kill()
