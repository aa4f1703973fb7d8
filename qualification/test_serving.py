"""The model behind a server, under load. One step measures all modes; each test judges a claim."""

import pytest

from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive
from recqual.core.results.compare import METRIC_NAMES, last_attempts, signed_gate
from recqual.core.results.entries import Measurement
from recqual.qualification.measurable import measured_windows, require_passed
from recqual.serving.comparing import baseline_of
from recqual.serving.points import windows_of
from recqual.serving.rounds import Serving, measure_modes
from recqual.serving.subject import Subject

pytestmark = pytest.mark.serving


@pytest.fixture
def serving(subject: Subject, served_modes: list[Mode]) -> Serving:
    return measure_modes(subject, served_modes)


def test_every_request_succeeds(serving: Serving, mode: Mode, qps: float | None) -> None:
    """Under load no request fails, times out or is dropped, and sampled replies are right."""
    for window in measured_windows(serving, mode, qps):
        where = f"{mode.label} at {window.target_qps:g} QPS"
        assert not window.wrong_outputs, f"{where} gave wrong scores {window.wrong_outputs}"
        if mode.compile_log and window.void and not window.server_said:
            continue  # waiting for the compiler may well have caused its timeouts
        assert window.success == window.total > 0, "\n".join(
            [
                f"{where}: {window.failure} of {window.total} requests failed",
                *_causes(window),
                window.server_said,
            ]
        ).strip()
    for window in measured_windows(serving, mode, qps):
        if window.void:
            void = f"the measurement of {mode.label} is void: {window.void}"
            raise Inconclusive("\n".join([void, *_causes(window)]))


@pytest.mark.needs("slo_p99_ms")
def test_p99_meets_the_bound(serving: Serving, mode: Mode, qps: float | None) -> None:
    """So few requests are over the bound that chance and bursts cannot explain it."""
    (judged,) = windows_of(serving.bounds, mode, measured_windows(serving, mode, qps)[0].target_qps)
    remark = f"{mode.label} at {judged.target_qps:g} QPS: {judged.reason}"
    require_passed(judged.verdict, remark)


@pytest.mark.needs("gate")
def test_the_mode_passes_the_gate(
    serving: Serving, subject: Subject, served_modes: list[Mode], candidate: Mode, qps: float | None
) -> None:
    """The headline's interval shows the mode to be better, or not worse, than the first."""
    baseline, gate = baseline_of(candidate, served_modes), str(subject.host.settings.gate)
    assert baseline
    sides = [measured_windows(serving, mode, qps) for mode in (baseline, candidate)]
    counted = [window for windows in sides for window in last_attempts(windows).values()]
    wanted = (baseline.name, candidate.name, candidate.threads, counted[-1].target_qps)
    (found,) = (
        each
        for each in serving.comparisons
        if each.headline
        and (each.baseline, each.candidate, each.candidate_threads, each.target_qps) == wanted
    )
    claim = "better" if gate == "better" else f"at most {found.margin_pct:g}% worse"
    remark = (
        f"{candidate.label} must be {claim} than {baseline.label} in {METRIC_NAMES[found.metric]}"
    )
    if found.low and found.high:
        remark += f": the ratio is {found.ratio:.3f} (95%: {found.low:.3f} to {found.high:.3f})"
    holds, doubt = signed_gate(found, counted, gate)
    if holds is None:
        raise Inconclusive(f"{remark}\n{doubt or 'More repeats would narrow it: --repeat.'}")
    assert holds, remark


def _causes(window: Measurement) -> list[str]:
    return [f"{count} × {cause}" for cause, count in window.causes.items()]
