"""The best values of each mode's `vary` table."""

import pytest

from recqual.core.config.modes import Mode
from recqual.core.results.targets import decisive
from recqual.qualification.measurable import judges, require
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.tuning.tune import tune

pytestmark = pytest.mark.tune


@judges("slo")
def test_the_best_settings_are_confirmed(subject: ModelUnderTest, served_modes: list[Mode]) -> None:
    """In fresh processes, each search's winner gives the right scores and meets any latency SLO."""
    for tuned in decisive(tune(subject, served_modes)):
        require(tuned.verdict, f"{tuned.mode}: {tuned.reason}")
