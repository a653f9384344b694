"""The socket: real traffic fits the schemas, and bad input costs its sender alone."""

import contextlib
import json
import os
import random
import socket

import pytest

from harness import bundle, schemas
from harness.cgroups import Cgroup
from harness.cli import Cli
from harness.protocol import Connection, Message, exchange, message
from harness.recorder import recording


def registration(**members):
    return message("register", **{"origin": "prestart", "id": "job", "descriptors": ["cgroup"], **members})


def refusal(replies):
    assert [reply["type"] for reply in replies] == ["error"], replies
    return replies[0]["error"]


@pytest.fixture
def unharmed(collector, crun, cli):
    """After the test the collector holds no more descriptors than before, and still counts."""
    first = collector.idle_descriptors()
    yield
    collector.wait_descriptors(first)
    assert cli.ls() == []
    assert cli.count(crun.run("faults", 1000, id="afterwards").id) >= 1000


@pytest.fixture
def occupied(cgroup):
    """A cgroup with one process, as a container's is at prestart."""
    own = cgroup.child("own")
    workload = own.start("hold").wait_held()
    yield own
    workload.wait()


def test_the_hooks_traffic_fits_the_schemas(collector, engine, folder):
    engine.set_hooks(bundle.hooks(folder / "relay"))
    with recording(folder / "relay", collector.socket) as exchanges:
        engine.run("noop", annotations={"io.ociperf.label.team": "search", "private": "a secret"})

    for each in exchanges:
        schemas.validate(each.request, "request")
        assert each.descriptors == len(each.request.get("descriptors", []))
        assert each.replies[-1]["type"] == "done"
    assert [each.request["request"] for each in exchanges[:2]] == ["register", "finish"]
    assert exchanges[0].request["annotations"] == {"io.ociperf.label.team": "search"}
    assert exchanges[0].replies[-1]["result"] == "counting"


def test_the_command_lines_traffic_fits_the_schemas(collector, cgroup, folder):
    cli = Cli(folder / "relay")
    with recording(cli.socket, collector.socket) as exchanges:
        cli("add", "--cgroup", cgroup.directory, "--name", "service")
        cli.ls(all=True)
        cli.stat("service")
        cli("remove", "service")
        cli("stat", "missing", status=1)

    for each in exchanges:
        schemas.validate(each.request, "request")
    assert [(each.request["request"], [reply["type"] for reply in each.replies]) for each in exchanges] == [
        *((name, ["run", "done"]) for name in ("add", "list", "stat", "remove")), ("stat", ["error"])]


def test_results_of_register(collector, occupied, cli):
    def result(**members):
        with occupied.open() as descriptor:
            return exchange(collector.socket, registration(**members), [descriptor])[-1]["result"]

    assert result(annotations={"io.ociperf.enable": "false"}) == "ignored"
    assert result(a_member_of_a_later_release=[1]) == "counting"
    assert result() == "known"
    assert len(cli.ls(all=True)) == 1


def test_a_problem_is_listed_in_the_senders_words(collector, cli, unharmed):
    assert refusal(exchange(collector.socket, registration(descriptors=[], problem="its pid is gone")))
    assert [(run["state"], run["error"]) for run in cli.ls(all=True)] == [("refused", "its pid is gone")]


BAD_MESSAGES: dict[str, Message | bytes] = {
    "empty line": b"\n",
    "not JSON": b"GET / HTTP/1.1\r\n\r\n",
    "cut": b'{"version": 1, "request": "li\n',
    "trailing text": b'{"version": 1, "request": "list"} and more\n',
    "NUL": b'{"version": 1,\0 "request": "list"}\n',
    "array": b"[]\n",
    "null": b"null\n",
    "deep": b'{"version": 1, "request": "list", "x": ' + b"[" * 50_000 + b"]" * 50_000 + b"}\n",
    "huge": message("list", padding="x" * 300_000),
    "endless": b"x" * (8 << 20),
    "no version": {"request": "list"},
    "later version": {"version": 2, "request": "list"},
    "version as text": {"version": "1", "request": "list"},
    "no request": {"version": 1},
    "unknown request": message("reboot"),
    "request as a number": {"version": 1, "request": 7},
    "stat of nothing": message("stat"),
    "stat of an object": message("stat", container={}),
    "finish of nothing": message("finish"),
    "remove of nothing": message("remove"),
    "add without a descriptor": message("add", name="service", cgroup_path="/service"),
    "register without a descriptor": registration(descriptors=[]),
    "register without its descriptor": registration(),
}


@pytest.mark.parametrize("kind", BAD_MESSAGES)
def test_a_bad_message_is_refused(collector, unharmed, kind):
    error = refusal(exchange(collector.socket, BAD_MESSAGES[kind]))
    assert "version" not in kind or "version" in error


