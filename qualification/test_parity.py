"""Correct before fast. These run whenever a mode is measured, and a mode that fails is not."""

import pytest

from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive
from recqual.core.results.entries import ModeChecked
from recqual.serving.mode_check import Vetting, vet
from recqual.serving.reference import reference_of
from recqual.serving.subject import Subject

pytestmark = [pytest.mark.parity, pytest.mark.serving, pytest.mark.timeline, pytest.mark.capacity]


@pytest.fixture
def vetting(subject: Subject, mode: Mode) -> Vetting:
    with reference_of(subject) as reference:
        return vet(subject, mode, reference)


def test_scores_match_the_reference(vetting: Vetting, mode: Mode) -> None:
    """The server gives the reference's scores at batch 1, in batches and under load."""
    found = _found(vetting, mode)
    hint = "\nIf it serves another model, name that with --saved-model" if mode.address else ""
    assert found.scores != "wrong", (
        f"{mode.label} gives other scores than {found.reference}\n{found.remark}{hint}"
    )
    if vetting.vacuous:
        raise Inconclusive(f"{vetting.vacuous}. Use a model and records whose scores vary")
    if found.scores == "not checked":
        pytest.skip(f"outputs not checked: {found.remark}")


def test_the_mode_was_active(vetting: Vetting, mode: Mode) -> None:
    """The timeline or the server's log shows that the mode's settings took effect."""
    if mode.address:
        pytest.skip("recqual cannot see how an endpoint runs its model")
    found = _found(vetting, mode)
    if found.active is None:
        pytest.skip(found.evidence)
    assert found.active, f"{mode.label} was not active, so it was not measured\n{found.evidence}"


def _found(vetting: Vetting, mode: Mode) -> ModeChecked:
    assert vetting.found, f"{mode.label}: {vetting.failure}"
    return vetting.found
