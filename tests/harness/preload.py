"""Libraries that change what one collector sees of the machine."""

import os
from pathlib import Path

from .paths import SOURCE
from .tools import Argument, require, run


def preloading(name: str, folder: Path) -> list[Argument]:
    """Builds NAME.c of this folder, and gives a collector's `wrapper`. More variables may follow it."""
    library = folder / f"{name}.so"
    if not library.exists():
        source = SOURCE / f"tests/harness/{name}.c"
        run(require("gcc"), "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source)
    sanitizer = f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    return ["env", f"LD_PRELOAD={library}", sanitizer]
