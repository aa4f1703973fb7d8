"""Correct before fast. These run whenever a mode is measured, and a mode that fails is not."""

import pytest

from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive
from recqual.qualification.measurable import failing_for
from recqual.serving.mode_check import check_mode
from recqual.serving.model_under_test import ModelUnderTest

pytestmark = [
    getattr(pytest.mark, name)
    for name in ("parity", "serving", "timeline", "flame", "ops", "capacity", "tune")
]


def test_scores_match_the_reference(subject: ModelUnderTest, mode: Mode) -> None:
    """No row, batch size, edge record or overlap of requests gives a wrong score."""
    with failing_for(mode):
        found = check_mode(subject, mode)
    is_ours = subject.engine(mode).is_started
    hint = "" if is_ours else "\nIf it serves another model, name that with --saved-model"
    assert found.scores != "wrong", (
        f"{mode.label} does not match {found.reference}\n{found.remark}{hint}"
    )
    if found.vacuous:
        raise Inconclusive(found.vacuous)
    if found.has_outliers:
        raise Inconclusive(found.obstacle_to_gates)
    if found.unready and not is_ours:
        raise Inconclusive(found.unready)
    if found.scores == "not checked":
        pytest.skip(f"outputs not checked: {found.remark}")


def test_the_mode_was_active(subject: ModelUnderTest, mode: Mode) -> None:
    """The timeline or the server's log shows that the mode's settings took effect."""
    if not subject.engine(mode).is_started:
        pytest.skip("recqual cannot see how an endpoint runs its model")
    with failing_for(mode):
        found = check_mode(subject, mode)
    if found.active is None:
        pytest.skip(found.evidence)
    assert found.active, f"{mode.label} was not active, so it was not measured\n{found.evidence}"
