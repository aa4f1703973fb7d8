"""How much load a mode takes at a CPU target, or within a latency bound."""

import pytest

from recqual.core.config.modes import Mode
from recqual.qualification.measurable import judges, require, require_measurable
from recqual.serving.capacity.search import find_capacity, goal_of
from recqual.serving.subject import Subject

pytestmark = pytest.mark.capacity


@judges("capacity", "slo")
def test_the_capacity_is_confirmed(subject: Subject, mode: Mode) -> None:
    """A longer run at the load found confirms it: CPU within 3 points, and any latency SLO met."""
    goal = goal_of(subject, mode)
    capacity = find_capacity(subject, mode, goal, require_measurable(subject, mode))
    require(capacity.verdict, f"{mode.label}: {capacity.reason}")
