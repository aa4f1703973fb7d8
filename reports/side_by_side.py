"""Two runs, or two hosts, as lines of the table of comparisons: A, B and B ÷ A."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from recqual.core.results.entries import Comparison, Served
from recqual.core.results.judge import Rules, compare, scaled
from recqual.core.results.metrics import MEAN_LATENCY, RECORDS_PER_S
from recqual.core.results.pairs import Pair
from recqual.core.results.points import ModeResults, Result
from recqual.core.results.runs import TwoRuns
from recqual.reports import units, wording
from recqual.reports.document import Table, numbers
from recqual.reports.sections import comparisons
from recqual.reports.sections.comparisons import Compared, Line

_Names = tuple[str, str]
_RUNS = ("A", "B")


def table(groups: Iterable[Compared], names: _Names = _RUNS) -> Table:
    return comparisons.table(groups, ["", *numbers(*names)], f"{names[1]} ÷ {names[0]}")


def of_runs(runs: TwoRuns, margin_pct: float) -> list[Compared]:
    rules = replace(Rules.of_run(runs.after, max(1, len(runs.points))), margin_pct=margin_pct)
    found = [at_load(*point, compare(Pair(*point), rules)) for point in runs.points]
    found += [capacities(*pair) for pair in runs.capacities]
    hosts = [after.served.host for _, after in runs.points]
    hosts += [after.served.host for _, after in runs.capacities]
    if len(set(hosts)) > 1:
        return [replace(t, title=f"{t.title} on {h}") for t, h in zip(found, hosts, strict=True)]
    return found


def at_load(
    before: Result, after: Result, ratios: list[Comparison], names: _Names = _RUNS
) -> Compared:
    sides, judged, lines = (before, after), {each.metric: each for each in ratios}, []
    for metric in Rules(metrics=after.metrics).measured(*sides):
        if metric is not RECORDS_PER_S:
            name = ", ".join(filter(None, (metric.label, metric.unit)))
            figures = (units.figure(side.figure(metric)) for side in sides)
            lines.append(Line([name, *figures], judged.get(metric.name)))
    # In an open loop the records a second have no ratio, and are shown all the same.
    flow, rates = judged.get(RECORDS_PER_S.name), list(map(_records_per_s, sides))
    lines.append(Line([RECORDS_PER_S.label, *map(units.figure, rates)], flow))
    quotas = [next((w.cpu.quota_cores for w in side.samples if w.cpu), None) for side in sides]
    if quotas[0] and quotas[1]:
        a, b = (units.figure(r and q and r / q) for r, q in zip(rates, quotas, strict=True))
        per_core = scaled(flow, RECORDS_PER_S, quotas[0] / quotas[1]) if flow else None
        lines.append(Line(["… per quota core", a, b], per_core))
    loads = _once(*(units.at_load(side.target_qps or 0) for side in sides))
    repeats = _once(*(units.counted(side.repeats, "repeat") for side in sides))
    about = ", ".join([f"at {loads}", repeats, *_quotas(*quotas)])
    remarks = [
        doubt for run, side in zip(names, sides, strict=True) for doubt in _doubts(run, side)
    ]
    return Compared(_title(before.served, after.served), about, lines, remarks)


def _records_per_s(side: Result) -> float | None:
    return side.figures.records_per_s if side.figures and not side.flaw(MEAN_LATENCY) else None


def _doubts(run: str, side: Result) -> Iterator[str]:
    windows = side.samples
    counts = {
        "was unstable": sum(each.stable is False for each in windows),
        "was limited by the client": sum(bool(each.client_limit) for each in windows),
        "had no outputs checked": sum(not each.outputs_checked for each in windows),
    }
    for what, count in counts.items():
        if count:
            yield f"{run} {what} in {count} of {units.counted(len(windows), 'window')}."


def capacities(
    before: ModeResults, after: ModeResults, names: _Names = _RUNS, alike: bool = True
) -> Compared:
    (old, of_a), (new, of_b) = _confirmed(names[0], before), _confirmed(names[1], after)
    lines = []
    for name in ("QPS", "QPS per quota core", "records a second", "… per quota core"):
        a, b = old.get(name), new.get(name)
        ratio = b / a if a and b and alike else None
        lines.append(Line([name, units.rate(a), units.rate(b)], None, ratio))
    goals = [
        " and ".join(wording.goals_of(s.capacity).values()) for s in (before, after) if s.capacity
    ]
    about = ", ".join(
        [f"capacity at {_once(*goals)}", *_quotas(before.quota_cores, after.quota_cores)]
    )
    remarks = [of_a, of_b]
    if old and new and alike:
        remarks.append("These ratios have no interval: each run made only one search.")
    return Compared(_title(before.served, after.served), about, lines, remarks)


def _confirmed(run: str, side: ModeResults) -> tuple[dict[str, float | None], str]:
    """A capacity's figures by their lines, and how sure they are. Unconfirmed, it has none."""
    found = side.capacity
    assert found
    if found.verdict != "passed" or not found.qps:
        return {}, f"{run} has no confirmed capacity: {' '.join(found.reason.split())}"
    figures = {"QPS": found.qps, "records a second": found.records_per_s}
    if cores := side.quota_cores:
        figures["QPS per quota core"] = found.qps / cores
        figures["… per quota core"] = found.records_per_s and found.records_per_s / cores
    p99 = f"{units.ms(found.p99_us)} ms ({units.span(found.p99_interval_us)})"
    return figures, f"{run}'s QPS: {found.certainty.rstrip('.')}; p99 {p99}."


def _quotas(before: float | None, after: float | None) -> list[str]:
    return [f"quota of {_once(f'{before:g}', f'{after:g}')} cores"] if before and after else []


def _title(a: Served, b: Served) -> str:
    return f"{_once(a.model, b.model)}, {_once(a.case, b.case)}, {_once(a.label, b.label)}"


def _once(before: str, after: str) -> str:
    return before if before == after else f"{before} → {after}"
