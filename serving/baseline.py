"""A run's own copy of what its baseline run measured, and each mode against it."""

from collections.abc import Mapping

from recqual.core.config.modes import Mode
from recqual.core.errors import InputError
from recqual.core.results.baseline import judge_against
from recqual.core.results.entries import BaselineJudged, Data, Measurement
from recqual.core.results.sides import AtLoad, Side
from recqual.serving.subject import Subject

_STEP = "baseline-run"


class Baseline(Data):
    run_id: str
    windows: dict[str, list[Measurement]]  # by the label of this run's mode

    def side(self, label: str) -> Side:
        return Side(self.run_id, self.windows[label][0], self.windows[label])

    @property
    def loads(self) -> list[float]:
        return self.side(next(iter(self.windows))).loads


def keep_baseline(subject: Subject, run_id: str, sides: Mapping[str, Side]) -> None:
    if (kept := baseline_kept(subject)) and kept.run_id != run_id:
        raise InputError(f"--baseline-run now holds run {run_id}, not {kept.run_id}. Put it back.")
    windows = {label: side.windows for label, side in sides.items()}
    subject.store(_STEP, Baseline(run_id=run_id, windows=windows))


def baseline_kept(subject: Subject) -> Baseline | None:
    return subject.load(_STEP, Baseline)


def judge_against_baseline(
    subject: Subject, mode: Mode, windows: list[Measurement]
) -> BaselineJudged:
    """`windows` are the mode's at one load."""
    if (baseline := baseline_kept(subject)) is None:
        raise InputError("its work could not be set against the baseline run's. Use --resume.")
    before, qps, settings = baseline.side(mode.label), windows[0].target_qps, subject.host.settings
    point = AtLoad(before, before.nearest_load(qps), Side("", windows[0], windows), qps)
    judged = judge_against(point, settings.metric, settings.margin)
    subject.host.record(judged)
    return judged
