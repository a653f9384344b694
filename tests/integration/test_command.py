"""A run's `command`, and the key of its digest."""

import json
import os
import time

SECRET = "hunter2-is-the-password"


def command_of(cli, container):
    return cli.stat(container.name)["command"]


def test_the_digest_tells_arguments_apart_and_shows_none(collector, engine, cli):
    first, again, other, split = (command_of(cli, engine.run("sh", "-c", ":", *words)) for words in (
        [SECRET], [SECRET], [SECRET + "2"], [SECRET[:5], SECRET[5:]]))
    assert first == again and first["program"] == "sh"
    assert len({first["digest"], other["digest"], split["digest"]}) == 3
    assert f"sh (digest {first['digest']})" in cli("stat", cli.json("runs")[0]["id"]).stdout

    collector.stop()
    files = [collector.textfile_path, *(path for path in collector.state_dir.rglob("*") if path.is_file())]
    assert not any(SECRET.encode() in path.read_bytes() for path in files) and SECRET not in collector.log


def test_digests_last_as_long_as_the_key(collector, crun, cli):
    first = crun.run("noop")
    before = command_of(cli, first)
    collector.stop()
    key = collector.state_dir / "command-key"
    assert key.stat().st_mode & 0o777 == 0o600 and json.loads(key.read_text())["version"] == 1
    collector.start()
    assert command_of(cli, first) == command_of(cli, crun.run("noop")) == before

    collector.stop()
    key.write_text("damaged")
    collector.start()
    assert command_of(cli, crun.run("noop"))["digest"] != before["digest"]
    assert "commands get new digests" in collector.log
    assert key.with_suffix(".unusable").read_text() == "damaged"


def test_an_adopted_run_has_it_unless_its_bundle_has_changed(unstarted_collector, runtime, cli):
    kept, edited = (runtime.start("hold", hooks={}).wait_held() for _ in range(2))
    os.utime(edited.bundle / "config.json", (time.time() + 1,) * 2)
    unstarted_collector.start()
    assert cli.wait_run(kept.id)["command"] == command_of(cli, runtime.start("hold").wait_held())
    run = cli.wait_run(edited.id)
    assert run["command"] is None and "config.json" in run["unknown"]["command"]


def test_a_malformed_command_is_an_error(collector):
    [reply] = collector.request("register", origin="prestart", id="a", problem="none",
                                command={"program": "x"})
    assert "'sha256'" in json.dumps(reply)
