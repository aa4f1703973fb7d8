"""What one load's windows amount to: a point for each mode, comparisons, and the targets."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

from recqual.analysis.statistics.intervals import Interval, mean_interval, percentile_interval
from recqual.core.config.modes import Mode
from recqual.core.config.settings import Settings
from recqual.core.results.baseline import judge_against
from recqual.core.results.compare import AtLoad, Gate
from recqual.core.results.entries import (
    BaselineUsed,
    Comparison,
    Cpu,
    Figures,
    InstanceFigures,
    Measurement,
    ModeChecked,
    Point,
    Served,
)
from recqual.core.results.metrics import METRICS
from recqual.core.results.sides import Side, last_attempts
from recqual.serving.load.figures import instance_figures, load_figures, ranked_latencies
from recqual.serving.load.ranking import rank
from recqual.serving.load.slo import judge_slo
from recqual.serving.load.window import note_memory_growth, stored_requests
from recqual.serving.mode_check import check_mode
from recqual.serving.schedules.base import Offer
from recqual.serving.schedules.rounds import Pair, Rounds
from recqual.serving.subject import Subject


def conclude(
    rounds: Rounds, modes: Sequence[Mode], qps: float, objections: Mapping[str, str | None]
) -> None:
    subject = rounds.subject
    settings, record = subject.host.settings, subject.host.record
    offers = {mode.label: Offer(mode, qps, 0) for mode in modes}

    def compare_modes(baseline: Mode, candidate: Mode) -> Comparison:
        pair = offers[baseline.label], offers[candidate.label], gate_of(settings, candidate, modes)
        at_load = rounds.at_load(pair)
        for side, mode in (at_load.before, baseline), (at_load.after, candidate):
            side.objection = objections[mode.label] or side.objection
        return _compare(rounds, pair, at_load)

    for mode in modes:
        if windows := (side := rounds.side(offers[mode.label])).windows:
            record(point := summarise(subject, windows, check_mode(subject, mode)))
            note_doubts(subject, mode, point)
            if settings.slo_p99_ms:
                record(judge_slo(subject, mode, windows))
            if before := baseline_side(subject, mode):
                against = AtLoad(before, before.nearest_load(qps), side, qps)
                record(
                    judge_against(against, settings.metric, settings.margin, settings.gate_margin)
                )
    for mode in modes:
        if baseline := baseline_of(mode, modes):
            note_set_up(subject, baseline, mode, compare_modes(baseline, mode))
    if (tried := [offers[mode.label] for mode in modes if not mode.is_control])[1:]:
        _rank(rounds, tried, objections)


def gate_of(settings: Settings, candidate: Mode, modes: Sequence[Mode]) -> Gate | None:
    is_gated = settings.gate and baseline_of(candidate, modes) and not candidate.is_control
    return Gate(str(settings.gate), settings.gate_margin) if is_gated else None


def note_set_up(subject: Subject, baseline: Mode, candidate: Mode, found: Comparison) -> None:
    if candidate.is_control:
        if found.low and found.high:
            doubt = " That excludes 0, so distrust changes of this size." * (
                not found.low <= 1 <= found.high
            )
            at = f" at {_load(found.target_qps)}" * (METRICS[found.metric].marker == "serving")
            subject.note(
                f"The noise floor{at}: {baseline.label} against itself is "
                f"{found.low - 1:+.1%} to {found.high - 1:+.1%} "
                f"in {METRICS[found.metric].label}.{doubt}"
            )
    elif baseline.set_up == candidate.set_up:
        subject.note(
            f"{baseline.label} and {candidate.label} are set up alike, so any difference between "
            "them is noise. Check that the mode holds your change."
        )


def side_of(subject: Subject, mode: Mode, objection: str | None = None) -> Side:
    windows = [w for w in subject.recorded(Measurement, mode) if w.purpose == "serving"]
    return Side("", Served(**subject.key(mode)), windows, objection)


def baseline_side(subject: Subject, mode: Mode) -> Side | None:
    """What the run of `--baseline-run` measured of this mode."""
    for used in subject.host.recorded().all(BaselineUsed):
        if windows := used.windows.get(f"{subject.family.name}/{subject.case}/{mode.label}"):
            return Side(used.run_id, windows[0], windows)
    return None


def baseline_of(mode: Mode, modes: Sequence[Mode]) -> Mode | None:
    """The first mode, at the same place in `--threads`. None for the first mode itself."""
    place = [each for each in modes if each.name == mode.name].index(mode)
    return None if mode.name == modes[0].name else modes[place]


def _compare(rounds: Rounds, offers: Pair, pair: AtLoad) -> Comparison:
    """Record the comparison by every metric, and give that of the primary one."""
    subject, gate = rounds.subject, offers[2]
    found = pair.compare(subject.host.settings.metric, subject.host.settings.margin, gate)
    primary = next(each for each in found if each.headline)
    if gate:
        claim = "better" if gate.rule == "better" else f"at most {gate.margin_pct:g}% worse"
        remark = f"{pair.after.label} must be {claim} than {pair.before.label}"
        remark += f" in {METRICS[primary.metric].label}"
        if primary.low and primary.high:
            remark += f": the ratio is {primary.ratio:.3f}"
            remark += f" (95%: {primary.low:.3f} to {primary.high:.3f})."
        primary.gate_reason = f"{remark}\n{primary.gate_reason}".strip()
    for each in found:
        rounds.complete(each, offers)
        subject.host.record(each)
    # The primary metric alone would hide a mode that saves CPU and answers slowly, or the reverse.
    others = (each for each in found if each.verdict in {"better", "worse"} - {primary.verdict})
    if against := [f"{c.verdict} in {METRICS[c.metric].label} (×{c.ratio:.2f})" for c in others]:
        subject.note(
            f"Unlike its primary metric, {pair.after.label} is {', '.join(against)}, "
            f"against {pair.before.label} at {_load(pair.after_qps)}."
        )
    return primary


def _rank(rounds: Rounds, tried: Sequence[Offer], objections: Mapping[str, str | None]) -> None:
    """All in one ranking. A mode's other threads are also compared with its best."""
    subject, ranked = rounds.subject, rank(rounds, tried, objections)
    subject.host.record(ranked)
    offers = {(offer.mode.name, offer.mode.threads): offer for offer in tried}
    for name in dict.fromkeys(place.mode for place in ranked.places if place.value):
        best, *others = (place for place in ranked.places if place.mode == name)
        unsure = []
        for other in others:
            pair = offers[name, best.threads], offers[name, other.threads], None
            if _compare(rounds, pair, rounds.at_load(pair)).verdict != "worse" and not other.out:
                unsure.append(str(other.threads))
        if others and not best.out:
            doubt = f"; {', '.join(unsure)} cannot be told from it" if unsure else ""
            subject.note(
                f"The best threads for {name} at {_load(ranked.target_qps)} are {best.threads}, "
                f"by {METRICS[ranked.metric].label}{doubt}."
            )


