"""How much load a mode takes at a CPU target, or within a latency SLO."""

import pytest

from recqual.core.config.modes import Mode
from recqual.qualification.measurable import judges, require, require_measurable
from recqual.serving.capacity.ratio import compare_capacities
from recqual.serving.capacity.search import find_capacity, goal_of
from recqual.serving.experiment import baseline_of
from recqual.serving.model_under_test import ModelUnderTest

pytestmark = pytest.mark.capacity


@judges("capacity", "slo")
def test_the_capacity_is_confirmed(subject: ModelUnderTest, mode: Mode) -> None:
    """A longer run confirms the capacity: CPU within 3 points, and any latency SLO met."""
    goal = goal_of(subject, mode)
    capacity = find_capacity(subject, mode, goal, require_measurable(subject, mode))
    require(capacity.verdict, f"{mode.label}: {capacity.reason}")


def test_the_capacities_are_compared(
    subject: ModelUnderTest, served_modes: list[Mode], candidate: Mode
) -> None:
    """This mode and the baseline take turns, each at its capacity, to give a capacity ratio."""
    modes = baseline_of(candidate, served_modes) or candidate, candidate
    before, after = (
        find_capacity(subject, mode, goal_of(subject, mode), require_measurable(subject, mode))
        for mode in modes
    )
    if not (before.qps and after.qps):
        pytest.skip("a mode has no capacity to compare")
    if {before.limit, after.limit} != {"cpu"}:
        pytest.skip("capacities have no ratio where a latency SLO limits them; use --cpu-target")
    found = compare_capacities(subject, modes, (before, after))
    require("passed" if found.ratio else "inconclusive", found.reason)