@pytest.mark.parametrize("members", [
    {"id": None}, {"id": ""}, {"id": 7}, {"id": "x" * 257}, {"origin": "elsewhere"},
    *({"descriptors": names} for names in ("cgroup", [], ["pidfd"], ["cgroup", "pidfd"], [7])),
], ids=lambda members: str(members)[:40])
def test_a_bad_registration_is_refused(collector, occupied, unharmed, members):
    with occupied.open() as descriptor:
        assert refusal(exchange(collector.socket, registration(**members), [descriptor]))


@pytest.mark.parametrize("count", [2, 5, 200])
def test_extra_descriptors_are_refused_and_closed(collector, occupied, unharmed, count):
    with occupied.open() as descriptor:
        assert "descriptor" in refusal(exchange(collector.socket, registration(), [descriptor] * count))


def test_descriptors_that_come_in_many_parts_are_closed(collector, occupied, unharmed):
    with occupied.open() as descriptor, Connection(collector.socket) as connection:
        for _ in range(20):
            connection.send(b" ", [descriptor])
        connection.send(registration())
        assert "descriptor" in refusal(connection.replies())


@pytest.mark.parametrize("kind", ["folder", "file", "control file", "FIFO", "O_PATH", "root"])
def test_a_wrong_descriptor_is_refused_and_listed(collector, occupied, cli, folder, unharmed, kind):
    os.mkfifo(folder / "fifo")
    path, flags = {
        "folder": (folder, os.O_RDONLY),
        "file": (collector.config, os.O_RDONLY),
        "control file": (occupied.directory / "cgroup.procs", os.O_RDONLY),
        "FIFO": (folder / "fifo", os.O_RDWR),
        "O_PATH": (occupied.directory, os.O_PATH),
        "root": (Cgroup("/").directory, os.O_RDONLY),
    }[kind]
    descriptor = os.open(path, flags)
    error = refusal(exchange(collector.socket, registration(), [descriptor]))
    assert refusal(collector.request("add", [descriptor], name="x", cgroup_path="/x", descriptors=["cgroup"]))
    os.close(descriptor)

    assert (kind if kind in ("O_PATH", "root") else "cgroup") in error
    assert cli.stat("job")["state"] == "refused" and cli.stat("job")["error"] in error


def test_members_of_any_type_do_no_harm(collector, cgroup, cli, unharmed):
    generator = random.Random(1)
    values: list[object] = [
        None, True, -1, 2**64, 1e308, "", "x" * 5000, [], [None], [[7]], {}, {"net": None}, {"name": 7},
        {"net": {"dev": "x", "inode": -1}}, {"io.ociperf.name": 7, "io.ociperf.events": None},
        {f"kind{number}": {"dev": 1, "inode": 1} for number in range(100)}]
    names = ["pid", "name", "image", "image_id", "pod", "cgroup_path", "namespaces", "annotations", "started",
             "warnings", "problem"]
    for name in names:
        for value in values:
            own = cgroup.child(f"own-{generator.getrandbits(64)}")
            with own.open() as descriptor:
                request = registration(origin=generator.choice(["prestart", "adopt"]), **{name: value})
                assert exchange(collector.socket, request, [descriptor]), request
            own.remove()
    assert cli.ls(all=True) and collector.textfile().select("ociperf_build_info")


def test_a_message_may_come_byte_by_byte(collector, unharmed):
    with Connection(collector.socket) as connection:
        for byte in json.dumps(message("list")).encode() + b"\n":
            connection.send(bytes([byte]))
            collector.request("list")
        assert connection.replies()[-1]["type"] == "done"


@pytest.mark.slow
def test_slow_clients_delay_nobody_and_are_dropped(collector, crun, cli, occupied, unharmed):
    with contextlib.ExitStack() as stack, occupied.open() as descriptor:
        connections = [stack.enter_context(Connection(collector.socket)) for _ in range(20)]
        for connection in connections[10:]:
            connection.send(b'{"version": 1, ', [descriptor])

        container = crun.run("noop", hooks=bundle.hooks(collector.socket, timeout="4s"))
        assert cli.stat(container.id)["quality"] == []
        for connection in connections:
            assert all(reply["type"] == "error" for reply in connection.replies())


def test_a_client_that_does_not_read_delays_nobody(collector, crun, cli, unharmed):
    for number in range(1000):
        exchange(collector.socket, registration(id=f"{number:0>250}", descriptors=[], problem="x" * 200))
    with Connection(collector.socket) as deaf:
        deaf.send(message("list", all=True))
        deaf.socket.recv(1, socket.MSG_PEEK)
        container = crun.run("noop", hooks=bundle.hooks(collector.socket, timeout="4s"))
        assert cli.stat(container.id)["quality"] == []


def test_clients_that_hang_up_do_no_harm(collector, occupied, unharmed):
    whole = json.dumps(message("list")).encode() + b"\n"
    with occupied.open() as descriptor, collector.paused():
        for data, descriptors in [(b"", []), (b"{", [descriptor]), (whole, [])] * 5:
            with Connection(collector.socket) as connection:
                connection.send(data, descriptors)
    assert collector.request("list")[-1]["type"] == "done"
