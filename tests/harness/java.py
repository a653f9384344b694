"""JDKs, and the Java programs of tests/integration/stock."""

from pathlib import Path

from guests.cache import cached

from .interpreters import STOCK, conda, installed
from .tools import run

# Between safepoints, the JVM's tables may not show that spin was inlined.
SHARES = (r"Shares\.main;Shares\.sixty", r"Shares\.main;Shares\.thirty", r"Shares\.main;Shares\$Work\.ten")


def jdk(version: str) -> Path:
    """One of conda-forge's, or "debian" for the one that is installed."""
    return installed("javac").parents[1] if version == "debian" else conda(f"openjdk={version}") / "lib/jvm"


def compiled() -> Path:
    """A folder with their classes."""
    sources = [STOCK / f"{name}.java" for name in ("Churn", "Kinds", "Shares")]

    def build(folder: Path) -> None:
        run(jdk("debian") / "bin/javac", "--release", "11", "-encoding", "UTF-8", "-d", folder, *sources)

    return cached("classes", [source.read_bytes() for source in sources], build)
