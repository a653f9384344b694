"""Compares a library with python_line_of() to this interpreter, at each instruction of some modules.

Prints how many it compared.
"""

import ctypes
import dis
import importlib.util
import sys
from types import CodeType
from typing import Any, Iterator

MODULES = ("argparse", "asyncio.base_events", "dataclasses", "_pydecimal", "tarfile", "typing")


def all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from all_code(constant)


def true_lines(code: Any) -> Iterator[tuple[int, int]]:
    if sys.version_info >= (3, 10):
        for start, end, line in code.co_lines():
            yield from ((offset, line or 0) for offset in range(start, end, 2))
    else:
        starts = dict(dis.findlinestarts(code))
        line = code.co_firstlineno
        for offset in range(0, len(code.co_code), 2):
            line = starts.get(offset, line)
            yield offset, line


def main() -> None:
    line_of = ctypes.CDLL(sys.argv[1]).python_line_of
    count = 0
    for name in MODULES:
        module: Any = importlib.util.find_spec(name)
        for code in all_code(module.loader.get_code(name)):
            table = getattr(code, "co_linetable", None) or getattr(code, "co_lnotab")
            for offset, line in true_lines(code):
                found = line_of(sys.version_info.minor, table, ctypes.c_size_t(len(table)),
                                code.co_firstlineno, offset)
                assert found == line, (name, code.co_name, offset, found, line)
                count += 1
    print(count)


main()
