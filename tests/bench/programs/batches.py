"""For each line of input, does the same work 30 calls deep, and prints the nanoseconds that it took."""

import sys
import time


def work() -> int:
    total = 0
    for i in range(3_000_000):
        total ^= i * i
    return total


def descend(depth: int) -> int:
    return descend(depth - 1) + 1 if depth > 1 else work()


print("held", flush=True)
for _ in sys.stdin:
    start = time.perf_counter_ns()
    descend(30)
    print(f"took {time.perf_counter_ns() - start}\nheld", flush=True)
