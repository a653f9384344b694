"""Takes the CPU time that its argument gives, in milliseconds: 60, 30 and 10% of it in three functions."""

import sys
import time


def spin(until: float) -> None:
    while time.thread_time() < until:
        total = 0
        for i in range(2000):
            total += i * i


def sixty(step: float) -> None:
    spin(time.thread_time() + 6 * step)


def thirty(step: float) -> None:
    spin(time.thread_time() + 3 * step)


class Work:
    def ten(self, step: float) -> None:
        spin(time.thread_time() + step)


def main() -> None:
    step = int(sys.argv[1]) / 1e4
    sixty(step)
    thirty(step)
    Work().ten(step)


main()
