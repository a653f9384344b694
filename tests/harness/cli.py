"""The command line, pointed at one socket. All of its --json output is checked against schema/."""

import json
import os
from pathlib import Path
from typing import Any, Callable

from . import schemas
from .paths import CLI
from .tools import Argument, Result, run
from .waiting import wait_until

Run = dict[str, Any]

# The schema of each subcommand's --json output.
SCHEMAS = {"ls": "runs", "stat": "run", "add": "run", "remove": "run", "samples": "sample",
           "events": "events", "top": "top", "doctor": "doctor", "runs": "runs", "diff": "diff",
           "why": "why"}


class Cli:
    def __init__(self, socket: Path, program: Path = CLI) -> None:
        self.socket = socket
        self.program = program

    def command_line(self, *arguments: Argument) -> list[Argument]:
        return [self.program, *arguments]

    def __call__(self, *arguments: Argument, status: int | None = 0) -> Result:
        environment = {**os.environ, "OCIPERF_SOCKET": str(self.socket)}
        result = run(*self.command_line(*arguments), status=status, env=environment)
        if "--json" in arguments and result.returncode == 0:
            # Encoding fails on any byte that was not UTF-8.
            output = result.stdout.encode()
            for document in output.splitlines() if arguments[0] in ("samples", "top") else [output]:
                schemas.validate(json.loads(document), SCHEMAS[str(arguments[0])])
        return result

    def json(self, *arguments: Argument) -> Any:
        return json.loads(self(*arguments, "--json").stdout)

    def stat(self, container: str) -> Run:
        return dict(self.json("stat", container))

    def median_run(self, start: Callable[[], str]) -> Run:
        """Of three, by CPU time: time that a hypervisor steals at the exec moves the end of the set-up."""
        return sorted((self.stat(start()) for _ in range(3)), key=lambda run: run["cpu_seconds"])[1]

    def ls(self, all: bool = False) -> list[Run]:
        return list(self.json("ls", *(["--all"] if all else [])))

    def wait_run(self, name: str, state: str = "running") -> Run:
        """Waits until a run with this id or name is listed in this state."""
        def listed() -> Run | None:
            runs = [run for run in self.ls(all=True) if name in (run["id"], run["name"])]
            return next((run for run in reversed(runs) if run["state"] == state), None)

        return wait_until(listed, f"{name} to be {state}")

    def count(self, container: str, event: str = "page-faults") -> int:
        return int(self.stat(container)["events"][event]["value"])