def _load(qps: float) -> str:
    return f"{qps:g} QPS" if qps else "saturation"


def summarise(subject: Subject, windows: Sequence[Measurement], checked: ModeChecked) -> Point:
    counted = last_attempts(windows)
    # An SLO counts every attempt's requests, so the figures beside its verdict must.
    pooled = windows if subject.host.settings.slo_p99_ms else counted
    results = [stored_requests(subject, window) for window in pooled]
    runs, figures = list(map(ranked_latencies, results)), load_figures(results)
    percentiles = [50, 95, 99, 99.9] if figures["latency_us"].p999 else [50, 95, 99]
    has_latencies = all(window.has_latencies for window in pooled)
    intervals = {f"p{p}": percentile_interval(runs, p / 100) for p in percentiles if has_latencies}
    for metric in METRICS.values():
        read = pooled if metric.is_from_client else counted if metric.applies(counted) else []
        values = [metric.read(window) or 0.0 for window in read]
        # p99 has its interval from all requests together.
        if read and all(values) and metric.marker == "serving" and metric.name != "p99_latency":
            intervals["mean" if metric.name == "mean_latency" else metric.name] = mean_interval(
                values
            )
    first = counted[0]
    judged = [window for window in counted if window.movement is not None]
    wrong = (f"its scores were wrong {w.wrong_outputs}" for w in windows if w.wrong_outputs)
    return Point(
        **first.model_dump(
            include={
                *subject.key(),
                "mode",
                "threads",
                "load_source",
                "arrivals",
                "batch",
                "max_inflight",
                "client",
                "schedule",
            }
        ),
        **figures,
        cpu=_pooled_cpu(counted),
        instances=instance_figures(
            results,
            first.instances,
            [_pooled_cpu(each) for each in zip(*(w.instances for w in counted), strict=True)],
        ),
        peak_memory_bytes=max((window.peak_memory_bytes or 0) for window in counted) or None,
        memory_growth=_memory_growth(counted),
        outputs_checked=all(window.outputs_checked for window in counted) and not checked.vacuous,
        void=_first(wrong) or _first(window.void for window in counted),
        client_limit=_first(window.client_limit for window in counted),
        stable=all(window.stable for window in judged) if judged else None,
        movement=max((window.movement or 0.0 for window in judged), default=None),
        repeats=len(counted),
        retried=len(windows) - len(counted),
        intervals=intervals,
    )


def _memory_growth(windows: Sequence[Measurement]) -> Interval | None:
    """One fresh process in many grows evenly by chance, so most of them must."""
    grown = [window.memory_growth for window in windows if window.memory_growth]
    if 2 * len(grown) <= len(windows):
        return None
    return sorted(grown, key=lambda each: each.value or 0)[len(grown) // 2]


def note_doubts(subject: Subject, mode: Mode, point: Point) -> None:
    where = f"{mode.label} at {point.target_qps:g} QPS" if point.target_qps else mode.label
    note_memory_growth(subject, point)
    if point.client_limit:
        subject.note(f"the client was the limit: {point.client_limit}.", where)
    if point.stable is False:
        again = ", also when run again" if point.retried else ""
        subject.note(
            f"{where} was unstable{again}: its cost per record moved by {point.movement:.0%} "
            "within a window. A quieter machine or a longer --duration would steady it."
        )
    is_judged = (point.client, point.schedule) == ("recqual", "windows")
    if is_judged and point.stable is None and not point.failure:
        subject.note("too few requests to judge stability. Use a longer --duration.", where)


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
