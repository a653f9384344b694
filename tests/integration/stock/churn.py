"""For the argument's milliseconds, makes, runs and frees functions that differ only in their names.

made_N calls callee_M, where M is N modulo 7: so a stack shows whether made_N is the right name.
"""

import sys
import time
from typing import Any

CALLEES = 7


def spin() -> None:
    for i in range(3000):
        i *= i


def define(source: str, name: str) -> Any:
    names = {"spin": spin}
    exec(compile(source, "made.py", "exec"), names)
    return names.pop(name)


def main() -> None:
    callees = [define(f"def callee_{i}(): spin()", f"callee_{i}") for i in range(CALLEES)]
    while time.thread_time() < int(sys.argv[1]) / 1000:
        for i in range(100, 200):
            define(f"def made_{i}(callee): callee()", f"made_{i}")(callees[i % CALLEES])


main()
