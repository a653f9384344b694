"""tests/check-includes passes a tree that keeps the layout's rules, and names each kind of breach."""

import subprocess

import pytest

from harness.paths import SOURCE

# Each file, and what it includes.
GOOD = {
    "collector/lib/base/text.h": [],
    "collector/lib/base/text.c": ["lib/base/text.h", "stdio.h"],
    "collector/lib/base/log.h": ["lib/base/text.h"],
    "collector/lib/base/clock.h": [],
    "collector/lib/model/run.h": ["lib/base/log.h"],
    "collector/lib/model/event.h": [],
    "collector/events/names.h": ["lib/model/run.h"],
    "collector/counters/group.h": ["events/names.h"],
    "collector/scheduler/waits.h": [],
    "collector/cli/command.h": ["cli/common/ask.h"],
    "collector/cli/ls.h": [],
    "collector/cli/common/ask.h": [],
    "collector/daemon/pipeline.h": ["daemon/requests/status.h", "daemon/config/settings.h"],
    "collector/daemon/requests/status.h": ["daemon/runs/watch.h"],
    "collector/daemon/runs/watch.h": ["counters/group.h"],
    "collector/daemon/config/settings.h": [],
    "hook/options.h": ["lib/base/text.h"],
    "hook/main.c": ["options.h"],
    **{f"collector/storage/part{number}.{suffix}": [] for number in range(15) for suffix in "ch"},
}


def check(tree, files):
    for name, headers in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text("".join(f'#include "{header}"\n' for header in headers))
    return subprocess.run([SOURCE / "tests/check-includes", tree], capture_output=True, text=True)


def test_a_tree_that_keeps_the_rules_passes(tmp_path):
    result = check(tmp_path, GOOD)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("file, header, message", [
    ("collector/lib/base/text.c", "scheduler/waits.h", "lib/ may include only lib/\n"),
    ("collector/storage/part0.c", "events/names.h", "storage/ may include only"),
    ("collector/storage/part0.c", "../events/names.h", "storage/ may include only"),
    ("collector/events/names.c", "counters/group.h", "events/ may include only"),
    ("collector/cli/ls.c", "events/names.h", "cli/ may include only"),
    ("collector/cli/ls.c", "options.h", "includes hook/options.h, but cli/"),
    ("hook/main.c", "cli/command.h", "hook/main.c:1: includes collector/cli/command.h, but hook/"),
    ("collector/daemon/main.c", "cli/command.h", "daemon/ may include only"),
    ("collector/daemon/system/journal.c", "daemon/pipeline.h", "daemon/system/ may include only"),
    ("collector/daemon/config/settings.c", "daemon/runs/watch.h", "daemon/config/ may include only"),
    ("collector/lib/base/text.c", "lib/base/log.h", "a circle of modules"),
    ("collector/lib/base/clock.c", "lib/model/event.h", "a circle of folders"),
    ("collector/cli/common/ask.c", "cli/ls.h", "a circle of folders"),
    ("collector/storage/part15.h", "stdio.h", "collector/storage/ has 16 modules"),
    ("collector/helpers/tool.c", "stdio.h", "collector/helpers/ has no rule"),
    ("collector/daemon/helpers/tool.c", "stdio.h", "collector/daemon/helpers/ has no rule"),
    ("collector/tool.c", "stdio.h", "collector/ has no rule"),
])
def test_a_planted_breach_is_named(tmp_path, file, header, message):
    result = check(tmp_path, {**GOOD, file: [header]})
    assert (result.returncode, result.stderr) == (1, "")
    assert message in result.stdout


def test_a_folder_without_sources_is_no_pass(tmp_path):
    result = check(tmp_path, {})
    assert result.returncode == 2 and "there is no collector/" in result.stderr
