"""Two runs as tables of A, B and B ÷ A, the same for the page and the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from recqual.core.results.compare import AtLoad
from recqual.core.results.entries import Comparison
from recqual.core.results.metrics import METRICS
from recqual.core.results.runs import TwoRuns
from recqual.core.results.sides import Side
from recqual.reports import units, wording

METHOD = (
    "Figures are geometric means over each run's repeats, and a ratio is B ÷ A with Welch's 95% "
    "interval. The interval covers the scatter within each run, not what changed on a machine "
    "between them."
)


@dataclass(frozen=True)
class Line:
    name: str
    before: str
    after: str
    judged: Comparison | None = None
    bare_ratio: float | None = None  # one that no interval can be given for

    @property
    def ratio(self) -> str:
        return units.ratio(self.judged.ratio if self.judged else self.bare_ratio)

    @property
    def interval(self) -> str:
        if self.judged and self.judged.low and self.judged.high:
            return f"{units.ratio(self.judged.low)} to {units.ratio(self.judged.high)}"
        return units.MISSING


@dataclass(frozen=True)
class Table:
    title: str
    about: str
    lines: list[Line]
    remarks: list[str]


def tables(runs: TwoRuns, margin_pct: float) -> list[Table]:
    setting = runs.after.started.settings.get("metric")
    headline: str = setting.value if setting else "cpu_per_record"
    found = [_at_load(point, headline, margin_pct) for point in runs.points]
    found += [_capacity(*pair) for pair in runs.capacities]
    hosts = [point.after.served.host for point in runs.points]
    hosts += [after.served.host for _, after in runs.capacities]
    if len(set(hosts)) > 1:
        return [replace(t, title=f"{t.title} on {h}") for t, h in zip(found, hosts, strict=True)]
    return found


def _at_load(point: AtLoad, headline: str, margin_pct: float) -> Table:
    ends = {"A": (point.before, point.before_qps), "B": (point.after, point.after_qps)}
    judged = {each.metric: each for each in point.compare(headline, margin_pct)}
    lines = []
    # In an open loop the records a second have no ratio, and are shown all the same.
    flow = METRICS["records_per_s"]
    for metric in (each for each in METRICS.values() if each.name in judged or each is flow):
        a, b = (units.figure(side.mean(qps, metric)) for side, qps in ends.values())
        name = ", ".join(filter(None, (metric.label, metric.unit)))
        lines.append(Line(name, a, b, judged.get(metric.name)))
    if point.before.quota_cores and point.after.quota_cores:
        per_core = replace(
            flow, read=lambda w: (w.records_per_s or 0) / w.cpu.quota_cores if w.cpu else None
        )
        a, b = (units.figure(side.mean(qps, per_core)) for side, qps in ends.values())
        ratio = point.ratio(per_core, margin_pct) if flow.name in judged else None
        lines.append(Line("… per quota core", a, b, ratio))
    loads = _once(*(units.at_load(qps) for _, qps in ends.values()))
    repeats = _once(*(units.counted(len(side.counted(q)), "repeat") for side, q in ends.values()))
    about = ", ".join([f"at {loads}", repeats, *_quotas(point.before, point.after)])
    remarks = [*_reasons(lines)]
    remarks += [doubt for run, end in ends.items() for doubt in doubts(run, *end)]
    return Table(_title(point.before, point.after), about, lines, remarks)


def _reasons(lines: list[Line]) -> Iterator[str]:
    """Each once, after the figures that it is about unless that is all of them."""
    judged = [line.judged for line in lines if line.judged]
    for reason in dict.fromkeys(each.reason for each in judged if each.reason):
        about = [METRICS[each.metric].label for each in judged if each.reason == reason]
        yield (
            reason if len(about) == len(judged) else f"{', '.join(dict.fromkeys(about))}: {reason}"
        )


def doubts(run: str, side: Side, qps: float) -> Iterator[str]:
    windows = side.counted(qps)
    counts = {
        "was unstable": sum(each.stable is False for each in windows),
        "was held back by the client": sum(bool(each.client_limit) for each in windows),
        "had no outputs checked": sum(not each.outputs_checked for each in windows),
    }
    for what, count in counts.items():
        if count:
            yield f"{run} {what} in {count} of {units.counted(len(windows), 'repeat')}."


def _capacity(before: Side, after: Side) -> Table:
    (old, of_a), (new, of_b) = _confirmed("A", before), _confirmed("B", after)
    lines = []
    for name in ("QPS", "QPS per quota core", "records a second", "… per quota core"):
        a, b = old.get(name), new.get(name)
        lines.append(Line(name, units.rate(a), units.rate(b), None, b / a if a and b else None))
    about = ", ".join(
        [f"capacity at {_once(_goal(before), _goal(after))}", *_quotas(before, after)]
    )
    remarks = [of_a, of_b] + ["These ratios have no interval: each run searched once."] * all(
        (old, new)
    )
    return Table(_title(before, after), about, lines, remarks)


def _confirmed(run: str, side: Side) -> tuple[dict[str, float], str]:
    """A capacity's figures by their lines, and how sure they are. Unconfirmed, it has none."""
    found = side.capacity
    assert found
    if found.verdict != "passed" or not (found.qps and found.records_per_s):
        return {}, f"{run} has no confirmed capacity: {' '.join(found.reason.split())}"
    figures = {"QPS": found.qps, "records a second": found.records_per_s}
    if cores := side.quota_cores:
        figures["QPS per quota core"] = found.qps / cores
        figures["… per quota core"] = found.records_per_s / cores
    return figures, f"{run}'s QPS: {found.certainty.rstrip('.')}; p99 {_p99(side)}."


def _p99(side: Side) -> str:
    assert side.capacity
    return f"{units.ms(side.capacity.p99_us)} ms ({wording.span(side.capacity.p99_interval_us)})"


def _goal(side: Side) -> str:
    assert side.capacity
    cpu, bound = side.capacity.cpu_target_pct, side.capacity.slo_p99_ms
    goals = [f"{cpu:g}% CPU" if cpu else "", f"p99 ≤ {bound:g} ms" if bound else ""]
    return " and ".join(filter(None, goals))


def _quotas(before: Side, after: Side) -> list[str]:
    if not (before.quota_cores and after.quota_cores):
        return []
    return [f"quota of {_once(f'{before.quota_cores:g}', f'{after.quota_cores:g}')} cores"]


def _title(before: Side, after: Side) -> str:
    a, b = before.served, after.served
    return f"{_once(a.model, b.model)}, {_once(a.case, b.case)}, {_once(before.label, after.label)}"


def _once(before: str, after: str) -> str:
    return before if before == after else f"{before} → {after}"
