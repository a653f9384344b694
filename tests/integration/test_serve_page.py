"""The page of `ociperf serve`: containers, their verdicts, and charts that lead to flame graphs."""

import datetime
import html
import json
import os
import re
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.continuous import next_second, stamp
from harness.made_profiles import HOSTILE_NAMES
from harness.mock_collector import done
from harness.profiles import read_profile
from harness.serve import serving
from harness.users import ALICE, User
from harness.waiting import wait_until

MARKUP = HOSTILE_NAMES[1] + '&a=%41 "#'


def names(answer):
    assert answer.status == 200, answer.text
    return [html.unescape(name) for name in re.findall("<b>(.*?)</b>", answer.text)]


def test_weights_add_up_to_the_profile_and_fall_in_their_steps(continuous, crun, cli):
    start = time.time()
    crun.run("burn", 200, id="job")
    end = time.time()
    times: dict = {"all": True, "from": start - 3 * (end - start) - 3}
    replies = continuous.request("profile", steps=2, **times)
    assert [each["type"] for each in replies] == ["weights", "range", "done"]
    assert (replies[0]["uid"], replies[0]["id"], replies[0]["weights"][0]) == (0, "job", 0)
    milliseconds = read_profile(cli, "job").milliseconds()
    for steps in (2, 120):
        weights = continuous.request("profile", steps=steps, **times)[0]["weights"]
        assert len(weights) == steps and sum(weights) / 1e6 == pytest.approx(milliseconds, rel=0.02)
    refused: list[dict] = [{"steps": 0, **times}, {"steps": 121, **times}, {"steps": 2, "all": True},
                           {"steps": 2, "container": "job", "from": start}]
    for bad in refused:
        assert "'steps' goes with" in continuous.request("profile", **bad)[-1]["error"]


def test_it_lists_running_and_ended_containers_of_the_time(continuous, crun, cli):
    crun.run("burn", 200, id="job", annotations={"io.ociperf.image": "shop"})
    between = stamp(time.time())
    crun.start("hold", id="idle", annotations={"io.ociperf.name": MARKUP}).wait_held()
    with serving(cli, "--profiles") as server:
        page = server.get("/")
        assert names(page) == [MARKUP, "job"] and MARKUP not in page.text and "warning\">" not in page.text
        row = page.text.split("<tr>")[-1]
        assert f"<summary>{json.loads(cli('why', 'job', '--json').stdout)['verdict'] or 'no verdict'}<" in row
        [link] = re.findall(r'href="\.(.*?)"', row)
        query: dict = {key: value for key, [value] in parse_qs(urlsplit(html.unescape(link)).query).items()}
        graph = server.get("/flamegraph", **query)
        assert graph.status == 200 and "burning" in graph.text

        assert names(server.get("/", filter="SHOP")) == names(server.get("/", until=between)) == ["job"]
        assert names(server.get("/", since=stamp(time.time() - 0.002))) == [MARKUP]
        assert MARKUP not in server.get("/", filter=MARKUP).text
        times: list[dict] = [{"since": "soon"}, {"since": "1m", "until": "2m"}, {"since": "2200-01-01"}]
        for bad in times:
            assert server.get("/", **bad).status == 400
            assert server.get("/flamegraph", container="job", **bad).status == 400
        assert server.get("/", page=0).status == 400
        assert server.get("/flamegraph", container="job", since="1m", seconds=1).status == 400
        assert server.get("/flamegraph", container="other", since="1m").status == 404


def test_a_user_gets_only_their_own_weights(continuous, crun, cgroup):
    alice = User(ALICE, continuous, cgroup)
    crun.run("burn", 100, id="roots")
    _, process = alice.running("hers", "hold", "spin", 100, "hold")
    process.release().wait_held()
    replies = alice.request("profile", all=True, steps=1, **{"from": time.time() - 60})
    assert [each["uid"] for each in replies if each["type"] == "weights"] == [ALICE]


def test_without_continuous_profiles_it_names_the_setting(collector, crun, cli):
    crun.run("noop", id="job")
    with serving(cli, "--profiles") as server:
        page = server.get("/")
    assert names(page) == ["job"] and "set continuous-frequency = 19" in page.text


def test_a_thousand_containers_come_in_pages_with_the_busiest_first(mock, cli):
    def answer(request):
        answers: dict[str, list] = {
            "list": [{"type": "run", "run": {"id": f"{i:064}", "name": f"c{i}", "uid": 0, "state": "running"}}
                     for i in range(1000)],
            "profile": [{"type": "weights", "id": f"{i:064}", "uid": 0, "weights": [i * 10**7] * 60}
                        for i in range(1000)],
        }
        items = answers.get(request["request"], [])
        return "".join(json.dumps(item) + "\n" for item in items).encode() + done()

    mock.answer = answer
    with serving(cli, "--profiles") as server:
        pages = [server.get("/", page=page) for page in (1, 10)]
        assert names(pages[0]) == [f"c{i}" for i in range(999, 899, -1)] and names(pages[1])[-1] == "c0"
        assert [">Next<" in page.text for page in pages] == [True, False] and len(pages[0].body) < 200_000
        assert names(server.get("/", filter="c123")) == ["c123"]


@pytest.mark.slow
def test_a_browser_drags_across_a_spike_to_its_flame_graph(continuous, crun, cli, browser):
    from selenium.webdriver import ActionChains

    def select(selector):
        return browser.find_elements("css selector", selector)

    def functions():
        return {"burning", "spin"} & set(select("#graph")[0].text.splitlines())

    start = time.time() - 2
    crun.run("shares", 300, id="job", annotations={"io.ociperf.image": "batch:1"})
    service = crun.start("spin", 300, "hold", "burn", 1000, "hold", id="web",
                         annotations={"io.ociperf.name": MARKUP}).wait_held()
    next_second()
    began = datetime.datetime.fromisoformat(next_second()).timestamp()
    service.release().wait_held()
    end = time.time()

    with serving(cli, "--profiles") as server:
        assert server.token_file
        token = server.token_file.read_text().strip()
        page = f"http://me:{token}@{server.address}/?since={stamp(start)[:-6]}Z&until={stamp(end)[:-6]}Z"
        browser.get(page)
        assert [cell.text for cell in select("td b")] == [MARKUP, "job"] and not select("img, body script")
        select("summary")[1].click()
        chart = select(".chart")[0]
        width = chart.size["width"]
        left = round(((began - 0.5 - start) / (end - start) - 0.5) * width)
        drag = ActionChains(browser).move_to_element_with_offset(chart, left, 0).click_and_hold()
        drag.move_by_offset(width // 2 - left + 20, 0).perform()
        if folder := os.environ.get("OCIPERF_SCREENSHOTS"):
            browser.save_screenshot(f"{folder}/charts.png")
        ActionChains(browser).release().perform()
        wait_until(lambda: select(".frame"), "the range's flame graph")
        assert select("h1")[0].text == MARKUP
        assert functions() == {"burning"}

        browser.get(page)
        select(".chart")[0].click()
        wait_until(lambda: select(".frame"), "the whole time's flame graph")
        assert functions() == {"burning", "spin"}

        browser.get(page)
        select("input[name=filter]")[0].send_keys("batch\n")
        wait_until(lambda: "filter=batch" in browser.current_url and select("nav"), "the filtered page")
        assert [cell.text for cell in select("td b")] == ["job"]
        assert browser.get_log("browser") == []
