"""The measuring step: choose the loads, hand the modes to a schedule, and conclude."""

import math
from collections.abc import Sequence

from recqual.analysis.capacity_search import typable
from recqual.core.config.modes import Mode
from recqual.core.config.settings import INHERITED
from recqual.core.errors import InputError, ProcessError
from recqual.core.results.entries import Measurement
from recqual.serving.load.conclusions import baseline_side, conclude
from recqual.serving.mode_check import check_mode
from recqual.serving.reference import reference_of
from recqual.serving.schedules.base import STEP, Job, breakdown
from recqual.serving.schedules.windows import run_windows
from recqual.serving.subject import Subject, stage

_SHARE_OF_SATURATION = 1 / 3


def measure_modes(subject: Subject, modes: Sequence[Mode]) -> None:
    def run() -> None:
        objections = {mode.label: _objection(subject, mode) for mode in modes}
        usable = [mode for mode in modes if not objections[mode.label]]
        loads, source = _loads(subject, usable)
        if subject.uses_brpc_client:
            loads = _whole_loads(subject, usable, loads, source)
        with reference_of(subject) as reference, stage(subject, "benchmarking"):
            run_windows(Job(subject, usable, loads, source, reference))
        objections |= {mode.label: breakdown(subject, mode) for mode in usable}
        for qps in loads:
            conclude(subject, modes, qps, objections)

    subject.once(STEP, None, run)


def _objection(subject: Subject, mode: Mode) -> str | None:
    try:
        checked = check_mode(subject, mode)
    except ProcessError as error:
        return str(error)
    return checked.objection or checked.unready


def calibrated_qps(saturation: float) -> float:
    """At most the share, in two digits, so that it can be typed as `--qps`."""
    qps = saturation * _SHARE_OF_SATURATION
    step = 10.0 ** (math.floor(math.log10(qps)) - 1)
    return float(f"{math.floor(qps / step) * step:.2g}")


def _loads(subject: Subject, modes: Sequence[Mode]) -> tuple[list[float], str]:
    configuration, baseline = subject.host.configuration, baseline_side(subject, subject.modes[0])
    qps = configuration.settings.qps
    if baseline and (not qps or configuration.source("qps") == INHERITED):
        return qps or baseline.loads, f"the load of run {baseline.run_id}"
    if qps:
        return qps, configuration.place("qps")
    for window in subject.recorded(Measurement):
        if window.purpose == "serving":  # a resumed run keeps its load
            return [window.target_qps], window.load_source
    rates = {m.label: rate for m in modes if (rate := check_mode(subject, m).saturation_qps)}
    if not rates:
        return [], ""
    slowest = min(rates, key=rates.__getitem__)
    source = f"a third of {slowest}'s saturation ({typable(rates[slowest]):g} QPS)"
    return [calibrated_qps(rates[slowest])], source


def _whole_loads(
    subject: Subject, modes: Sequence[Mode], loads: list[float], source: str
) -> list[float]:
    """brpc_client takes a whole QPS, and each instance has one such client."""
    step = math.lcm(*(len(subject.engine(mode).instances()) for mode in modes))
    whole = [float(max(step, qps // step * step)) if qps else 0.0 for qps in loads]
    if subject.host.settings.qps and whole != loads:
        raise InputError(
            f"{source}: each brpc_client takes a whole QPS, so give multiples of "
            f"{step}, such as {','.join(f'{qps:g}' for qps in whole)}."
        )
    return whole
