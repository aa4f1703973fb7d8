"""This run against an accepted one: `--baseline-run`."""

import pytest

from recqual.core.config.modes import Mode
from recqual.qualification.measurable import measured_windows, require_passed
from recqual.serving.baseline import judge_against_baseline
from recqual.serving.rounds import measure_modes
from recqual.serving.subject import Subject

pytestmark = pytest.mark.serving


@pytest.mark.needs("baseline_run")
def test_against_the_baseline_run(
    subject: Subject, served_modes: list[Mode], mode: Mode, qps: float | None
) -> None:
    """The headline's interval shows no regression beyond the margin since the baseline run."""
    windows = measured_windows(measure_modes(subject, served_modes), mode, qps)
    judged = judge_against_baseline(subject, mode, windows)
    load = f"at {judged.target_qps:g} QPS" if judged.target_qps else "in a closed loop"
    remark = f"{mode.label} {load}: {judged.reason}"
    require_passed(judged.verdict, remark)
