"""What one load's windows amount to: a point for each mode, comparisons, and the targets."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence

from recqual.analysis.statistics.intervals import (
    LEAST_REPEATS,
    UNKNOWN,
    Interval,
    mean_interval,
    percentile_interval,
)
from recqual.core.results import judge
from recqual.core.results.baseline import computes_otherwise, judge_against, side_in_baseline
from recqual.core.results.entries import (
    Comparison,
    Cpu,
    Figures,
    InstanceFigures,
    Latency,
    Place,
    Point,
    Ranked,
    SloJudged,
)
from recqual.core.results.entries.measuring import CACHES_FILL_S
from recqual.core.results.metrics import CPU_PER_RECORD, MEAN_LATENCY, P99_LATENCY, Metric
from recqual.core.results.pairs import drift_of
from recqual.core.results.targets import judge_window
from recqual.serving.arms.server import ServerArm
from recqual.serving.collectors.memory import MemoryCollector
from recqual.serving.experiment import Experiment, Match
from recqual.serving.load.clients import run_load
from recqual.serving.load.figures import (
    instance_figures,
    load_figures,
    ranked_latencies,
    stored_requests,
)
from recqual.serving.load.plan import Load
from recqual.serving.load.slo import judge_slo
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.priming import prime

_MOST_DRIFT_COVERED = 0.15  # more is worth a word, however wide the interval is
_SHARED = {"load_source", "arrivals", "batch", "max_inflight", "client", "schedule"}


def conclude(experiment: Experiment, arms: Sequence[ServerArm]) -> None:
    subject, host = experiment.subject, experiment.subject.host
    for arm in (arm for arm in arms if arm.windows()):
        point = summarise(arm)
        point.memory_growth = _leak(arm)
        point.is_drift_covered = _is_drift_covered(arm, point)
        host.record(point)
        _note_doubts(subject, point)
        if slo := slo_of(arm):
            host.record(slo)
        if before := side_in_baseline(host.recorded(), point, arm.qps):
            is_changed = computes_otherwise(host.recorded(), point)
            terms = experiment.rules, host.settings
            unchecked = arm.checked.obstacle_to_gates if is_changed else None
            host.record(judge_against(before, arm.side(), *terms, unchecked))
    for match in experiment.of_modes:
        record_comparison(experiment, match)
    if (tried := [arm for arm in arms if not arm.mode.is_control])[1:]:
        host.record(ranked := rank(experiment, tried))
        _compare_threads(experiment, tried, ranked)


def record_comparison(experiment: Experiment, match: Match) -> Comparison:
    """Record it by every metric, and give that of the primary one."""
    subject, found = experiment.subject, experiment.findings(match)
    baseline, candidate, main = match.baseline.mode, match.candidate.mode, judge.primary_of(found)
    for each in found:
        subject.host.record(each)
    at = f" at {_load(main.target_qps)}" if main.marker == "serving" else ""
    # The primary metric alone would hide a mode that saves CPU and answers slowly, or the reverse.
    others = (each for each in found if each.verdict in {"better", "worse"} - {main.verdict})
    if against := [f"{c.verdict} in {c.metric_label} (×{c.ratio:.2f})" for c in others]:
        subject.note(
            f"Unlike its primary metric, {candidate.label} is {', '.join(against)}, "
            f"against {baseline.label}{at}."
        )
    if candidate.is_control and main.low and main.high:
        is_off = not main.low <= 1 <= main.high
        doubt = " That excludes 0, so do not trust changes of this size." if is_off else ""
        subject.note(
            f"The noise floor{at}: {baseline.label} against itself is "
            f"{main.low - 1:+.1%} to {main.high - 1:+.1%} in {main.metric_label}.{doubt}"
        )
    elif not candidate.is_control and baseline.set_up == candidate.set_up:
        subject.note(
            f"{baseline.label} and {candidate.label} have the same set-up, so any difference "
            "between them is noise. Check that the mode includes your change."
        )
    return main


def rank(experiment: Experiment, arms: Sequence[ServerArm]) -> Ranked:
    """One ranking for modes, threads and tuned settings: by the primary metric, within the SLO."""
    sides, rules = [arm.side() for arm in arms], experiment.rules
    metric, slos = rules.primary(*sides), list(map(slo_of, arms))
    out = [why_broken(a, metric) or why_too_slow(slo) for a, slo in zip(arms, slos, strict=True)]
    places = []
    for number, ratio, is_beaten in judge.rank(sides, list(map(bool, out)), rules):
        arm, slo = arms[number], slos[number]
        places.append(
            Place(
                mode=arm.mode.name,
                threads=arm.mode.threads,
                value=sides[number].figure(metric),
                ratio=ratio,
                p99_us=summarise(arm).intervals.get("p99", UNKNOWN) if arm.windows() else UNKNOWN,
                slo=slo.verdict if slo else None,
                out=out[number],
                is_beaten=is_beaten,
            )
        )
    key = experiment.subject.key()
    return Ranked(**key, target_qps=arms[0].qps, metric=metric.name, places=places)


def slo_of(arm: ServerArm) -> SloJudged | None:
    windows = arm.subject.host.settings.slo_p99_ms and arm.windows()
    return judge_slo(arm.subject, arm.mode, windows) if windows else None


def why_broken(arm: ServerArm, metric: Metric) -> str:
    if not (flaw := arm.side().flaw(metric)):
        return ""
    return next(filter(None, (judge_window(window)[1] for window in arm.samples())), flaw)


def why_too_slow(slo: SloJudged | None) -> str:
    """Its p99 is over the SLO, surely or not. One slow request alone does not reject it."""
    if slo and (slo.verdict == "failed" or slo.over > max(1, slo.requests / 100)):
        return f"{slo.over:,} of {slo.requests:,} requests were over the SLO of {slo.p99_ms:g} ms"
    return ""


def _compare_threads(experiment: Experiment, arms: Sequence[ServerArm], ranked: Ranked) -> None:
    """A mode's other threads are compared with its best."""
    by_name = {(arm.mode.name, arm.mode.threads): arm for arm in arms}
    for name in dict.fromkeys(place.mode for place in ranked.places if place.value):
        best, *others = (place for place in ranked.places if place.mode == name)
        unsure = []
        for other in others:
            match = Match(by_name[name, best.threads], by_name[name, other.threads])
            if record_comparison(experiment, match).verdict != "worse" and not other.out:
                unsure.append(str(other.threads))
        if others and not best.out:
            doubt = f"; no difference from {', '.join(unsure)} was detected" if unsure else ""
            experiment.subject.note(
                f"The best threads for {name} at {_load(ranked.target_qps)} are {best.threads}, "
                f"by {experiment.rules.metrics[ranked.metric].label}{doubt}."
            )


