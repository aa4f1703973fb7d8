"""The time of a call in each mode, against that in the first."""

import contextlib
from collections.abc import Sequence

from recqual.core.config.modes import Mode
from recqual.core.errors import CutShort, Inconclusive, ProcessError
from recqual.core.results.entries import Comparison, Profiled
from recqual.core.results.entries.profile import CallSample
from recqual.core.results.metrics import CALL_TIME
from recqual.serving import experiment
from recqual.serving.arms.model import ModelArm
from recqual.serving.experiment import Experiment, Match, baseline_of
from recqual.serving.load.conclusions import record_comparison
from recqual.serving.model_under_test import ModelUnderTest, stage
from recqual.serving.parity.reference import reference_of
from recqual.serving.profile.profile import profile


def compare_modes(subject: ModelUnderTest, modes: Sequence[Mode], wanted: Mode) -> Comparison:
    """One step measures all whose profiles count. The first mode's other threads are among them."""
    for each in subject.recorded(Comparison):
        if each.metric == CALL_TIME.name and each.served.model_dump() == subject.key(wanted):
            return each
    baselines = {mode.label: baseline_of(mode, modes) or modes[0] for mode in modes[1:]}
    own = baselines[wanted.label], wanted
    for mode in own:
        _refuse(wanted, next((each for each in profile(subject, mode) if each.fault), None))
    sound = [mode for mode in modes if _counts(subject, mode)]
    through_server = not all(subject.engine(mode).worker_can_stand_in for mode in sound)
    with reference_of(subject) as reference, stage(subject, "profiling"):
        arms = {
            m.label: ModelArm(subject, m, "comparison", reference, through_server=through_server)
            for m in sound
        }
        matches = [
            Match(arms[baseline.label], arms[label])
            for label, baseline in baselines.items()
            if {label, baseline.label} <= arms.keys()
        ]
        experiment.run(calls := Experiment(subject, [*arms.values()], matches, 0, CALL_TIME.name))
    found = {
        match.candidate.label: record_comparison(calls, match)
        for match in matches
        if not (match.baseline.breakdown() or match.candidate.breakdown())
    }
    for mode in own:
        _refuse(wanted, arms[mode.label].fault())
    return found[wanted.label]


def _counts(subject: ModelUnderTest, mode: Mode) -> bool:
    with contextlib.suppress(ProcessError, CutShort):  # its own checks say why
        return not any(each.fault for each in profile(subject, mode))
    return False


def _refuse(wanted: Mode, faulty: Profiled | CallSample | None) -> None:
    if faulty:
        whose = "" if faulty.mode == wanted.name else f"{faulty.mode}: "
        unmeasured = Inconclusive if faulty.fault == "void" else ProcessError
        raise unmeasured(f"{wanted.label} was not compared: {whose}{faulty.remark}")
