"""Findings, doubts, SLOs and capacities in words, the same in every format."""

from dataclasses import astuple, replace

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results import attempts, entries, outcomes, points
from recqual.core.results.entries import Comparison, Figures, SloJudged
from recqual.core.results.entry import label
from recqual.core.results.metrics import METRICS
from recqual.core.results.outcomes import Outcome
from recqual.core.results.record import Record
from recqual.core.results.set_up import Difference
from recqual.reports import units

_MOST_DIFFERENCES = 6
_COSTS = {"cpu_per_record", "mean_latency"}


def p99(row: points.Result, unit: str = "") -> str:
    assert row.figures
    found = replace(row.interval("p99") or Interval(), value=row.figures.latency_us.p99)
    return units.estimate(found, unit=unit)


def doubts(row: points.Result) -> list[str]:
    """A reader must know these beside a row's figures."""
    of_p99 = row.figures and doubt(row.figures, row.interval("p99"))
    return [*row.marks, of_p99] if of_p99 else row.marks


def remarks(row: points.Result) -> list[str]:
    return doubts(row) + ([f"{row.slo.verdict}: {slo(row.slo)}"] if row.slo else [])


def doubt(figures: Figures, interval: Interval | None, name: str = "p99") -> str:
    """Why a percentile is less than it looks. Empty if its interval is closed."""
    if getattr(figures.latency_us, name) is None:
        return f"{name} falls on a failed request" if figures.failure else "no request was measured"
    sample = units.counted(figures.total, "request")
    if interval is None:
        return f"{name} of {sample} has no interval"
    if interval.high is not None:
        return ""
    if figures.failure:
        return f"{name} has no upper bound: {figures.failure:,} of {sample} failed"
    return f"too few requests for a {name} confidence interval: {figures.total:,}"


def baseline(pair: Comparison) -> str:
    if pair.baseline_run:
        return f"run {pair.baseline_run}"
    return label(pair.baseline, pair.baseline_threads)


def comparison(pair: Comparison) -> str:
    """The verdict is left out, so that the caller can give it a colour."""
    amount = "" if pair.ratio is None else f" {units.estimate(pair.interval, units.change)}"
    return f"{pair.metric_label}{amount} against {baseline(pair)}"


def changes(row: points.Result) -> list[str]:
    """Against the first mode and against a baseline run, each with what its gate said."""
    found = [(row.change, row.change.gate_verdict)] if row.change else []
    found += [(row.against_run.headline, row.against_run.verdict)] if row.against_run else []
    return [
        f"{verdict(pair.verdict)}: {comparison(pair)}" + (f", gate {gate}" if gate else "")
        for pair, gate in found
    ]


def differences(found: list[Difference]) -> list[str]:
    lines = [
        f"{each.name}: {each.before} → {each.after or 'none'}"
        if each.before is not None
        else f"{each.name}: {each.after}"
        for each in found[:_MOST_DIFFERENCES]
    ]
    return [*lines, f"and {len(found) - len(lines)} more"] if found[len(lines) :] else lines


def tally(checks: list[Outcome]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in outcomes.tally(checks).items())


def verdict(name: str) -> str:
    return name.replace("_", " ")


def slo(judged: SloJudged) -> str:
    """All but its verdict."""
    over = f"{judged.over:,} of {judged.requests:,} over"
    return f"p99 ≤ {judged.p99_ms:g} ms ({judged.source}), {over}"


def observations(record: Record) -> str:
    """Which figures no target judged. Empty if all had one."""
    chosen = {name for name, setting in record.started.settings.items() if setting.value}
    has_slo = "slo_p99_ms" in chosen or bool(record.all(SloJudged))
    if chosen & {"gate", "baseline_run"}:
        return "" if has_slo else "No latency SLO was set, so the latencies are observations."
    if not has_slo:
        return "No latency SLO or gate was set, so these figures are observations."
    return "No gate was set, so the changes are observations." if record.all(Comparison) else ""


