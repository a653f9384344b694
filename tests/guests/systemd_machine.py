"""QEMU for the amd64 guest. It boots once for the cache, and test runs resume a copy of that moment."""

import contextlib
import json
import os
import platform
import shlex
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.tools import require, run, unavailable
from harness.waiting import wait_until

from .cache import cached
from .guest import TIMEOUT_SECONDS, Guest, GuestError
from .systemd_disk import USERS, disk_key, installed_debian, make_disk

QEMU = "qemu-system-x86_64"
# What the first use of podman sets up and reads is then in the saved memory.
WARM_UP = f"""
    systemctl start {' '.join(f'user@{uid}.service' for uid in USERS.values())}
    podman info
    for user in {' '.join(USERS)}; do runuser --login $user --command 'podman info'; done
    runc --version
    sync"""


def accelerator() -> str:
    # A virtual machine may have a /dev/kvm that opens, but no hardware support behind it.
    has_support = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    if has_support and os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "kvm"
    # Perf events make the kernel patch its code. With a thread for each CPU, QEMU may keep a translation of
    # the breakpoint that this takes, and the guest hangs on it.
    return "tcg,thread=single"


def machine_options(debian: Path) -> list[str]:
    return [
        "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-serial", "stdio",
        "-accel", accelerator(), "-smp", "2", "-m", "1G",
        "-kernel", str(max(debian.glob("boot/vmlinuz-*"))), "-initrd", str(max(debian.glob("boot/initrd*"))),
        "-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 cryptomgr.notests mitigations=off",
        "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent,nr=1",
    ]


class Monitor:
    def __init__(self, channel: socket.socket) -> None:
        channel.settimeout(TIMEOUT_SECONDS)
        self._channel = channel
        self._replies = channel.makefile("rb")
        self.ask("qmp_capabilities")

    def ask(self, command: str, **arguments: object) -> Any:
        self._channel.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
        for reply in map(json.loads, self._replies):
            if "error" in reply:
                raise GuestError(f"QEMU refuses {command}: {reply['error']['desc']}")
            if "return" in reply:
                return reply["return"]
        raise GuestError("QEMU has ended")

    def wait_migrated(self) -> None:
        def completed() -> bool:
            migration = self.ask("query-migrate")
            if migration.get("status") == "failed":
                raise GuestError(f"the guest's memory cannot be moved: {migration}")
            return bool(migration.get("status") == "completed")

        wait_until(completed, "the guest's memory to be moved", TIMEOUT_SECONDS)


@contextlib.contextmanager
def started(debian: Path, folder: Path, *options: str,
            wrapper: Sequence[str] = ()) -> Iterator[tuple[socket.socket, Path, Monitor]]:
    """Gives the agent's channel, the console and the monitor. The disk is the one in `folder`."""
    agent, their_agent = socket.socketpair()
    monitor, their_monitor = socket.socketpair()
    command = [
        *wrapper, require(QEMU), *machine_options(debian), *options,
        "-drive", f"file={str(folder / 'disk').replace(',', ',,')},format=raw,if=virtio,cache=unsafe",
        "-chardev", f"socket,id=agent,fd={their_agent.fileno()}",
        "-chardev", f"socket,id=monitor,fd={their_monitor.fileno()}", "-mon", "monitor,mode=control",
    ]
    with agent, their_agent, monitor, their_monitor, \
            tempfile.NamedTemporaryFile(prefix="ociperf-console-") as console:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                              pass_fds=[their_agent.fileno(), their_monitor.fileno()]) as qemu:
            try:
                their_agent.close()
                their_monitor.close()
                yield agent, Path(console.name), Monitor(monitor)
            except (GuestError, OSError) as error:
                raise GuestError(f"{error}\n{Path(console.name).read_text(errors='replace')}") from error
            finally:
                qemu.kill()


def booted_machine(debian: Path) -> Path:
    """A folder with the `disk` and the `memory` of a guest that has booted."""
    def boot_and_save(folder: Path) -> None:
        make_disk(debian, folder / "disk")
        with started(debian, folder) as (agent, console, monitor):
            guest = Guest(agent, console)
            guest.wait_until_ready()
            guest.run(WARM_UP)
            monitor.ask("stop")
            monitor.ask("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
            monitor.ask("migrate", uri=f"exec:cat >{shlex.quote(str(folder / 'memory'))}")
            monitor.wait_migrated()

    version = run(require(QEMU), "--version").stdout
    return cached("booted", (disk_key(debian), machine_options(debian), WARM_UP, version), boot_and_save)


@contextlib.contextmanager
def resumed() -> Iterator[tuple[socket.socket, Path]]:
    """Gives the agent's channel and the console. What the guest writes is dropped at the end."""
    if platform.machine() != "x86_64":
        unavailable("the systemd guest runs the host's build, which is not for amd64")
    debian = installed_debian()
    folder = booted_machine(debian)
    incoming = f"exec:cat {shlex.quote(str(folder / 'memory'))}"
    with started(debian, folder, "-snapshot", "-incoming", incoming) as (agent, console, monitor):
        monitor.wait_migrated()
        monitor.ask("cont")
        yield agent, console
