"""From the results' JSON to the ratios that have targets, and to charts as text and as plots."""

from typing import Any, Iterator

from .monitors import ENGINES, PERF, PERF_BPF
from .plots import Spreads
from .profile_cost import OURS, PERF as PERF_RECORD

Results = dict[str, Any]


def _ratio(spreads: Spreads, ours: str, peer: str) -> float:
    return spreads[ours]["median"] / spreads[peer]["median"]


def _ratios(results: Results) -> Iterator[tuple[str, float, float]]:
    added = results.get("switch", {}).get("added_us", {})
    for engine, peer, target in (("cgroup", PERF, 1.0), ("shared", PERF_BPF, 0.6)):
        if peer in added:
            yield f"added to a switch, {engine} / {peer}", _ratio(added, engine, peer), target

    sizes = {size["cgroups"]: size for size in results.get("scale", [])}
    cpu, memory = ("interval_cpu_ms", "CPU for an interval"), ("pss_mib", "memory")
    for (key, what), count, target in ((cpu, 10, 1.0), (cpu, 1000, 0.3), (memory, 1000, 0.4)):
        for engine in ENGINES if count in sizes else ():
            yield f"{what} at {count:,}, {engine} / {PERF}", _ratio(sizes[count][key], engine, PERF), target
    for key, what in (cpu, memory) if 1000 in sizes and max(sizes) > 1000 else ():
        few, many = (sizes[count][key]["shared"]["median"] / count for count in (1000, max(sizes)))
        yield f"{what} for each cgroup, shared, {max(sizes):,} / 1,000", many / few, 1.2

    for key, what, target in (("further_us", "CPU for each further sample", 1.0),
                              ("interruption_us", "a sample's pause", 1.25)):
        if key in results.get("profile", {}):
            yield f"{what} / {PERF_RECORD}", _ratio(results["profile"][key], OURS, PERF_RECORD), target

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
