"""`ociperf serve` and other HTTP servers, each on a port of 127.0.0.1 that the kernel chooses."""

import contextlib
import http.client
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping, Sequence
from urllib.parse import urlencode

from .cli import Cli
from .process import Process
from .tools import TIMEOUT, Argument
from .waiting import wait_until

TOKEN = "a-token-for-these-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()


class Server:
    def __init__(self, process: Process) -> None:
        def listening() -> re.Match[str] | None:
            assert process.popen.poll() is None, process.stderr
            return re.search(r"[Ll]istening on.*127\.0\.0\.1:([1-9]\d*)\D", process.stderr)

        self.process = process
        self.token_file: Path | None = None
        self.headers: Mapping[str, str] = {}  # for a request that is given none
        self.port = int(wait_until(listening, "the server's port")[1])
        self.address = f"127.0.0.1:{self.port}"

    def connect(self) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        connection.connect()
        return connection

    def get(self, path: str, headers: Mapping[str, str] | None = None, method: str = "GET",
            **parameters: object) -> Answer:
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, f"{path}?{urlencode(parameters)}",
                               headers=self.headers if headers is None else headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())


@contextlib.contextmanager
def running(command: Sequence[Argument]) -> Iterator[Server]:
    process = Process(command)
    try:
        yield Server(process)
    finally:
        process.kill()


@contextlib.contextmanager
def serving(cli: Cli, *flags: Argument) -> Iterator[Server]:
    """Fails unless SIGTERM ends it with the status 0. Requests have its own token, if it made one."""
    home = cli.socket.parent / f"home-{getattr(cli, 'uid', 0)}"
    home.mkdir(exist_ok=True)
    os.chown(home, getattr(cli, "uid", -1), -1)
    command = cli.command_line("--socket", cli.socket, "serve", "--listen", "127.0.0.1:0", *flags)
    at_home = ["env", "-u", "XDG_STATE_HOME", "-u", "STATE_DIRECTORY", f"HOME={home}"]
    with running([*at_home, *command]) as server:
        if said := re.search(r"the token is in (\S+):", server.process.stderr):
            server.token_file = Path(said[1])
            server.headers = {"Authorization": f"Bearer {server.token_file.read_text().strip()}"}
        yield server
        server.process.popen.terminate()
        server.process.wait()
