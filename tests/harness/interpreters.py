"""Interpreters in many versions, and containers that run one of this machine's programs."""

import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Callable, Mapping, Sequence

import pytest

from guests.cache import cached

from .bundle import Config
from .cli import Cli
from .collector import Collector
from .paths import SOURCE
from .profiles import PROFILED, Profile, read_profile
from .runtimes import Runtime
from .tools import Argument, require, run

STOCK = SOURCE / "tests/integration/stock"
FAST = {**PROFILED, "io.ociperf.frequency": "997"}
INSTALL_TIMEOUT = 1200
RUNS_MAX = 20


def conda(*packages: str) -> Path:
    """A folder with these packages of conda-forge, such as python=3.12."""
    def install(folder: Path) -> None:
        final = str(folder).removesuffix(".new")
        folder.rmdir()
        run(require("micromamba"), "create", "--quiet", "--yes", "--prefix", folder, "--relocate-prefix",
            final, "--override-channels", "--channel", "conda-forge", *packages, timeout=INSTALL_TIMEOUT)

    return cached(re.sub(r"\W", "", packages[0]), packages, install)


def installed(program: str) -> Path:
    found = shutil.which(program) or pytest.skip(f"{program} is not installed")
    path = Path(found).resolve()
    with path.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            pytest.skip(f"{found} is only a script that finds {program}")
    return path


def host_files(folder: Path, *shared: Path, environment: Mapping[str, str] = {}) -> Callable[[Config], None]:
    """An `edit` for a bundle: the container sees this machine's programs, the stock sources and `shared`."""
    (folder / "root").mkdir(exist_ok=True)

    def edit(config: Config) -> None:
        config["root"]["path"] = str(folder / "root")
        variables = {"PATH": "/usr/bin", "PYTHONDONTWRITEBYTECODE": "1", **environment}
        config["process"].update(cwd="/tmp", env=[f"{name}={value}" for name, value in variables.items()])
        folders = [*map(Path, ("/usr", "/lib", "/lib64", "/etc")), STOCK, *shared]
        config["mounts"] += [{"destination": str(each), "source": str(each), "options": ["bind", "ro"]}
                             for each in folders if each.exists()]
    return edit


def share(profile: Profile, pattern: str) -> float:
    """Of the weight, in stacks whose frames, outermost first and joined by semicolons, match."""
    return sum(weight for stack, weight in profile.stacks.items()
               if re.search(pattern, ";".join(stack[1:]))) / profile.total


def check_shares(profile: Profile, patterns: Sequence[str]) -> str:
    """Of three functions that take 60, 30 and 10% of what they take together. Gives the figures."""
    parts = [share(profile, pattern) for pattern in patterns]
    assert sum(parts) > 0.5, profile.messages
    shares = [100 * part / sum(parts) for part in parts]
    whole = 100 * (1 - share(profile, r"\[cut stack\]"))
    assert shares == pytest.approx([60, 30, 10], abs=3) and whole >= 99
    return "/".join(f"{each:.1f}" for each in shares) + f", {whole:.2f}% whole"


@pytest.fixture
def profile_program(collector: Collector, crun: Runtime, cli: Cli, folder: Path) -> Callable[..., Profile]:
    """Runs one of this machine's programs in a profiled container. `flags` are for `ociperf profile`.

    A busy collector samples more slowly, so the program runs again until the merged profile has `samples`.
    """
    def profile(program: Path, *arguments: Argument, flags: Sequence[str] = (), shared: Sequence[Path] = (),
                annotations: Mapping[str, str] = FAST, environment: Mapping[str, str] = {},
                samples: int = 1) -> Profile:
        edit = host_files(folder, program.parents[1], *shared, environment=environment)
        merged = Profile({}, "")
        for _ in range(RUNS_MAX):
            merged.container = crun.run(program, *arguments, annotations=annotations, edit=edit).id
            cli.wait_run(merged.container, "ended")
            found = read_profile(cli, merged.container, *flags)
            merged.stacks = dict(Counter(merged.stacks) + Counter(found.stacks))
            merged.messages += found.messages
            merged.samples += int(re.findall(r"([\d,]+) samples", found.messages)[0].replace(",", ""))
            if merged.samples >= samples:
                return merged
        pytest.fail(f"{RUNS_MAX} runs gave only {merged.samples} samples: {merged.messages}")
    return profile
