"""Interleaved rounds, and their medians."""

import random
import statistics
from dataclasses import dataclass
from typing import Callable, Sequence, TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Spread:
    median: float
    first_quartile: float
    third_quartile: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        first, median, third = statistics.quantiles([*values] * (2 if len(values) == 1 else 1), n=4,
                                                    method="inclusive")
        return cls(median, first, third)


def interleave(variants: Sequence[str], rounds: int,
               trial: Callable[[str], Result]) -> dict[str, list[Result]]:
    """Each round tries every variant once, in a random order, so that drift hits all alike."""
    order = random.Random(0)
    results: dict[str, list[Result]] = {variant: [] for variant in variants}
    for _ in range(rounds):
        for variant in order.sample(variants, len(variants)):
            results[variant].append(trial(variant))
    return results