def _load(qps: float) -> str:
    return f"{qps:g} QPS" if qps else "saturation"


def summarise(arm: ServerArm) -> Point:
    """The figures are those of its unbroken windows. What went wrong in its turns counts too."""
    windows, every = arm.windows(), arm.samples()
    results = stored_requests(arm.subject.host.folder, windows)
    runs, figures = list(map(ranked_latencies, results)), load_figures(results)
    for turns in (each for each in every if each.is_for_ratio and each.failure):
        for count in "total", "success", "failure", "dropped":
            figures[count] += getattr(turns, count)
        figures["latency_us"] = Latency()  # the windows' alone would leave those failures out
        figures["causes"] = dict(Counter(figures["causes"]) + Counter(turns.causes))
    percentiles = [50, 95, 99, 99.9] if figures["latency_us"].p999 else [50, 95, 99]
    has_latencies = all(each.has_latencies for each in every if each in windows or each.failure)
    intervals = {f"p{p}": percentile_interval(runs, p / 100) for p in percentiles if has_latencies}
    for name in sorted(windows[0].values.keys() - {P99_LATENCY.name}):  # which has one above
        if all(read := [window.values.get(name) or 0.0 for window in windows]):
            intervals["mean" if name == MEAN_LATENCY.name else name] = mean_interval(read)
    judged = [window for window in windows if window.movement is not None]
    wrong = (f"its scores were wrong {w.wrong_outputs}" for w in every if w.wrong_outputs)
    repeats, instances = len({w.repeat for w in windows}), [w.instances for w in windows]
    return Point(
        **arm.subject.key(arm.mode),
        **windows[0].model_dump(include=_SHARED),
        **figures,
        values=arm.side().pooled,
        cpu=_pooled_cpu(windows),
        instances=instance_figures(
            results, instances[0], list(map(_pooled_cpu, zip(*instances, strict=True)))
        ),
        peak_memory_bytes=max((window.peak_memory_bytes or 0) for window in windows) or None,
        outputs_checked=all(w.outputs_checked for w in windows) and not arm.checked.vacuous,
        overload=_first(each.overload for each in every),
        void=_first(wrong) or _first(each.void for each in every),
        client_limit=_first(window.client_limit for window in windows),
        stable=all(window.stable for window in judged) if judged else None,
        movement=max((window.movement or 0.0 for window in judged), default=None),
        repeats=repeats,
        retried=len(windows) - repeats,
        intervals=intervals,
    )


