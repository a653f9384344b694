"""From the results' JSON to the ratios that have targets, and to charts as text and as plots."""

from typing import Any, Iterator

from .monitors import ENGINES, PERF, PERF_BPF
from .plots import Spreads

Results = dict[str, Any]


def _ratio(spreads: Spreads, ours: str, peer: str) -> float:
    return spreads[ours]["median"] / spreads[peer]["median"]


def _ratios(results: Results) -> Iterator[tuple[str, float, float]]:
    added = results.get("switch", {}).get("added_us", {})
    for engine, peer, target in (("cgroup", PERF, 1.0), ("shared", PERF_BPF, 0.6)):
        if peer in added:
            yield f"added to a switch, {engine} / {peer}", _ratio(added, engine, peer), target

    sizes = {size["cgroups"]: size for size in results.get("scale", [])}
    for key, what in (("interval_cpu_ms", "CPU for an interval"), ("pss_mib", "memory")):
        for engine in ENGINES if 1000 in sizes else ():
            yield f"{what} at 1,000, {engine} / {PERF}", _ratio(sizes[1000][key], engine, PERF), 0.5
        if 500 in sizes and 5000 in sizes:
            few, many = (sizes[count][key]["shared"]["median"] / count for count in (500, 5000))
            yield f"{what} for each cgroup, shared, 5,000 / 500", many / few, 1.2

    for each in results.get("startup", []):
        for pace in each["comparisons"]:
            yield (f"a start, {each['engine']} / empty hooks, {each['watched']:,} watched, "
                   f"{pace['pause_seconds']:g} s apart", pace["ratio"], each["target_ratio"])


def targets(results: Results) -> list[Results]:
    return [{"work": work, "ratio": ratio, "at_most": target} for work, ratio, target in _ratios(results)]


def charts(results: Results) -> Iterator[tuple[str, str, dict[str, Spreads]]]:
    """Each one's file name, title and groups."""
    if "switch" in results:
        yield "switch", "Added to a switch between two cgroups, µs", {"": results["switch"]["added_us"]}
    if "redis" in results:
        yield "redis", "redis, requests a second", {"": results["redis"]["requests_per_second"]}
    for name, title, key in (("interval", "CPU time for one interval, ms", "interval_cpu_ms"),
                             ("memory", "Proportional set size, MiB", "pss_mib")):
        if "scale" in results:
            yield name, title, {f"{size['cgroups']:,} cgroups": size[key] for size in results["scale"]}


def print_tables(results: Results) -> None:
    for _, title, groups in charts(results):
        print(f"{title:<46}{'median':>10}   quartiles")
        for heading, group in groups.items():
            for name, spread in group.items():
                print(f"  {heading:<16}{name:<28}{spread['median']:>10.2f}   "
                      f"{spread['first_quartile']:.2f} to {spread['third_quartile']:.2f}")
        print()
    for each in results["targets"]:
        verdict = "met" if each["ratio"] <= each["at_most"] else "MISSED"
        print(f"{each['work']:<62}{each['ratio']:>6.2f}   at most {each['at_most']:.2f}: {verdict}")
