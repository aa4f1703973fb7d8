"""What a capacity search and its confirming run amount to, in figures and in words."""

import itertools
from dataclasses import dataclass

from recqual.analysis.capacity_curve import LEAST_READINGS, Reading, load_interval, nearby
from recqual.analysis.capacity_search import TOLERANCE_POINTS, Search, typable
from recqual.analysis.statistics.intervals import percentile_interval
from recqual.core.config.modes import Mode
from recqual.core.results.entries import Capacity, Measurement
from recqual.core.results.entries.measuring import Judgement
from recqual.serving.load.conclusions import note_memory_growth
from recqual.serving.load.figures import ranked_latencies, stored_requests
from recqual.serving.load.slo import judge_slo
from recqual.serving.model_under_test import ModelUnderTest


@dataclass(frozen=True)
class Outcomes:
    search: Search
    windows: list[Measurement]
    abnormal_confirmation: str | None  # the cause, if it was so both times


def judge_capacity(subject: ModelUnderTest, mode: Mode, outcomes: Outcomes) -> Capacity:
    found = outcomes.search
    qps, limit, reach = found.answer()
    capacity = Capacity(
        **subject.key(mode),
        cpu_target_pct=found.goal.cpu_pct,
        slo_p99_ms=found.goal.p99_ms,
        verdict="inconclusive",
        reason="",
        search=reach,
        limit=limit,
        probes=len(found.probes) + bool(found.abnormal),
        missed_qps=found.missed_above(qps or 0),
    )
    if qps is None:
        capacity.verdict, capacity.reason = _not_reached(subject, mode, outcomes)
        return capacity
    if outcomes.abnormal_confirmation:
        capacity.reason = (
            f"the confirming run at {qps:g} QPS was abnormal twice: "
            f"{outcomes.abnormal_confirmation}\nUse a quieter machine, or a lower target."
        )
        return capacity
    confirming = [each for each in outcomes.windows if each.purpose == "confirmation"]
    _add_figures(subject, capacity, confirming)
    _add_certainty(capacity, found, qps)
    capacity.verdict, capacity.reason = _confirmed(subject, mode, capacity, confirming)
    _note_doubts(subject, mode, outcomes)
    return capacity


def _add_figures(
    subject: ModelUnderTest, capacity: Capacity, confirming: list[Measurement]
) -> None:
    window = confirming[-1]
    # An SLO counts every valid attempt, so the p99 beside its verdict must.
    pooled = [w for w in confirming if not w.void] if capacity.slo_p99_ms else [window]
    results = stored_requests(subject.host.folder, pooled)
    p99 = percentile_interval(list(map(ranked_latencies, results)), 0.99)
    capacity.qps, capacity.records_per_s = window.target_qps, window.records_per_s
    capacity.cpu_pct = window.cpu.pct_mean if window.cpu else None
    capacity.p99_us, capacity.p99_interval_us = p99.value, p99
    capacity.requests = sum(w.total for w in pooled)
    capacity.outputs_checked = window.outputs_checked


def _add_certainty(capacity: Capacity, found: Search, qps: float) -> None:
    if capacity.limit == "cpu" and capacity.cpu_target_pct:
        readings = found.readings + ([Reading(qps, capacity.cpu_pct)] if capacity.cpu_pct else [])
        interval = capacity.qps_interval = load_interval(readings, capacity.cpu_target_pct)
        if interval.low and interval.high:
            capacity.certainty = (
                f"95%: {typable(interval.low):g} to {typable(interval.high):g} QPS, "
                "from the variation of the probes and the confirming run"
            )
        elif len(nearby(readings, qps)) < LEAST_READINGS:
            capacity.certainty = f"no interval: too few probes were near. Start at --qps {qps:g}"
        else:
            capacity.certainty = "no interval: the probes vary too much. Use a longer --duration"
    elif capacity.missed_qps:
        capacity.certainty = f"a probe at {capacity.missed_qps:g} QPS missed the SLO"
    else:
        top = max(probe.qps for probe in found.probes)
        capacity.certainty = f"a lower limit: no probe missed the SLO, up to {top:g} QPS"