def _is_drift_covered(arm: ServerArm, point: Point) -> bool:
    """Whether the drift, averaged over the windows, is within the family's limit or the interval.

    A gate and an SLO each judge for themselves whether it could turn their answer.
    """
    cost = point.intervals.get(CPU_PER_RECORD.name) or point.intervals.get("mean") or UNKNOWN
    covered = cost.high / cost.value - 1 if cost.value and cost.high else 0.0
    limit = arm.subject.family.declaration.stability.drift_pct / 100
    return drift_of(arm.windows()) <= max(limit, min(covered, _MOST_DRIFT_COVERED))


def _leak(arm: ServerArm) -> Interval | None:
    """One fresh process in many grows evenly by chance, so most of them must. A cache that fills
    looks the same, so it must also go on in a process that has had time to fill one."""
    windows = arm.windows()
    grown = [window.memory_growth for window in windows if window.memory_growth]
    if 2 * len(grown) <= len(windows) or any(window.problem for window in windows):
        return None
    if any(window.leak for window in windows):
        return sorted(grown, key=lambda each: each.value or 0)[len(grown) // 2]
    subject, settings = arm.subject, arm.subject.host.settings
    subject.say(arm.label, f"its memory grew. Checking again after {CACHES_FILL_S:g} s of load")
    limits = settings.timeout_ms, settings.prewarm, settings.max_inflight
    load = Load(arm.qps, arm.duration_s, CACHES_FILL_S, *limits)
    folder = subject.new_folder(arm.label, "memory")
    with subject.serve(arm.mode, folder) as servers:
        prime(subject, servers, arm.primed_by_size)
        result, watch = run_load(subject, servers, load, folder / "load")
    memory = watch.get(MemoryCollector)
    # A server that breaks down under the longer load is not cleared by it.
    return memory.growth(result) if memory and not result.causes else grown[0]


def note_memory_growth(subject: ModelUnderTest, found: Figures) -> None:
    if (growth := found.leak) and growth.value and growth.high:
        subject.note(
            f"its memory grew with every request, by {growth.value / 1024:,.0f} KiB "
            f"(95%: {max(0, growth.low or 0) / 1024:,.0f} to {growth.high / 1024:,.0f}), or "
            f"{growth.value * found.actual_qps * 60 / 2**20:,.0f} MiB a minute. "
            f"It still did after {CACHES_FILL_S:g} s of load.",
            _where(found),
        )


def _where(found: Figures) -> str:
    return f"{found.label} at {found.target_qps:g} QPS" if found.target_qps else found.label


def _note_doubts(subject: ModelUnderTest, point: Point) -> None:
    note_memory_growth(subject, point)
    if point.client_limit:
        subject.note(f"the client was the limit: {point.client_limit}.", _where(point))
    if point.cpu and point.is_throttled:
        subject.note(
            f"its CPU quota throttled it for {point.cpu.throttled_s:.2f} s, which adds to its "
            "latency. Raise the quota, or give it no more threads than the quota has cores.",
            _where(point),
        )
    if point.has_drift_that_matters:
        subject.note(
            f"{_where(point)} was unstable: its cost per record moved by {point.movement:.0%} "
            "within a window. A quieter machine or a longer --duration would make it stable."
        )
    is_judged = (point.client, point.schedule) == ("recqual", "windows")
    if is_judged and point.stable is None and point.repeats < LEAST_REPEATS and not point.failure:
        subject.note("too few requests to judge stability. Use a longer --duration.", _where(point))


def _pooled_cpu(figures: Sequence[Figures | InstanceFigures]) -> Cpu | None:
    windows = [each.cpu for each in figures if each.cpu]
    if not windows:
        return None
    per_record = [each.us_per_record for each in windows if each.us_per_record]
    throttled = [each.throttled_s for each in windows if each.throttled_s is not None]
    return Cpu(
        quota_cores=windows[0].quota_cores,
        cores_mean=statistics.fmean(each.cores_mean for each in windows),
        cores_max=max(each.cores_max for each in windows),
        pct_mean=statistics.fmean(each.pct_mean for each in windows),
        pct_max=max(each.pct_max for each in windows),
        us_per_record=statistics.fmean(per_record) if per_record else None,
        throttled_s=sum(throttled) if throttled else None,
    )


def _first(remarks: Iterable[str | None]) -> str | None:
    return next(filter(None, remarks), None)
