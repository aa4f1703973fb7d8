"""Stopping a check whose mode was not measured, with the verdict that fits the reason."""

import pytest

from recqual.core.errors import Inconclusive, ProcessError
from recqual.core.modes import Mode
from recqual.serving.vetting import Vetting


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
