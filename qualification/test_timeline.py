"""Where a request's time goes, and how that differs between modes."""

import pytest

from recqual.core.config.modes import Mode
from recqual.core.results.entries import TimelineTaken
from recqual.qualification.measurable import require_sound
from recqual.serving.comparing import baseline_of
from recqual.serving.mode_check import vet
from recqual.serving.reference import reference_of
from recqual.serving.subject import Subject
from recqual.serving.tracing import compare_timelines, trace

pytestmark = pytest.mark.timeline


def test_the_timeline_shows_time_by_op(
    subject: Subject, mode: Mode, served_modes: list[Mode]
) -> None:
    """Requests that are traced after warm-up show the ops that ran, and their time."""
    if mode.address:
        pytest.skip("a timeline needs a server that recqual starts, not an endpoint")
    subject.host.record(_timeline(subject, mode))
    if baseline := baseline_of(mode, served_modes):
        _timeline(subject, baseline)
        subject.host.record(compare_timelines(subject, baseline, mode))


def _timeline(subject: Subject, mode: Mode) -> TimelineTaken:
    with reference_of(subject) as reference:
        require_sound(vet(subject, mode, reference), mode)
    tracing = trace(subject, mode)
    assert tracing.taken, f"{mode.label}: {tracing.failure}"
    return tracing.taken
