"""How much load a mode takes at a CPU target, or within a latency bound."""

import pytest

from recqual.core.config.modes import Mode
from recqual.qualification.measurable import require_measurable, require_passed
from recqual.serving.capacity import find_capacity, goal_of
from recqual.serving.mode_check import vet
from recqual.serving.reference import reference_of
from recqual.serving.subject import Subject

pytestmark = pytest.mark.capacity


def test_the_capacity_is_confirmed(subject: Subject, mode: Mode) -> None:
    """A longer run at the load found confirms it: CPU within 3 points, and any bound met."""
    goal = goal_of(subject, mode)
    with reference_of(subject) as reference:
        vetting = vet(subject, mode, reference)
    require_measurable(vetting, mode)
    capacity = find_capacity(subject, mode, goal, vetting)
    remark = f"{mode.label}: {capacity.reason}"
    require_passed(capacity.verdict, remark)