def took(record: Record) -> str:
    """Empty if the run has not ended."""
    if (seconds := attempts.duration_s(record)) is None:
        return ""
    every = attempts.run_attempts(record)
    words = f"{'over ' * any(each.ended is None for each in every)}{units.duration(seconds)}"
    return f"{words} in {len(every)} attempts" if every[1:] else words


def explain(check: Outcome) -> str:
    """The reason, and how to see it again."""
    reason = check.reason.rstrip() or "No reason was given."
    if check.reproduce and check.reproduce not in reason:
        return f"{reason}\n  reproduce: {check.reproduce}"
    return reason


def effort(pair: Comparison | entries.VariantCompared | entries.OpsCompared) -> str:
    """How it was measured, and why that ended. Empty if the record does not say."""
    if not (pair.schedule and pair.stopped and pair.seconds):
        return ""
    how = {"interleaved": "in short turns", "windows": "in whole windows"}[pair.schedule]
    if isinstance(pair, Comparison) and pair.turns:
        how += f" ({pair.turns:,} for each side)"
    why = {
        "precise": ", until the interval was within --precision",
        "settled": ", stopped early: the difference is clear",
        "budget": ", until --budget was spent",
        "repeats": "",
    }[pair.stopped]
    repeats = pair.pairs if isinstance(pair, Comparison) else pair.repeats
    if isinstance(pair, Comparison) and pair.ratio is None:
        return f"After {units.duration(pair.seconds)}, there was nothing to compare"
    if isinstance(pair, Comparison) and pair.stopped == "settled" and pair.gate_verdict:
        why = ", stopped early: the gate is decided"
    if isinstance(pair, Comparison) and pair.among > 1:
        why += f"; the interval allows for {pair.among} comparisons"
    return f"{units.counted(repeats, 'repeat')} {how}, {units.duration(pair.seconds)}{why}"


def costs(row: points.Result) -> str:
    """CPU, mean latency and each collector's own metric, where repeats give them intervals."""
    said = []
    for metric in (m for m in row.metrics.values() if m.name not in METRICS.keys() - _COSTS):
        found = row.interval("mean" if metric.name == "mean_latency" else metric.name)
        if found and found.value and found.high:
            scaled = Interval(*(each and each / metric.scale for each in astuple(found)))
            said.append(f"{metric.label} {units.estimate(scaled, units.figure, f' {metric.unit}')}")
    return "; ".join(said)


def capacity(found: entries.Capacity | None) -> str:
    """Only a confirmed load is given as a capacity."""
    if found is None or found.qps is None:
        return "no capacity was found"
    if found.verdict != "passed":
        return f"{units.load(found.qps)} QPS was not confirmed"
    cpu = "" if found.cpu_pct is None else f" at {found.cpu_pct:.1f}% CPU"
    return f"{units.load(found.qps)} QPS{cpu}, p99 {units.ms(found.p99_us)} ms"


def goal(found: entries.Capacity) -> str:
    goals = goals_of(found)
    binds = f", limited by {goals[found.limit]}" if found.limit and len(goals) > 1 else ""
    return " and ".join(goals.values()) + binds


def capacity_marks(search: points.Search) -> list[str]:
    return search.marks if search.verdict == "passed" else []


def capacity_details(found: entries.Capacity | None) -> list[str]:
    """What was looked for, and how sure the answer is."""
    if found is None:
        return []
    lines = [f"Target {goal(found)}: {found.search} in {units.counted(found.probes, 'probe')}"]
    if found.verdict == "passed":
        few = ", too few for an upper limit" if found.p99_interval_us.high is None else ""
        lines += [
            f"QPS: {found.certainty}",
            f"p99: 95%: {units.span(found.p99_interval_us)} ms, "
            f"from {units.counted(found.requests or 0, 'request')}{few}",
        ]
    return lines


def goals_of(found: entries.Capacity) -> dict[str, str]:
    cpu, p99_ms = found.cpu_target_pct, found.slo_p99_ms
    goals = {"cpu": cpu and f"{cpu:g}% CPU", "latency": p99_ms and f"p99 ≤ {p99_ms:g} ms"}
    return {limit: words for limit, words in goals.items() if words}
