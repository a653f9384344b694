"""A strict reader of the Prometheus text format. node_exporter would drop a duplicate in silence."""

import re
from dataclasses import dataclass
from pathlib import Path

_NAME = r"[a-zA-Z_][a-zA-Z0-9_]*"
_LABEL = rf'({_NAME})="((?:[^"\\]|\\[\\"n])*)"'
_SERIES = re.compile(rf"(?P<metric>{_NAME})(?:\{{(?P<labels>(?:{_LABEL}(?:,(?!\}})|(?=\}})))*)\}})?"
                     r" (?P<value>-?[0-9.]+(?:[eE][-+]?[0-9]+)?)")

Totals = dict[tuple[str, frozenset[tuple[str, str]]], float]  # by metric and labels


@dataclass
class Series:
    metric: str
    labels: dict[str, str]
    value: float


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], text)


def _parse_series(line: str) -> Series:
    match = _SERIES.fullmatch(line)
    assert match, f"not a series: {line!r}"
    pairs = re.findall(_LABEL, match["labels"] or "")
    labels = {name: _unescape(value) for name, value in pairs}
    assert len(labels) == len(pairs), f"a label stands twice: {line!r}"
    assert not any(name.startswith("__") for name in labels), f"a reserved label: {line!r}"
    return Series(match["metric"], labels, float(match["value"]))


class Textfile:
    def __init__(self, contents: bytes) -> None:
        self.text = contents.decode()
        self.series: list[Series] = []
        self.types: dict[str, str] = {}
        assert self.text.endswith("\n"), "the last line is cut"
        seen = set()
        for line in self.text.split("\n"):
            if line.startswith("# TYPE "):
                metric, kind = line.split()[2:]
                assert metric not in self.types, f"two TYPE lines for {metric}"
                self.types[metric] = kind
            elif line and not line.startswith("#"):
                series = _parse_series(line)
                # To Prometheus an empty label is an absent one.
                key = (series.metric, frozenset(pair for pair in series.labels.items() if pair[1]))
                assert key not in seen, f"a series stands twice: {line!r}"
                seen.add(key)
                self.series.append(series)

    @classmethod
    def read(cls, path: Path) -> "Textfile":
        return cls(path.read_bytes())

    def select(self, metric: str | None = None, /, **labels: str) -> list[Series]:
        """The series of this metric, or of any, that have these labels."""
        return [series for series in self.series
                if metric in (None, series.metric) and labels.items() <= series.labels.items()]

    def totals(self) -> Totals:
        return {(series.metric, frozenset(series.labels.items())): series.value
                for series in self.series if self.types[series.metric] == "counter"}

    def one(self, metric: str, /, **labels: str) -> Series:
        found = self.select(metric, **labels)
        assert len(found) == 1, f"{len(found)} series match {metric} {labels} in\n{self.text}"
        return found[0]

    def value(self, metric: str, /, **labels: str) -> float:
        return self.one(metric, **labels).value
