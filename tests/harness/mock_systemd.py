"""systemd's notify socket and descriptor store. Run as a program, it starts a command as systemd would."""

import contextlib
import fcntl
import os
import select
import socket
import sys
import threading
from pathlib import Path
from typing import Iterator

FIRST_DESCRIPTOR = 3


class MockSystemd:
    """Make `wrapper` the collector's. `capacity` is FileDescriptorStoreMax, which it does not tell."""

    def __init__(self, folder: Path) -> None:
        self.wrapper = [sys.executable, "-S", "-I", __file__, str(folder)]
        self.capacity = 8192
        self._store: list[tuple[str, int]] = []
        self._lock = threading.Lock()
        self._stopping = False
        self._notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notify.bind(str(folder / "notify"))
        self._starts = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._starts.bind(str(folder / "starts"))
        self._starts.listen()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def names(self) -> list[str]:
        """One for each stored descriptor but the shared engine's own."""
        with self._lock:
            return [name for name, _ in self._store if not name.startswith("bpf")]

    def engine_descriptors(self) -> int:
        with self._lock:
            return sum(name.startswith("bpf") for name, _ in self._store)

    def take(self, name: str) -> int:
        """Removes the one descriptor of that name, and gives it."""
        with self._lock:
            [descriptor] = [each for known, each in self._store if known == name]
            self._store.remove((name, descriptor))
            return descriptor

    def add(self, name: str, descriptor: int) -> None:
        with self._lock:
            self._store.append((name, descriptor))

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        """Reads no message meanwhile."""
        with self._lock:
            yield

    def close(self) -> None:
        self._stopping = True
        self._thread.join()
        for _, descriptor in self._store:
            os.close(descriptor)
        self._notify.close()
        self._starts.close()

    def _serve(self) -> None:
        while not self._stopping:
            ready, _, _ = select.select([self._notify, self._starts], [], [], 0.05)
            with self._lock:
                if self._notify in ready:
                    self._receive()
                elif ready:
                    self._hand_over()

    def _receive(self) -> None:
        text, descriptors, _, _ = socket.recv_fds(self._notify, 4096, 253)
        fields = dict(line.split("=", 1) for line in text.decode().splitlines())
        if "FDSTOREREMOVE" in fields:
            descriptors += [descriptor for name, descriptor in self._store if name == fields["FDNAME"]]
            self._store = [item for item in self._store if item[0] != fields["FDNAME"]]
        elif "FDSTORE" in fields and fields.get("FDPOLL") == "0":
            while descriptors and len(self._store) < self.capacity:
                self._store.insert(0, (fields["FDNAME"], descriptors.pop(0)))
        for descriptor in descriptors:
            os.close(descriptor)

    def _hand_over(self) -> None:
        with self._starts.accept()[0] as connection:
            for name, descriptor in self._store:
                socket.send_fds(connection, [name.encode()], [descriptor])


def _execute(folder: str, command: list[str]) -> None:
    names, received = [], []
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.connect(f"{folder}/starts")
        while (message := socket.recv_fds(connection, 256, 1))[0]:
            names.append(message[0].decode())
            received += message[1]
    lifted = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR + len(names)) for each in received]
    for descriptor in received:
        os.close(descriptor)
    for number, descriptor in enumerate(lifted, FIRST_DESCRIPTOR):
        os.dup2(descriptor, number)
    if names:
        os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(names)),
                          LISTEN_FDNAMES=":".join(names))
    os.execve(command[0], command, {**os.environ, "NOTIFY_SOCKET": f"{folder}/notify"})


if __name__ == "__main__":
    _execute(sys.argv[1], sys.argv[2:])
