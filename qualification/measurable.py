"""Ending a check as its step decided: not measured, inconclusive or failed."""

import pytest

from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, ProcessError
from recqual.core.results.entries import Measurement
from recqual.serving.mode_check import Vetting
from recqual.serving.points import windows_of
from recqual.serving.rounds import Serving


def require_sound(vetting: Vetting, mode: Mode) -> None:
    """The server works, its scores are not wrong, and the mode was active."""
    if vetting.failure:
        pytest.fail(f"{mode.label}: {vetting.failure}")
    if vetting.objection and vetting.objection != vetting.unready:
        raise ProcessError(f"{mode.label} was not measured: {vetting.objection}")


def require_measurable(vetting: Vetting, mode: Mode) -> None:
    require_sound(vetting, mode)
    if vetting.unready:
        raise Inconclusive(f"{mode.label} was not measured: {vetting.unready}")


def require_passed(verdict: str, remark: str) -> None:
    if verdict == "inconclusive":
        raise Inconclusive(remark)
    assert verdict == "passed", remark


def measured_windows(serving: Serving, mode: Mode, qps: float | None) -> list[Measurement]:
    require_measurable(serving.vettings[mode.label], mode)
    assert mode.label not in serving.failures, f"{mode.label}: {serving.failures[mode.label]}"
    windows = windows_of(serving.windows, mode, serving.loads[0] if qps is None else qps)
    assert windows, f"{mode.label} was not measured"
    return windows
