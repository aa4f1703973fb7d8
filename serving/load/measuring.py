"""The measuring step: choose the loads, run an experiment at each, and conclude."""

import contextlib
import math
from collections.abc import Callable, Sequence

from recqual.analysis.capacity_search import typable
from recqual.core.config.modes import Mode
from recqual.core.config.settings import INHERITED
from recqual.core.errors import EXPECTED_ERRORS, ProcessError
from recqual.core.results import judge
from recqual.core.results.baseline import loads_in_baseline, side_in_baseline
from recqual.core.results.entries import Comparison, Served
from recqual.core.results.entries.run import StepEnded
from recqual.core.results.pairs import Gate
from recqual.core.results.points import grouped
from recqual.serving import estimates, experiment
from recqual.serving.arms.server import SERVING, ServerArm
from recqual.serving.experiment import Experiment, Match, baseline_of
from recqual.serving.load.conclusions import conclude
from recqual.serving.load.traffic import checked_traffic
from recqual.serving.mode_check import FULL_CPU_PCT, check_mode
from recqual.serving.model_under_test import ModelUnderTest

_SHARE_OF_SATURATION = 1 / 3
_CURVE = (0.25, 0.375, 0.5)  # the shares at which one mode is measured when no load is given
_REQUESTS = 480  # p99 has no upper limit with under 459
_LEAST_WINDOW_S = 4
_OWN_BUDGET = "serving within its own budget"


Others = Sequence[Callable[[], ModelUnderTest]]


def measure_modes(subject: ModelUnderTest, modes: Sequence[Mode], others: Others = ()) -> None:
    """`others` give the run's other models and cases, with which it shares the budget."""

    def within_own_budget(each: ModelUnderTest) -> None:
        each.once(_OWN_BUDGET, None, lambda: _measure(each, modes, spare_s=None))

    def run() -> None:
        if not others:
            _measure(subject, modes, spare_s=0)
            return
        within_own_budget(subject)
        if not any(each.stopped == "budget" for each in _under_load(subject.recorded(Comparison))):
            return
        # Only when all have had their own budget is it known how much is left.
        for other in others:
            with contextlib.suppress(*EXPECTED_ERRORS):  # its own checks will report that
                within_own_budget(other())
        _measure(subject, modes, _spare_s(subject))

    subject.once(SERVING, None, run)


def _measure(subject: ModelUnderTest, modes: Sequence[Mode], spare_s: float | None) -> None:
    """Without `spare_s`, a comparison that runs out of budget waits for more."""
    usable = [mode for mode in modes if not objection_to(subject, mode)]
    is_curve = estimates.is_first_look(subject.host.settings, len(modes))
    loads, source = loads_of(subject, usable, is_curve)
    windows = [(qps, _duration_s(subject, usable, qps, loads)) for qps in loads]
    with checked_traffic(subject, SERVING, windows, usable) as (fed, reference):
        objections = {mode.label: objection_to(subject, mode) for mode in modes}
        every = {}
        for qps, seconds in windows:
            load = reference, qps, seconds, source
            arms = [
                ServerArm(fed, mode, SERVING, *load, objection=objections[mode.label])
                for mode in modes
            ]
            own = experiment_of(fed, arms, len(loads))
            own.spare_s, every[own] = spare_s or 0.0, arms
        experiment.run(*every)
        if spare_s is None:
            so_far = [found for e in every for m in e.of_modes for found in e.findings(m)]
            if any(each.stopped == "budget" for each in so_far):
                for found in so_far:
                    subject.host.record(found)
                return
        for each, arms in every.items():
            conclude(each, arms)


def _under_load(comparisons: Sequence[Comparison]) -> list[Comparison]:
    return [each for each in comparisons if each.headline and each.marker == SERVING]


def _spare_s(subject: ModelUnderTest) -> float:
    """What the host's experiments have left, in equal parts for those that still wait for it.

    Whether one waits depends on its stopping rule alone. To extend only those without a verdict
    would give chance a second try.
    """
    record, budget = subject.host.recorded(), subject.host.settings.budget
    ended = {
        (e.host, e.model, e.case) for e in record.all(StepEnded) if e.step == SERVING and not e.mode
    }
    pairs = [each for each in _under_load(record.all(Comparison)) if each.host == subject.host.name]
    left_s, waiting = 0.0, 0
    for place, own in grouped(pairs, lambda p: (p.host, p.model, p.case, p.target_qps)).items():
        if place[:3] not in ended and any(each.stopped == "budget" for each in own):
            waiting += 1
        else:
            left_s += budget - (own[0].seconds or 0)
    return max(0.0, left_s / waiting)


def experiment_of(subject: ModelUnderTest, arms: Sequence[ServerArm], loads: int = 1) -> Experiment:
    settings, modes = subject.host.settings, [arm.mode for arm in arms]
    by_label, matches = {arm.label: arm for arm in arms}, []
    for arm in arms[1:]:
        baseline = baseline_of(arm.mode, modes)
        is_gated = settings.gate and baseline and not arm.mode.is_control
        # The first mode's settings of threads are set against the first of them.
        other, gate = by_label[(baseline or modes[0]).label], None
        if is_gated:
            differs = other.mode.computation != arm.mode.computation
            unchecked = unchecked_scores([arm, other]) if differs else None
            gate = Gate(str(settings.gate), settings.gate_margin, unchecked)
        matches.append(Match(other, arm, gate))
    tried = sum(not mode.is_control for mode in modes)
    comparisons = judge.ranked_pairs(tried) + len(modes) - tried
    found = Experiment(subject, arms, matches, estimates.repeats(settings, len(modes)))
    if side_in_baseline(subject.host.recorded(), _first_mode(subject), arms[0].qps):
        comparisons += tried
    found.comparisons = comparisons * loads
    return found


def unchecked_scores(arms: Sequence[ServerArm]) -> str | None:
    """Why a change between these may not pass."""
    obstacles = (arm.checked.obstacle_to_gates for arm in arms if not arm.objection)
    return next(filter(None, obstacles), None)


def _first_mode(subject: ModelUnderTest) -> Served:
    return Served(**subject.key(subject.modes[0]))


def _duration_s(
    subject: ModelUnderTest, modes: Sequence[Mode], qps: float, loads: list[float]
) -> float:
    settings = subject.host.settings
    before = loads_in_baseline(subject.host.recorded(), _first_mode(subject))
    if before and not settings.is_given("duration"):
        return before.at(qps).samples[0].duration_s
    if estimates.is_first_look(settings, len(subject.modes)):
        # Whole seconds, with enough requests in all repeats to bound p99, if there is time.
        share_s = estimates.FIRST_LOOK_S / qps / sum(1 / each for each in loads)
        seconds = min(_REQUESTS / qps, share_s) / estimates.FIRST_LOOK_REPEATS
        return float(max(_LEAST_WINDOW_S, math.ceil(seconds)))
    return estimates.duration_s(settings, len(modes))


def objection_to(subject: ModelUnderTest, mode: Mode) -> str | None:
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
    subject: ModelUnderTest, modes: Sequence[Mode], is_curve: bool = False
) -> tuple[list[float], str]:
    """And where they came from."""
    configuration, qps = subject.host.configuration, subject.host.settings.qps
    before = loads_in_baseline(subject.host.recorded(), _first_mode(subject))
    if before and (not qps or configuration.source("qps") == INHERITED):
        return qps or list(before.by_load), f"the load of run {before.at(0).run_id}"
    if qps:
        return qps, configuration.place("qps")
    checks = [each for mode in modes if (each := check_mode(subject, mode)).saturation_qps]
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
            "this machine. Other processes, too few threads or the client limited it."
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
