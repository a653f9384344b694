"""A profile beside a base: two runs, two images or two times."""

import re
import sysconfig
import time
from pathlib import Path

import pytest

from harness.continuous import next_second
from harness.interpreters import FAST, host_files
from harness.made_profiles import HOSTILE_NAMES, Frame, Stack, part
from harness.mock_collector import MockCollector, done

BEFORE = [Stack(["main", "parse"], 100), Stack(["main", "walk"], 300), Stack(["main", "rare"], 2)]
AFTER = [Stack(["main", Frame("parse", "/opt/shop-2")], 400), Stack(["main", "walk"], 100),
         Stack(["main", "rare"], 3)]


def rows(table):
    return re.findall(r"^ *(~?[-+]\S+) +(\S+) +(\S+) +\S+ +\S+ +(.*)$", table, re.M)


@pytest.fixture
def sides(socket_path):
    with MockCollector(socket_path) as mock:
        def answer_with(before, after):
            mock.answer = lambda request: (before if request.get("container") == "old" else after) + done()
        yield answer_with


def test_a_name_in_several_files_shows_the_one_with_the_most(sides, cli):
    light, heavy = (Stack([Frame("main", file)], samples) for file, samples in (("/a", 100), ("/b", 300)))
    for after in ([light, heavy], [heavy, light]):
        sides(part([light]), part(after))
        assert re.search(r"\+3.00s +b +main", cli("profile", "new", "--base", "old").stdout)


def test_time_without_a_stack_gets_a_hint(sides, cli):
    sides(b"", part([Stack(["poll"], 100), Stack([Frame("[stack not recorded]", "[off-cpu]")], 300)]))
    assert "75.0% of the time has no stack" in cli("profile", "new").stdout


def test_the_table_has_gains_then_losses_and_marks_chance(sides, cli):
    sides(part(BEFORE), part(AFTER))
    table = cli("profile", "new", "--base", "old").stdout
    assert "For each run: +1.01s, from 4.02s to 5.03s" in table
    assert rows(table) == [("+3.00s", "1.00s", "4.00s", "parse"), ("~+10.0ms", "20.0ms", "30.0ms", "rare"),
                           ("-2.00s", "3.00s", "1.00s", "walk")]
    assert rows(cli("profile", "new", "--base", "old", "--since", "1h").stdout)[0][0] == "+600.0ms"


def test_names_stay_text(sides, cli):
    sides(part(BEFORE), part([Stack([name], 100) for name in HOSTILE_NAMES]))
    assert "\x1b" not in cli("profile", "new", "--base", "old").stdout
    assert cli("profile", "new", "--base", "old", "-f", "html").stdout.count("</script>") == 2


@pytest.mark.parametrize("arguments, words", [
    (("a", "--base", "1h..2h"), "earlier time first"), (("a", "--base", "soon..1h"), "--base: "),
    (("a", "--base", "image:"), "a container, image:REF or"), (("--all", "--base", "b"), "give TIME..TIME"),
    (("a", "--base", "b", "-f", "pprof"), "each side's file")])
def test_wrong_usage(cli, arguments, words):
    assert words in cli("profile", *arguments, status=2).stderr


@pytest.mark.slow
def test_the_flame_graph_colours_by_change(sides, cli, folder, browser):
    sides(part(BEFORE), part(AFTER))
    cli("profile", "new", "--base", "old", "-o", folder / "change.html")
    browser.get((folder / "change.html").as_uri())
    frames = dict(browser.execute_script("""return [...document.querySelectorAll('.frame')].map((each) =>
        [each.textContent, [each.classList[1], each.style.getPropertyValue('--change')]])"""))
    assert frames["parse"] == ["gained", "0.75"] and frames["walk"] == ["lost", "0.67"]


def test_two_times_are_compared_for_each_second(continuous, crun, cli):
    container = crun.start("hold", "spin", 300, "hold", "burn", 300, "hold").wait_held()
    first = next_second()
    container.release().wait_held()
    second = next_second()
    container.release().wait_held()
    table = cli("profile", container.id, "--since", second, "--base", f"{first}..{second}").stdout
    assert "For each second" in table and rows(table)[0][3] == "burning"


def test_an_images_seconds_are_those_of_its_containers(continuous, crun, cli):
    def start(image):
        return crun.start("burn", 0, annotations={"io.ociperf.image": image}).wait_held()

    old = start("old")
    time.sleep(0.5)
    old.wait()
    time.sleep(1)
    start("new"), start("new")
    time.sleep(0.5)
    table = cli("profile", "image:new", "--base", "image:old").stdout
    [(before, after)] = re.findall(r"For each second: .* from ([\d.]+)ms to ([\d.]+)ms", table)
    assert 0.55 < float(after) / float(before) < 1.8, table


def test_a_regression_in_a_real_program_heads_the_comparison_and_the_gate(collector, crun, cli, folder):
    """Python's difflib compares two texts. In the new image, one of its functions does some work twice."""
    original = Path(sysconfig.get_path("stdlib")) / "difflib.py"
    script = ("import difflib; a = open(difflib.__file__).read()[:9000]\n"
              "for _ in range(6): difflib.SequenceMatcher(None, a, a[::-1]).quick_ratio()\n"
              "difflib.SequenceMatcher(None, a, a.title()).ratio()")
    line = "        self.b2j = b2j = {}\n"
    for image, planted in (("old", line), ("new", line + "        for _ in range(200 * len(b)): pass\n")):
        (folder / image).mkdir()
        assert original.read_text().count(line) == 1
        (folder / image / "difflib.py").write_text(original.read_text().replace(line, planted))
        for _ in range(2):
            crun.run("/usr/bin/python3", "-c", script, annotations={**FAST, "io.ociperf.image": image},
                     edit=host_files(folder, folder / image, environment={"PYTHONPATH": str(folder / image)}))

    table = cli("profile", "image:new", "--base", "image:old").stdout
    assert "For each run" in table and rows(table)[0][3] == "SequenceMatcher.__chain_b (difflib.py)", table
    gate = cli("diff", "image:old", "image:new", "--fail-over", "cpu_seconds=5%", status=3)
    assert "these functions grew, for each run: SequenceMatcher.__chain_b (difflib.py) by" in gate.stderr
