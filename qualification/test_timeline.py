"""Where a request's time goes, and how that differs between modes."""

import pytest

from recqual.core.config.modes import Mode
from recqual.core.results.entries import TimelineTaken
from recqual.qualification.measurable import failing_for, require_sound
from recqual.serving.experiment import baseline_of
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.tracing import compare_timelines, timeline_of

pytestmark = pytest.mark.timeline


def test_the_timeline_shows_time_by_op(
    subject: ModelUnderTest, mode: Mode, served_modes: list[Mode]
) -> None:
    """Requests that are traced after warm-up show the ops that ran, and their time."""
    if not subject.engine(mode).is_started:
        pytest.skip("a timeline needs a server that recqual starts, not an endpoint")
    subject.host.record(_timeline(subject, mode))
    if baseline := baseline_of(mode, served_modes):
        _timeline(subject, baseline)
        subject.host.record(compare_timelines(subject, baseline, mode))


def _timeline(subject: ModelUnderTest, mode: Mode) -> TimelineTaken:
    require_sound(subject, mode)
    with failing_for(mode):
        return timeline_of(subject, mode)
