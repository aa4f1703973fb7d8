"""Ending a check as its step decided: not measured, inconclusive or failed."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, InputError, ProcessError
from recqual.core.results.entries import Measurement, ModeChecked, Served
from recqual.core.results.targets import TARGETS
from recqual.serving.load.conclusions import side_of
from recqual.serving.load.measuring import measure_modes
from recqual.serving.mode_check import check_mode
from recqual.serving.schedules.base import breakdown
from recqual.serving.subject import Subject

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


def require_sound(subject: Subject, mode: Mode) -> ModeChecked:
    """The server works, its scores are not wrong, and the mode was active."""
    with failing_for(mode):
        checked = check_mode(subject, mode)
    if checked.objection:
        raise ProcessError(f"{mode.label} was not measured: {checked.objection}")
    return checked


def require_measurable(subject: Subject, mode: Mode) -> ModeChecked:
    checked = require_sound(subject, mode)
    if checked.unready:
        raise Inconclusive(f"{mode.label} was not measured: {checked.unready}")
    return checked


@dataclass(frozen=True)
class UnderLoad:
    """What one step measured of all modes, at one load."""

    subject: Subject
    modes: list[Mode]
    qps: float | None  # None: the only one, which was calibrated

    def windows(self, mode: Mode) -> list[Measurement]:
        require_measurable(self.subject, mode)
        broken = breakdown(self.subject, mode)
        assert not broken, f"{mode.label}: {broken}"
        side = side_of(self.subject, mode)
        windows = side.at(next(iter(side.loads), 0) if self.qps is None else self.qps)
        assert windows, f"{mode.label} was not measured"
        return windows

    def result(self, target: str, mode: Mode) -> tuple[str, str]:
        """The verdict on one of the run's targets, and its reason."""
        window = self.windows(mode)[0]
        for found in TARGETS[target].results(self.subject.host.recorded()):
            about = found.served.model_dump(include=set(Served.model_fields))
            if (about, found.qps) == (self.subject.key(mode), window.target_qps):
                return found.verdict, f"{at_load(mode, window)}: {found.reason}"
        raise InputError(f"{mode.label} could not be judged. Use --resume.")


def at_load(mode: Mode, window: Measurement) -> str:
    qps = window.target_qps
    return f"{mode.label} at {qps:g} QPS" if qps else f"{mode.label} in a closed loop"


@pytest.fixture
def under_load(subject: Subject, served_modes: list[Mode], qps: float | None) -> UnderLoad:
    measure_modes(subject, served_modes)
    return UnderLoad(subject, served_modes, qps)