def _confirmed(
    subject: ModelUnderTest, mode: Mode, capacity: Capacity, confirming: list[Measurement]
) -> tuple[Judgement, str]:
    qps, target, cpu_pct = confirming[-1].target_qps, capacity.cpu_target_pct, capacity.cpu_pct
    said, doubts = [], []
    if target and cpu_pct is not None:
        off = cpu_pct - target
        said.append(f"CPU was {cpu_pct:.1f}% against a target of {target:g}%")
        if (abs(off) if capacity.limit == "cpu" else off) > TOLERANCE_POINTS:
            doubts.append(
                f"That is {abs(off):.1f} points off, and {TOLERANCE_POINTS:g} are allowed: the "
                "cost of a request differed from the probes'. A quieter machine, or a longer "
                "--warmup and --duration, would settle it."
            )
    if capacity.slo_p99_ms:
        judged = judge_slo(subject, mode, [w for w in confirming if not w.void])
        finding, _, remedy = judged.reason.partition("\n")
        said.append(finding)
        if judged.verdict != "passed":
            lower = (
                "A longer --duration lets the probes see more of the tail; or check a lower load "
                f"with -m serving --qps {typable(0.85 * qps):g}."
            )
            remedy = remedy.replace("settle it: --duration", "settle it: --confirm-duration")
            doubts.append(remedy if "--" in remedy else f"{remedy} {lower}".strip())
    if capacity.search == "not reached":
        doubts.append(f"No probe reached a limit. Start higher: --qps {typable(2 * qps):g}.")
    reason = "\n".join([f"in the confirming run at {qps:g} QPS, {', and '.join(said)}", *doubts])
    return "inconclusive" if doubts else "passed", reason


def _not_reached(subject: ModelUnderTest, mode: Mode, outcomes: Outcomes) -> tuple[Judgement, str]:
    found = outcomes.search
    target, readings = found.goal.cpu_pct, found.readings
    if found.abnormal:
        ended = f"the search ended, since {found.abnormal.qps:g} QPS was abnormal twice"
        return "inconclusive", f"{ended}: {found.cause}\n{_after_abnormal(found)}".strip()
    lowest = min(found.probes, key=lambda probe: probe.qps)
    if lowest.misses:
        window = [each for each in outcomes.windows if each.target_qps == lowest.qps][-1]
        judged = judge_slo(subject, mode, [window])
        return "failed" if judged.verdict == "failed" else "inconclusive", (
            f"no load met the SLO. At the lowest, {lowest.qps:g} QPS, {judged.reason}\n"
            "To search lower, start there with --qps and use a longer --duration."
        )
    assert target
    if not readings:
        return (
            "inconclusive",
            "the server's process used no CPU time. Does another process do its work?",
        )
    nearest = min(readings, key=lambda each: abs(each.cpu_pct - target))
    remedy = (
        f"Start higher: --qps {typable(2 * nearest.qps):g}."
        if nearest.cpu_pct < target
        else "The server may use that much when idle. Raise --cpu-target, or lower --qps."
    )
    return "inconclusive", (
        f"{target:g}% CPU was not reached: the nearest probe had {nearest.cpu_pct:.1f}% at "
        f"{nearest.qps:g} QPS\n{remedy}"
    )


def _after_abnormal(found: Search) -> str:
    probe, target = found.abnormal, found.goal.cpu_pct
    assert probe
    if probe.fault:
        return ""  # an invalid window names its own remedy
    if not probe.overload:
        return (
            "Something else changed the server's cost. Use a quieter machine or a longer --warmup."
        )
    top = max(found.readings, default=None)
    sound = (
        f"The highest valid probe had {top.cpu_pct:.1f}% CPU at {top.qps:g} QPS. " if top else ""
    )
    if target and probe.cpu_pct is not None and probe.cpu_pct < target:
        return (
            f"{sound}The server fell behind at {probe.cpu_pct:.1f}% CPU, short of {target:g}%. "
            "Give it more threads, fewer `cpus` or a quieter machine, or lower --cpu-target."
        )
    return f"{sound}Start lower, with --qps {typable(probe.qps / 2):g}, or raise --timeout-ms."


def _note_doubts(subject: ModelUnderTest, mode: Mode, outcomes: Outcomes) -> None:
    window, found = outcomes.windows[-1], outcomes.search
    where = f"{mode.label}'s confirming run"
    note_memory_growth(subject, window)
    if window.client_limit:
        subject.note(f"{where}: the client was the limit: {window.client_limit}.")
    if window.stable is False:
        subject.note(f"{where} was unstable: its cost per record moved by {window.movement:.0%}.")
    for first, again in itertools.pairwise(outcomes.windows):
        if again.attempt > 1:
            causes = "".join(f" {count} × {cause}." for cause, count in first.causes.items())
            abnormal = f"{mode.label} was abnormal at {first.target_qps:g} QPS"
            subject.note(f"{abnormal}, and ran there again.{causes}")
    if found.abnormal:
        subject.note(
            f"{mode.label}'s search ended early, at {found.abnormal.qps:g} QPS: {found.cause}."
        )
