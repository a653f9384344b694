"""A collector that profiles every container, and times for its queries."""

import datetime
import time

import pytest

from .collector import Collector

FREQUENCY = 199


@pytest.fixture
def continuous(unstarted_collector: Collector) -> Collector:
    """Its slices last a second."""
    unstarted_collector.config.write_text(f"continuous-frequency = {FREQUENCY}\ncontinuous-slice = 1s\n")
    return unstarted_collector.start()


def stamp(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).isoformat()


def next_second() -> str:
    """Waits for the start of a slice."""
    start = int(time.time()) + 1
    time.sleep(start - time.time() + 0.001)
    return stamp(start)
