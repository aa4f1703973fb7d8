"""The model behind a server, under load. One step measures all modes; each test judges a claim."""

import pytest

from recqual.core.config.modes import Mode
from recqual.core.results.targets import judge_window
from recqual.qualification.measurable import UnderLoad, at_load, judges, require
from recqual.qualification.measurable import under_load as under_load
from recqual.serving.experiment import baseline_of

pytestmark = pytest.mark.serving


def test_every_request_succeeds(under_load: UnderLoad, mode: Mode) -> None:
    """Under load no request fails, times out or is dropped, and every reply is right."""
    judged = [(*judge_window(window), window) for window in under_load.windows(mode)]
    for verdict, reason, window in sorted(judged, key=lambda each: each[0] != "failed"):
        require(verdict, f"{at_load(mode, window)}: {reason}")


@judges("slo")
@pytest.mark.needs("slo_p99_ms")
def test_p99_meets_the_bound(under_load: UnderLoad, mode: Mode) -> None:
    """p99 meets the latency SLO, by more than chance and bursts can explain."""
    require(*under_load.result("slo", mode))


@judges("gate")
@pytest.mark.needs("gate")
def test_the_mode_passes_the_gate(under_load: UnderLoad, candidate: Mode) -> None:
    """The primary metric's interval shows the mode to be better, or not worse, than the first."""
    under_load.windows(baseline_of(candidate, under_load.modes) or candidate)
    require(*under_load.result("gate", candidate))
