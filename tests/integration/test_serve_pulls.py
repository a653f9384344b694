"""A fleet pulls all of a host's containers from `ociperf serve`."""

import collections
import contextlib
import gzip
import select
import sqlite3
import time

import pytest

from harness.profiles import PROFILED, sample_count
from harness.serve import serving

PPROF = "/debug/pprof/profile"


def varint(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            return value
    return None


def fields(message):
    """The varints and the strings of a protobuf message, by their number."""
    found, data = collections.defaultdict(list), iter(message)
    while key := varint(data):
        value = varint(data)
        found[key >> 3].append(bytes(next(data) for _ in range(value)) if key & 7 == 2 else value)
    return found


class Pulled:
    def __init__(self, server, headers=None, **parameters):
        answer = server.get(PPROF, {**server.headers, **(headers or {})}, **{"seconds": 300, **parameters})
        assert answer.status == 200, answer.text
        profile = fields(gzip.decompress(answer.body))
        strings = [each.decode() for each in profile[6]]
        self.start, self.end = profile[9][0], profile[9][0] + profile[10][0]
        self.strings = "\n".join(strings)
        self.samples: collections.Counter[str] = collections.Counter()
        for sample in map(fields, profile[2]):
            labels = {strings[each[1][0]]: strings[each[2][0]] for each in map(fields, sample[3])}
            count = sample[2][0]
            self.samples[labels["container_name"]] += count if isinstance(count, int) else varint(iter(count))


def test_each_puller_gets_each_sample_once(continuous, crun, cli):
    pullers: list[dict] = [{}, {"headers": {"User-Agent": "Alloy/1"}}, {"puller": "a"}, {"puller": "b"}]
    with serving(cli, "--profiles") as server:
        web = crun.start("burn", 0, id="web").wait_held()
        pulls: list[list[Pulled]] = [[] for _ in pullers]
        for step in (lambda: time.sleep(0.2), lambda: crun.run("spin", 100, id="job", annotations=PROFILED),
                     web.wait, lambda: None):
            step()
            for puller, own in zip(pullers, pulls):
                own.append(Pulled(server, **puller))

    stored = {name: sample_count(cli, name, "--since", "5m") for name in ("web", "job")}
    for own in pulls:
        assert sum((each.samples for each in own), collections.Counter()) == stored
        assert own[0].samples["web"] > 0 and not own[-1].samples
        assert [each.start for each in own[1:]] == [each.end for each in own[:-1]]


def test_a_pull_that_does_not_arrive_is_made_up_for(continuous, crun, cli):
    with serving(cli, "--profiles") as server:
        assert not Pulled(server).samples
        crun.run("burn", 100, id="job")
        assert server.get(PPROF, method="HEAD").status == 200
        with continuous.paused(), contextlib.closing(server.connect()) as impatient:
            impatient.request("GET", PPROF, headers=server.headers)
        with contextlib.closing(server.connect()) as unread:
            unread.request("GET", PPROF, headers=server.headers)
            assert select.select([unread.sock], [], [], 30)[0]
        continuous.stop()
        assert server.get(PPROF).status == 503
        continuous.start()
        assert Pulled(server).samples == {"job": sample_count(cli, "job")}


def test_a_pull_says_what_it_lacks(continuous, crun, cli):
    with serving(cli, "--profiles") as server:
        Pulled(server)
        crun.run("burn", 100, id="job")
        sample_count(cli, "job")
        assert all("missing" not in Pulled(server, puller="other").strings for _ in range(2))
        continuous.stop()
        with contextlib.closing(sqlite3.connect(continuous.state_dir / "slices.db")) as file, file:
            file.execute("UPDATE parts SET crc32 = 0")
        continuous.start()
        comments = Pulled(server).strings
    assert "they are damaged" in comments and "are missing: no collector" in comments


def test_a_new_server_repeats_nothing(continuous, crun, cli):
    crun.start("burn", 0, id="web").wait_held()
    with serving(cli, "--profiles") as server:
        time.sleep(0.1)
        before = Pulled(server)
    with serving(cli, "--profiles") as server:
        after = Pulled(server)
        assert server.get(PPROF, puller="").status == server.get(PPROF, puller="x" * 129).status == 400
    assert before.samples["web"] > 0 and after.start >= before.end - 50_000_000


@pytest.mark.parametrize("annotations", [{}, PROFILED], ids=["plain", "annotated"])
def test_without_continuous_profiles_it_names_the_setting(collector, crun, cli, annotations):
    with serving(cli, "--profiles") as server:
        crun.run("burn", 50, annotations=annotations)
        answer = server.get(PPROF)
    assert answer.status == 503 and "set continuous-frequency = 19" in answer.text
