"""The measuring step: choose the loads, hand the modes to a schedule, and conclude."""

import math
from collections.abc import Sequence

from recqual.analysis.capacity_search import typable
from recqual.core.config.modes import Mode
from recqual.core.config.settings import INHERITED
from recqual.core.errors import ProcessError
from recqual.core.results.entries import Measurement
from recqual.serving import estimates
from recqual.serving.load.conclusions import baseline_of, baseline_side, conclude, gate_of
from recqual.serving.mode_check import FULL_CPU_PCT, check_mode
from recqual.serving.reference import reference_of
from recqual.serving.schedules.base import STEP, Offer
from recqual.serving.schedules.rounds import Rounds, run_rounds
from recqual.serving.subject import Subject, stage

_SHARE_OF_SATURATION = 1 / 3
_CURVE = (0.25, 0.375, 0.5)  # the shares at which one mode is measured when no load is given
_REQUESTS = 480  # p99 has no upper limit with under 459
_LEAST_WINDOW_S = 4


def measure_modes(subject: Subject, modes: Sequence[Mode]) -> None:
    settings = subject.host.settings

    def run() -> None:
        objections = {mode.label: objection_to(subject, mode) for mode in modes}
        usable = [mode for mode in modes if not objections[mode.label]]
        loads, source = loads_of(subject, usable, estimates.is_first_look(settings, len(modes)))
        every = [_rounds(subject, modes, usable, qps, loads) for qps in loads]
        with reference_of(subject) as reference, stage(subject, "benchmarking"):
            run_rounds(every, reference, source)
        for qps, rounds in zip(loads, every, strict=True):
            conclude(rounds, modes, qps, objections)

    subject.once(STEP, None, run)


def _rounds(
    subject: Subject, modes: Sequence[Mode], usable: Sequence[Mode], qps: float, loads: list[float]
) -> Rounds:
    settings, seconds = subject.host.settings, _duration_s(subject, usable, qps, loads)
    offers = {mode.label: Offer(mode, qps, seconds) for mode in usable}
    pairs = []
    for mode in usable:
        # The first mode's settings of threads are set against the first of them.
        baseline = baseline_of(mode, modes) or modes[0]
        if baseline is not mode and baseline.label in offers:
            pairs.append(
                (offers[baseline.label], offers[mode.label], gate_of(settings, mode, modes))
            )
    return Rounds(subject, list(offers.values()), pairs, estimates.repeats(settings, len(modes)))


def _duration_s(subject: Subject, modes: Sequence[Mode], qps: float, loads: list[float]) -> float:
    settings, baseline = subject.host.settings, baseline_side(subject, subject.modes[0])
    if baseline and not settings.is_given("duration"):
        return baseline.at(baseline.nearest_load(qps))[0].duration_s
    if estimates.is_first_look(settings, len(subject.modes)):
        # Whole seconds, with enough requests in all repeats to bound p99, if there is time.
        share_s = estimates.FIRST_LOOK_S / qps / sum(1 / each for each in loads)
        seconds = min(_REQUESTS / qps, share_s) / estimates.FIRST_LOOK_REPEATS
        return float(max(_LEAST_WINDOW_S, math.ceil(seconds)))
    return estimates.duration_s(settings, len(modes))


def objection_to(subject: Subject, mode: Mode) -> str | None:
    try:
        checked = check_mode(subject, mode)
    except ProcessError as error:
        return str(error)
    return checked.objection or checked.unready


def calibrated_qps(saturation: float, share: float = _SHARE_OF_SATURATION) -> float:
    """At most the share, in two digits, so that it can be typed as `--qps`."""
    qps = saturation * share
    step = 10.0 ** (math.floor(math.log10(qps)) - 1)
    return float(f"{math.floor(qps / step) * step:.2g}")


def loads_of(
    subject: Subject, modes: Sequence[Mode], is_curve: bool = False
) -> tuple[list[float], str]:
    """And where they came from."""
    configuration, baseline = subject.host.configuration, baseline_side(subject, subject.modes[0])
    qps = configuration.settings.qps
    if baseline and (not qps or configuration.source("qps") == INHERITED):
        return qps or baseline.loads, f"the load of run {baseline.run_id}"
    if qps:
        return qps, configuration.place("qps")
    checks = [each for mode in modes if (each := check_mode(subject, mode)).saturation_qps]
    made = [each for each in subject.recorded(Measurement) if each.purpose == "serving"]
    if made and not made[0].process:  # by release 0.1.0, whose calibration is not in the record
        return [made[0].target_qps], made[0].load_source
    if not checks:
        return [], ""
    slowest = min(checks, key=lambda each: each.saturation_qps or 0)
    saturation, cpu_pct = slowest.saturation_qps or 0, slowest.saturation_cpu_pct
    reached = f"{typable(saturation):g} QPS" + (
        "" if cpu_pct is None else f", at {cpu_pct:.0f}% CPU"
    )
    if cpu_pct is not None and cpu_pct < FULL_CPU_PCT:
        subject.note(
            f"{slowest.label} saturated at {reached}, so the load that was calibrated is low for "
            "this machine. Other processes, too few threads or the client held it back."
        )
    source, settings = f"{slowest.label}'s saturation ({reached})", configuration.settings
    if subject.modes[1:] and not settings.slo_p99_ms:  # more requests narrow a ratio
        return [calibrated_qps(saturation, 1 / 2)], f"half of {source}"
    if settings.slo_p99_ms or not is_curve:
        return [calibrated_qps(saturation)], f"a third of {source}"
    loads = [calibrated_qps(saturation, share) for share in _CURVE]
    # A slow server gets fewer loads, so that each still has its requests.
    while loads[2:] and sum(_REQUESTS / each for each in loads) > estimates.FIRST_LOOK_S:
        del loads[0]
    return loads, f"up to half of {source}"
