"""Targets as data: what asks for each, and what the record holds of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from recqual.core.results.entries import (
    BaselineJudged,
    Capacity,
    Comparison,
    Measurement,
    ModeChecked,
    Profiled,
    Served,
    SloJudged,
    Tuned,
    VariantCompared,
)
from recqual.core.results.entries.measuring import Judgement
from recqual.core.results.entries.run import StepEnded
from recqual.core.results.record import Record


@dataclass(frozen=True)
class Result:
    """What was found of one mode, whether or not a check was selected to say so."""

    served: Served
    verdict: str
    reason: str
    qps: float | None = None


@dataclass(frozen=True)
class Target:
    name: str  # by which a check says that it judges it
    markers: tuple[str, ...]  # those of the checks that do
    setting: str | None  # None: the family's declaration asks for it
    results: Callable[[Record], Iterable[Result]]


def _gates(record: Record) -> Iterator[Result]:
    for each in record.all(Comparison):
        if each.gate_verdict:
            yield Result(each.served, each.gate_verdict, each.gate_reason, each.target_qps)


def _at_each_load(kind: type[SloJudged | BaselineJudged]) -> Callable[[Record], list[Result]]:
    def results(record: Record) -> list[Result]:
        entries: list[Any] = record.all(kind)
        return [Result(each, each.verdict, each.reason, each.target_qps) for each in entries]

    return results


def _capacities(record: Record) -> list[Result]:
    return [Result(each, each.verdict, each.reason) for each in record.all(Capacity)]


def _accuracies(record: Record) -> Iterator[Result]:
    for each in record.all(Profiled):
        for found in each.accuracy:
            yield Result(each, found.verdict, found.reason)


def _losses(record: Record) -> Iterator[Result]:
    for each in record.all(VariantCompared):
        reason = f"{each.variant}: {each.remark or each.reason}"
        verdict = each.verdict if each.fault in (None, "void") else "failed"
        yield Result(each, verdict, reason)


_DECLARED = (
    Target("slo", ("serving", "capacity", "tune"), "slo_p99_ms", _at_each_load(SloJudged)),
    Target("gate", ("serving",), "gate", _gates),
    Target("capacity", ("capacity",), "cpu_target", _capacities),
    Target("baseline", ("serving",), "baseline_run", _at_each_load(BaselineJudged)),
    Target("saved_op", ("ops",), "save_op", lambda _: []),
    Target("accuracy", ("profile",), None, _accuracies),
    Target("variant_loss", ("compression",), None, _losses),
)
TARGETS = {target.name: target for target in _DECLARED}


def faults(record: Record) -> Iterator[Result]:
    """What no run may have, whichever targets were set."""
    for checked in record.all(ModeChecked):
        if checked.objection:
            yield Result(checked, "failed", checked.objection)
    for step in record.all(StepEnded):
        if step.mode and step.outcome == "failed":
            yield Result(Served.model_validate(step.model_dump()), "failed", step.reason)
    for window in record.all(Measurement):
        # A capacity search overloads its server on purpose.
        is_served = window.purpose == "serving"
        if window.wrong_outputs or window.is_inactive or (is_served and window.problem):
            yield Result(window, *judge_window(window), window.target_qps)


def judge_window(window: Measurement) -> tuple[Judgement, str]:
    causes = [f"{count} × {cause}" for cause, count in window.causes.items()]
    if window.wrong_outputs:
        return "failed", f"it gave wrong scores {window.wrong_outputs}"
    if window.is_inactive:
        return "failed", str(window.void)
    # Waiting for a compiler may well have caused timeouts.
    if (window.failure or not window.total) and (window.server_said or not window.compiled):
        count = f"{window.failure} of {window.total} requests failed"
        return "failed", "\n".join([count, *causes, window.server_said]).strip()
    if window.void:
        return "inconclusive", "\n".join([f"the measurement is invalid: {window.void}", *causes])
    return ("failed", window.overload) if window.overload else ("passed", "")


def decisive(tunings: Sequence[Tuned]) -> list[Tuned]:
    """Worst first. A mode with nothing to vary is there to be beaten, unless all are such."""
    ranked = sorted(tunings, key=lambda t: ("failed", "inconclusive", "passed").index(t.verdict))
    return [each for each in ranked if each.candidates] or ranked[-1:]
