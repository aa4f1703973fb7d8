"""Ending a check as its step decided: not measured, inconclusive or failed."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, InputError, ProcessError
from recqual.core.results.entries import Measurement, ModeChecked
from recqual.core.results.outcomes import WORST_FIRST
from recqual.core.results.points import key_of
from recqual.core.results.targets import TARGETS
from recqual.serving.arms.server import SERVING
from recqual.serving.load.measuring import Others, measure_modes
from recqual.serving.mode_check import check_mode
from recqual.serving.model_under_test import ModelUnderTest

judges = pytest.mark.judges


def require(verdict: str | None, remark: str) -> None:
    if verdict == "inconclusive":
        raise Inconclusive(remark)
    assert verdict == "passed", remark


@contextlib.contextmanager
def failing_for(mode: Mode) -> Iterator[None]:
    """A server that does not work is a finding about its mode."""
    try:
        yield
    except ProcessError as error:
        pytest.fail(f"{mode.label}: {error}")


def require_sound(subject: ModelUnderTest, mode: Mode) -> ModeChecked:
    """The server works, its scores are not wrong, and the mode was active."""
    with failing_for(mode):
        checked = check_mode(subject, mode)
    if checked.is_found_late:
        pytest.fail(f"{mode.label} does not match {checked.reference}\n{checked.remark}")
    if checked.objection:
        raise ProcessError(f"{mode.label} was not measured: {checked.objection}")
    return checked


def require_measurable(subject: ModelUnderTest, mode: Mode) -> ModeChecked:
    checked = require_sound(subject, mode)
    if checked.unready:
        raise Inconclusive(f"{mode.label} was not measured: {checked.unready}")
    return checked


@dataclass(frozen=True)
class UnderLoad:
    """What one step measured of all modes, at one load."""

    subject: ModelUnderTest
    modes: list[Mode]
    qps: float | None  # None: those that were calibrated

    def windows(self, mode: Mode) -> list[Measurement]:
        require_measurable(self.subject, mode)
        with failing_for(mode):
            self.subject.has_ended(SERVING, mode)
        made = [
            each for each in self.subject.recorded(Measurement, mode) if each.purpose == SERVING
        ]
        windows = [each for each in made if self.qps in (None, each.target_qps)]
        assert windows, f"{mode.label} was not measured"
        return windows

    def result(self, target: str, mode: Mode) -> tuple[str, str]:
        """The verdict on one of the run's targets, and its reason."""
        loads = {window.target_qps: window for window in self.windows(mode)}
        results = [
            (found.verdict, f"{at_load(mode, loads[found.qps])}: {found.reason}")
            for found in TARGETS[target].results(self.subject.host.recorded())
            if key_of(found.served) == tuple(self.subject.key(mode).values()) and found.qps in loads
        ]
        if len(results) < len(loads):
            raise InputError(f"{mode.label} could not be judged. Use --resume.")
        return min(results, key=lambda each: WORST_FIRST.index(each[0]))


def at_load(mode: Mode, window: Measurement) -> str:
    qps = window.target_qps
    return f"{mode.label} at {qps:g} QPS" if qps else f"{mode.label} in a closed loop"


@pytest.fixture
def under_load(
    subject: ModelUnderTest, served_modes: list[Mode], qps: float | None, other_subjects: Others
) -> UnderLoad:
    measure_modes(subject, served_modes, other_subjects)
    return UnderLoad(subject, served_modes, qps)
