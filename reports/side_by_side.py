"""Two runs, or two hosts, as lines of the table of comparisons: A, B and B ÷ A."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from recqual.core.results.compare import AtLoad
from recqual.core.results.entries import Comparison
from recqual.core.results.metrics import METRICS
from recqual.core.results.runs import TwoRuns
from recqual.core.results.sides import Side
from recqual.reports import units, wording
from recqual.reports.capacity import goals_of
from recqual.reports.document import Table, numbers
from recqual.reports.sections import comparisons
from recqual.reports.sections.comparisons import Compared, Line

_Names = tuple[str, str]
_RUNS = ("A", "B")


def table(groups: Iterable[Compared], names: _Names = _RUNS) -> Table:
    return comparisons.table(groups, ["", *numbers(*names)], f"{names[1]} ÷ {names[0]}")


def of_runs(runs: TwoRuns, margin_pct: float) -> list[Compared]:
    setting = runs.after.started.settings.get("metric")
    primary: str = setting.value if setting else "cpu_per_record"
    found = [at_load(point, point.compare(primary, margin_pct)) for point in runs.points]
    found += [capacities(*pair) for pair in runs.capacities]
    hosts = [point.after.served.host for point in runs.points]
    hosts += [after.served.host for _, after in runs.capacities]
    if len(set(hosts)) > 1:
        return [replace(t, title=f"{t.title} on {h}") for t, h in zip(found, hosts, strict=True)]
    return found


def at_load(point: AtLoad, ratios: list[Comparison], names: _Names = _RUNS) -> Compared:
    ends = {names[0]: (point.before, point.before_qps), names[1]: (point.after, point.after_qps)}
    judged = {each.metric: each for each in ratios}
    lines = []
    # In an open loop the records a second have no ratio, and are shown all the same.
    flow = METRICS["records_per_s"]
    for metric in (
        each for each in METRICS.values() if each.applies(point.counted) or each is flow
    ):
        a, b = (units.figure(side.mean(qps, metric)) for side, qps in ends.values())
        name = ", ".join(filter(None, (metric.label, metric.unit)))
        lines.append(Line([name, a, b], judged.get(metric.name)))
    if point.before.quota_cores and point.after.quota_cores:
        per_core = replace(
            flow, read=lambda w: (w.records_per_s or 0) / w.cpu.quota_cores if w.cpu else None
        )
        a, b = (units.figure(side.mean(qps, per_core)) for side, qps in ends.values())
        ratio = point.ratio(per_core, ratios[0].margin_pct) if flow.name in judged else None
        lines.append(Line(["… per quota core", a, b], ratio))
    loads = _once(*(units.at_load(qps) for _, qps in ends.values()))
    repeats = _once(*(units.counted(len(side.counted(q)), "repeat") for side, q in ends.values()))
    about = ", ".join([f"at {loads}", repeats, *_quotas(point.before, point.after)])
    remarks = [doubt for run, end in ends.items() for doubt in _doubts(run, *end)]
    return Compared(_title(point.before, point.after), about, lines, remarks)


def _doubts(run: str, side: Side, qps: float) -> Iterator[str]:
    windows = side.counted(qps)
    counts = {
        "was unstable": sum(each.stable is False for each in windows),
        "was held back by the client": sum(bool(each.client_limit) for each in windows),
        "had no outputs checked": sum(not each.outputs_checked for each in windows),
    }
    for what, count in counts.items():
        if count:
            yield f"{run} {what} in {count} of {units.counted(len(windows), 'repeat')}."


def capacities(before: Side, after: Side, names: _Names = _RUNS, alike: bool = True) -> Compared:
    (old, of_a), (new, of_b) = _confirmed(names[0], before), _confirmed(names[1], after)
    lines = []
    for name in ("QPS", "QPS per quota core", "records a second", "… per quota core"):
        a, b = old.get(name), new.get(name)
        ratio = b / a if a and b and alike else None
        lines.append(Line([name, units.rate(a), units.rate(b)], None, ratio))
    goals = [" and ".join(goals_of(s.capacity).values()) for s in (before, after) if s.capacity]
    about = ", ".join([f"capacity at {_once(*goals)}", *_quotas(before, after)])
    once = ["These ratios have no interval: each is of one search."] * all((old, new, alike))
    return Compared(_title(before, after), about, lines, [of_a, of_b, *once])


def _confirmed(run: str, side: Side) -> tuple[dict[str, float | None], str]:
    """A capacity's figures by their lines, and how sure they are. Unconfirmed, it has none."""
    found = side.capacity
    assert found
    if found.verdict != "passed" or not found.qps:
        return {}, f"{run} has no confirmed capacity: {' '.join(found.reason.split())}"
    figures = {"QPS": found.qps, "records a second": found.records_per_s}
    if cores := side.quota_cores:
        figures["QPS per quota core"] = found.qps / cores
        figures["… per quota core"] = found.records_per_s and found.records_per_s / cores
    p99 = f"{units.ms(found.p99_us)} ms ({wording.span(found.p99_interval_us)})"
    return figures, f"{run}'s QPS: {found.certainty.rstrip('.')}; p99 {p99}."


def _quotas(before: Side, after: Side) -> list[str]:
    if not (before.quota_cores and after.quota_cores):
        return []
    return [f"quota of {_once(f'{before.quota_cores:g}', f'{after.quota_cores:g}')} cores"]


def _title(before: Side, after: Side) -> str:
    a, b = before.served, after.served
    return f"{_once(a.model, b.model)}, {_once(a.case, b.case)}, {_once(before.label, after.label)}"


def _once(before: str, after: str) -> str:
    return before if before == after else f"{before} → {after}"
