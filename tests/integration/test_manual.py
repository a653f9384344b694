"""The manual's links resolve. The man pages and the completions have every command and option of --help."""

import functools
import os
import re

import pytest

from guests.sysroot import unpacked_programs
from harness.paths import BIN, BUILD, SOURCE
from harness.tools import require, run

MADE = BUILD / "manual"
BASH = MADE / "share/bash-completion/completions"
PAGES = {"ociperf": "man1/ociperf.1", "ociperfd": "man8/ociperfd.8", "ociperf-hook": "man8/ociperf-hook.8",
         "ociperf-nri": "man8/ociperf-nri.8", "ociperf-runtime": "man8/ociperf-runtime.8"}
INDEX = SOURCE / "docs/README.md"
MANUAL = sorted(INDEX.parent.rglob("*.md"))


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if not re.match(r"[a-z]+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path if path else page).resolve(), anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    names = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{name}-{repeat}" if repeat else name for name in names for repeat in range(names.count(name))}


def test_every_link_resolves():
    found = [(page, *link) for page in [*SOURCE.glob("*.md"), *MANUAL] for link in links(page)]
    broken = [f"{page}: {file}#{anchor}" for page, file, anchor in found
              if not (file.exists())
              or (anchor and anchor not in anchors(file))]
    assert found and broken == []


def test_the_index_lists_every_page():
    listed = {file for file, _ in links(INDEX)}
    assert {page.resolve() for page in MANUAL} - listed == {INDEX.resolve()}


def commands():
    return re.findall(r"^  ([a-z]+) ", run(BIN / "ociperf", "--help").stdout, re.MULTILINE)


@functools.cache
def options(program, *command):
    text = run(BIN / program, *command, "--help").stdout
    return set(re.findall(r"(?:^ +(?:-\w, )?|(?<=--help), )(--[a-z-]+)", text, re.MULTILINE))


def subjects():
    return [("ociperfd",), ("ociperf-hook",), *(("ociperf", command) for command in commands())]


def bash_offers(*words, env=None):
    script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); "_$1";'
              'printf "%s\\n" "${COMPREPLY[@]}"')
    return set(run("bash", "-c", script, "bash", BASH / words[0], *words, env=env).stdout.split())


@pytest.mark.parametrize("program", PAGES)
def test_a_page_renders_and_has_every_option(program):
    page = MADE / "man" / PAGES[program]
    result = run(require("groff"), "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=400n", page)
    assert result.stderr == "" and not re.search("@[A-Z]+@", result.stdout)
    sections = dict(re.findall(r"^   (\w+)\n((?:(?: {7}.*)?\n)+)", result.stdout, re.MULTILINE))
    parts = [([program, command], sections[command]) for command in commands() if program == "ociperf"]
    for subject, text in parts or [([program], result.stdout)]:
        shown = set(re.findall(r"^ {7}(?:-\w, )?(--[a-z-]+)", text, re.MULTILINE))
        assert shown == options(*subject) != set()


def test_bash_offers_commands_and_options():
    assert bash_offers("ociperf", "") == set(commands()) >= {"ls", "stat"}
    for subject in subjects():
        assert bash_offers(*subject, "--") == options(*subject)


def test_bash_offers_only_plain_names(runc, collector, socket_path):
    for name in ("web", "$(echo odd)"):
        runc.run("noop", annotations={"io.ociperf.name": name, "io.ociperf.label.name": "a-label"})
    env = {**os.environ, "PATH": f"{BIN}:{os.defpath}", "OCIPERF_SOCKET": str(socket_path)}
    for command in "stat", "remove":
        assert bash_offers("ociperf", command, "", env=env) == {"web"}


def shell(name, folder, *arguments):
    debian = unpacked_programs()
    libraries = ":".join(str(path) for path in debian.glob("usr/lib/*-linux-gnu"))
    program = next(path for path in (debian / "usr/bin" / name, debian / "bin" / name) if path.exists())
    return run(program, *arguments, env={"LD_LIBRARY_PATH": libraries, "HOME": str(folder),
                                         "PATH": os.defpath,
                                         "fish_function_path": str(debian / "usr/share/fish/functions")})


@pytest.mark.slow
def test_fish_offers_every_option(folder):
    for subject in subjects():
        file = MADE / f"share/fish/vendor_completions.d/{subject[0]}.fish"
        offered = shell("fish", folder, "-c", f"source {file}; complete -C '{' '.join(subject)} --'").stdout
        assert {line.split()[0] for line in offered.splitlines()} == options(*subject)


@pytest.mark.slow
def test_zsh_hands_every_option_to_its_parser(folder):
    for subject in subjects():
        script = f"""
            _arguments() {{ print -l -- "$@" }}
            words=({' '.join(subject)} --) CURRENT={len(subject) + 1}
            source {MADE}/share/zsh/site-functions/_{subject[0]}"""
        specs = shell("zsh", folder, "-fc", script).stdout
        assert set(re.findall(r"^\*(--[a-z-]+)\[", specs, re.MULTILINE)) == options(*subject)
