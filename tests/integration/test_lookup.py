"""Which run a CONTAINER argument means."""

import pytest

from harness.history import made_run, write_history
from harness.users import ALICE, BOB, READER, READER_GROUP, User


@pytest.fixture
def start(collector, crun):
    def start(id, name=None):
        return crun.start("hold", id=id, annotations={"io.ociperf.name": name or f"name-{id}"}).wait_held()
    return start


def test_an_id_comes_before_a_name_and_a_name_before_a_prefix(start, cli):
    start("abc").wait()
    start("second", name="abc")
    start("third", name="sec")
    assert cli.stat("abc")["id"] == "abc"
    assert cli.stat("sec")["id"] == "third"
    assert cli.stat("seco")["id"] == "second"


def test_an_exact_id_may_be_a_prefix_of_another(start, cli):
    start("job")
    start("job-2")
    assert cli.stat("job")["id"] == "job"


def test_the_running_one_comes_first_else_the_latest(start, cli):
    early = start("early", name="web")
    start("middle", name="web").wait()
    assert cli.stat("web")["id"] == "early"
    early.wait()
    start("late", name="web").wait()
    assert cli.stat("web")["id"] == "late"


def test_several_running_matches_are_listed(start, cli):
    start("blue", name="web")
    start("green", name="web")
    result = cli("stat", "web", status=1)
    assert result.stdout == "" and "blue" in result.stderr and "green" in result.stderr


def test_a_prefix_of_several_ids_lists_them(start, cli):
    start("job-a").wait()
    start("job-b")
    message = cli("stat", "job-", status=1).stderr
    assert "job-a" in message and "job-b" in message


def test_a_prefix_of_one_id_with_several_runs_is_not_ambiguous(start, cli):
    start("restarted").wait()
    start("restarted")
    assert cli.stat("rest")["state"] == "running"


def test_what_matches_nothing_is_an_error(start, cli):
    start("job", name="website")
    assert "web" in cli("stat", "web", status=1).stderr
    assert cli("stat", "", status=None).returncode in (1, 2)


def test_the_search_for_a_near_name_is_bounded_and_tries_running_ones_first(collector, start, cli):
    for id in ["a" * 60, *(f"{number:060}" for number in range(300)), "b" * 60]:
        collector.request("register", origin="prestart", id=id, problem="it only takes up room")
    start("job", name="c" * 60)

    # Unlike `stat`, it does not go on to the history.
    suggested = [each for each in "abc" if each * 60 in cli("samples", each * 59 + "x", status=1).stderr]
    assert suggested == ["a", "c"]


LONG_ID = "0123456789abcdef" * 4


@pytest.mark.parametrize("stored", ["", "alice", "bob", "alice bob"])
@pytest.mark.parametrize("word, id, name", [("web", "web", "other"), ("web", "b", "web"),
                                            (LONG_ID[:12], "b", LONG_ID[:12]), (LONG_ID, LONG_ID, "other")])
def test_no_user_shadows_another(unstarted_collector, cgroup, alice, bob, stored, word, id, name):
    runs = {"alice": (alice, LONG_ID, "web"), "bob": (bob, id, name)}
    write_history(unstarted_collector.state_dir,
                  [made_run(runs[who][1], name=runs[who][2], uid=runs[who][0].uid) for who in stored.split()])
    collector = unstarted_collector.start("--reader-group", READER_GROUP)
    for user, its_id, its_name in (runs[who] for who in runs if who not in stored):
        own = user.cgroup.child("own")
        pid = own.start("hold").wait_held().popen.pid
        assert user.register(own, its_id, name=its_name, pid=pid)["result"] == "counting"

    reader = User(READER, collector, cgroup, groups=[READER_GROUP])
    for question in ("stat", "profile"):
        said = reader.fails(question, word)
        assert f"uid:{ALICE}:{LONG_ID} (web)" in said and f"uid:{BOB}:{id} (" in said
    for user in alice, bob:
        assert user.stat(word)["uid"] == reader.stat(f"uid:{user.uid}:{word}")["uid"] == user.uid
    assert "there is no container" in bob.fails("stat", f"uid:{ALICE}:{word}")


def test_a_few_letters_of_an_id_do_not_contest_a_name(unstarted_collector, cli):
    write_history(unstarted_collector.state_dir,
                  [made_run("a", name="db", uid=ALICE), made_run("db" + LONG_ID[2:], uid=BOB)])
    unstarted_collector.start()
    assert cli.stat("db")["uid"] == ALICE


def test_an_id_cannot_pose_as_another_owners(collector, bob):
    assert "selects an owner" in bob.fails("add", "--cgroup", bob.cgroup.child("own").directory,
                                           "--name", f"uid:{ALICE}:web")
