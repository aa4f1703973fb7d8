"""The model alone, in a fresh worker: how fast it is, what it takes, and how accurate it is."""

import pytest

from recqual.analysis.graph import Graph, read_graph
from recqual.builders.twin.original import feeding_plan
from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, ProcessError
from recqual.core.results.entries import Profiled
from recqual.fixtures.needs import held_out_of
from recqual.qualification.measurable import judges
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.profile.checking import VACUOUS
from recqual.serving.profile.fidelity import measure_fidelity
from recqual.serving.profile.modes import compare_modes
from recqual.serving.profile.profile import profile, validate

pytestmark = pytest.mark.profile


def test_the_profile_counts(subject: ModelUnderTest, mode: Mode) -> None:
    """Every timed call is answered, the mode is active, and no checked score is wrong."""
    profiles = profile(subject, mode)
    faults = [_about(mode, each, each.remark) for each in profiles if _is_broken(each)]
    assert not faults, "\n".join(faults)
    for each in profiles:
        if each.fault or (each.unchecked or "").endswith(VACUOUS):
            raise Inconclusive(_about(mode, each, each.remark or str(each.unchecked)))
        if each.unchecked:
            subject.note(f"The outputs of {mode.label} were not checked: {each.unchecked}.")


def test_the_mode_is_compared(
    subject: ModelUnderTest, candidate: Mode, served_modes: list[Mode]
) -> None:
    """This mode and the baseline take turns, and both stay valid. No speed is required."""
    assert compare_modes(subject, served_modes, candidate).ratio


@pytest.mark.declared
@pytest.mark.needs("reference")
def test_the_twin_is_timed_against_its_original(
    subject: ModelUnderTest, mode: Mode, graph: Graph
) -> None:
    """The twin and its original take turns on the same records. No speed is required."""
    settings = subject.host.settings
    reference = read_graph(str(settings.reference), settings.reference_outputs)
    plan = feeding_plan(subject.family, graph, reference)
    assert measure_fidelity(subject, mode, reference.path, plan).ratio


@judges("accuracy")
def test_accuracy_beats_chance(
    subject: ModelUnderTest, mode: Mode, pytestconfig: pytest.Config
) -> None:
    """On held-out records, each output's accuracy interval is above chance."""
    held_out = held_out_of(pytestconfig, subject)
    if held_out.no_labels:
        if subject.family.benchmark and not all(map(_is_broken, profile(subject, mode))):
            validate(subject, mode, held_out)  # for its responses
        pytest.skip(f"accuracy not measured: {held_out.no_labels}")
    if all(map(_is_broken, profile(subject, mode))):
        raise ProcessError(f"{mode.label} was not validated, since its profile does not count")
    judged = [
        (found.verdict, _about(mode, each, found.reason))
        for each in validate(subject, mode, held_out)
        for found in each.accuracy
    ]
    if not judged:
        pytest.skip("accuracy not measured: the server returns no scores")
    failed = [remark for verdict, remark in judged if verdict == "failed"]
    assert not failed, "\n".join(failed)
    for verdict, remark in judged:
        if verdict == "inconclusive":
            raise Inconclusive(remark)
        if verdict == "skipped":
            pytest.skip(f"accuracy not judged: {remark}")


def _is_broken(found: Profiled) -> bool:
    return found.fault not in (None, "void")


def _about(mode: Mode, found: Profiled, remark: str) -> str:
    return f"{found.server if mode.url and found.server else mode.label}: {remark}"
