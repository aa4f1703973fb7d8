"""The time of a call in each mode, against that in the first."""

from collections.abc import Sequence

from recqual.core.config.modes import Mode
from recqual.core.errors import CutShort, Inconclusive, ProcessError
from recqual.core.results.compare import compare
from recqual.core.results.entries import Comparison, Profiled
from recqual.core.results.entries.profile import SideTimed
from recqual.serving.load.conclusions import baseline_of, note_set_up
from recqual.serving.profile.profile import profile
from recqual.serving.schedules.calls import CallSets, Pair, Side
from recqual.serving.subject import Subject

_METRIC = "call_time"
_WOULD_SETTLE = {
    "repeats": "More repeats would narrow the interval, which needs at least 3: --repeat.",
    "budget": "The budget ran out with the interval this wide. A larger --budget narrows it.",
    "precise": "No change was shown at this precision. A smaller --precision would see further.",
}


def compare_modes(subject: Subject, modes: Sequence[Mode], wanted: Mode) -> Comparison:
    """One step measures all whose profiles count. The first mode's other threads are among them."""
    for each in subject.host.recorded().all(Comparison):
        about = each.host, each.model, each.case, each.candidate, each.candidate_threads
        if each.metric == _METRIC and about == tuple(subject.key(wanted).values()):
            return each
    pairs = {m.label: (Side(baseline_of(m, modes) or modes[0]), Side(m)) for m in modes[1:]}
    own = pairs[wanted.label]
    for side in own:
        _refuse(wanted, next((each for each in profile(subject, side.mode) if each.fault), None))
    sound = [pair for pair in pairs.values() if all(_counts(subject, side.mode) for side in pair)]
    sets = CallSets(subject, "comparison", sound)
    _refuse(wanted, sets.fault(own))
    sets.run()
    found = {p[1].mode.label: _comparison(sets, p) for p in sound if sets.is_answered(p)}
    for label, each in found.items():
        subject.host.record(each)
        note_set_up(subject, pairs[label][0].mode, pairs[label][1].mode, each)
    _refuse(wanted, sets.fault(own))
    return found[wanted.label]


def _counts(subject: Subject, mode: Mode) -> bool:
    try:
        return not any(each.fault for each in profile(subject, mode))
    except (ProcessError, CutShort):  # its own checks say why
        return False


def _refuse(wanted: Mode, faulty: Profiled | SideTimed | None) -> None:
    if faulty:
        whose = "" if faulty.mode == wanted.name else f"{faulty.mode}: "
        unmeasured = Inconclusive if faulty.fault == "void" else ProcessError
        raise unmeasured(f"{wanted.label} was not compared: {whose}{faulty.remark}")


def _comparison(sets: CallSets, pair: Pair) -> Comparison:
    settings, found = sets.subject.host.settings, sets.progress(pair)
    baseline, candidate = (side.mode for side in pair)
    ratio = compare(
        found.baseline, found.candidate, settings.margin, is_sequential=not settings.repeat
    )
    return Comparison(
        **sets.subject.key(),
        **found.how,
        target_qps=0,
        baseline=baseline.name,
        baseline_threads=baseline.threads,
        candidate=candidate.name,
        candidate_threads=candidate.threads,
        metric=_METRIC,
        headline=True,
        pairs=ratio.blocks,
        margin_pct=settings.margin,
        ratio=ratio.interval.value,
        low=ratio.interval.low,
        high=ratio.interval.high,
        verdict=ratio.verdict,
        reason=_WOULD_SETTLE.get(str(found.stopped), "") * (ratio.verdict == "inconclusive"),
        looks=found.looks,
        is_control=candidate.is_control,
    )
