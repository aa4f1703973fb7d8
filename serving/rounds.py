"""The measuring step: every mode at every load, in alternating rounds of fresh processes."""

import math
from collections.abc import Sequence

from recqual.analysis.capacity_search import typable
from recqual.core.config.modes import Mode
from recqual.core.config.settings import INHERITED
from recqual.core.errors import Inconclusive, InputError, ProcessError
from recqual.core.results.entries import Comparison, Data, Measurement, Point, SloJudged
from recqual.serving import estimates
from recqual.serving.baseline import baseline_kept
from recqual.serving.comparing import compare_modes
from recqual.serving.hooks import stage
from recqual.serving.instances.placing import place
from recqual.serving.mode_check import Vetting, vet
from recqual.serving.points import note_doubts, summarise, windows_of
from recqual.serving.reference import Reference, reference_of
from recqual.serving.slo import judge_slo
from recqual.serving.subject import Subject
from recqual.serving.window import fresh_servers, measure_window

_SHARE_OF_SATURATION = 1 / 3
_SO_FAR = "serving-so-far"  # what a resumed run goes on from


class Serving(Data):
    """The step's stored result. Modes are known by their label."""

    loads: list[float] = []
    load_source: str = ""
    vettings: dict[str, Vetting]
    failures: dict[str, str] = {}  # of a server that stopped working in the middle of the rounds
    windows: list[Measurement] = []
    repeats_done: int = 0
    attempts_begun: int = 0  # of the next repeat
    points: list[Point] = []
    bounds: list[SloJudged] = []
    comparisons: list[Comparison] = []

    def objection(self, mode: Mode) -> str | None:
        return self.vettings[mode.label].objection or self.failures.get(mode.label)


def measure_modes(subject: Subject, modes: Sequence[Mode]) -> Serving:
    def run() -> Serving:
        with reference_of(subject) as reference:
            serving = subject.load(_SO_FAR, Serving) or _begin(subject, modes, reference)
            with stage(subject, "benchmarking"):
                _run_rounds(subject, modes, reference, serving)
        _conclude(subject, modes, serving)
        return serving

    return subject.once("serving", Serving, run)


def _begin(subject: Subject, modes: Sequence[Mode], reference: Reference) -> Serving:
    serving = Serving(vettings={mode.label: vet(subject, mode, reference) for mode in modes})
    serving.loads, serving.load_source = _loads(subject, serving)
    if subject.uses_brpc_client:
        usable = [mode for mode in modes if not serving.objection(mode)]
        serving.loads = _whole_loads(subject, usable, serving)
    return serving


def calibrated_qps(saturation: float) -> float:
    """At most the share, in two digits, so that it can be typed as `--qps`."""
    qps = saturation * _SHARE_OF_SATURATION
    step = 10.0 ** (math.floor(math.log10(qps)) - 1)
    return float(f"{math.floor(qps / step) * step:.2g}")


def _loads(subject: Subject, serving: Serving) -> tuple[list[float], str]:
    configuration, baseline = subject.host.configuration, baseline_kept(subject)
    qps = configuration.settings.qps
    if baseline and (not qps or configuration.source("qps") == INHERITED):
        return qps or baseline.loads, f"the load of run {baseline.run_id}"
    if qps:
        return qps, configuration.place("qps")
    usable = {label: each for label, each in serving.vettings.items() if not each.objection}
    rates = {label: each.saturation_qps for label, each in usable.items() if each.saturation_qps}
    if not rates:
        return [], ""
    slowest = min(rates, key=rates.__getitem__)
    source = f"a third of {slowest}'s saturation ({typable(rates[slowest]):g} QPS)"
    return [calibrated_qps(rates[slowest])], source


def _whole_loads(subject: Subject, modes: Sequence[Mode], serving: Serving) -> list[float]:
    """brpc_client takes a whole QPS, and each instance has one such client."""
    step = math.lcm(*(len(place(subject.host, mode)) for mode in modes))
    whole = [float(max(step, qps // step * step)) if qps else 0.0 for qps in serving.loads]
    if subject.host.settings.qps and whole != serving.loads:
        raise InputError(
            f"{serving.load_source}: each brpc_client takes a whole QPS, so give multiples of "
            f"{step}, such as {','.join(f'{qps:g}' for qps in whole)}."
        )
    return whole


def _run_rounds(
    subject: Subject, modes: Sequence[Mode], reference: Reference, serving: Serving
) -> None:
    settings = subject.host.settings
    usable = [mode for mode in modes if not serving.objection(mode)]
    repeats = estimates.repeats(settings, len(usable))
    for repeat in range(serving.repeats_done + 1, repeats + 1):
        loads = serving.loads
        # An interrupted repeat starts over, so that both sides of each pair share their time.
        first = serving.attempts_begun + 1
        for attempt in range(first, first + settings.retries + 1):
            if loads:
                serving.attempts_begun = attempt
                subject.store(_SO_FAR, serving)
            before = len(serving.windows)
            # A B, then B A: whatever drifts on the machine then favours neither.
            for mode in usable if repeat % 2 else reversed(usable):
                title = f"repeat {repeat} of {repeats}" + (", again" if attempt > 1 else "")
                _run_mode(subject, mode, reference, serving, loads, repeat, attempt, title)
            loads = _worth_retrying(serving.windows[before:])
        serving.repeats_done, serving.attempts_begun = repeat, 0
        subject.store(_SO_FAR, serving)


def _run_mode(
    subject: Subject,
    mode: Mode,
    reference: Reference,
    serving: Serving,
    loads: Sequence[float],
    repeat: int,
    attempt: int,
    title: str,
) -> None:
    duration_s, step = subject.host.settings.duration, f"repeat-{repeat}-attempt-{attempt}"
    pending, schedule = list(loads), repeat - 1 + 1000 * (attempt - 1)
    try:
        while pending and not serving.objection(mode):
            with fresh_servers(subject, mode, step) as servers:
                while pending:
                    qps = pending.pop(0)
                    rate = f"{qps:g} QPS" if qps else "a closed loop"
                    subject.say(mode, f"{rate} for {duration_s:g} s ({title})")
                    fields = {
                        "repeat": repeat,
                        "attempt": attempt,
                        "load_source": serving.load_source,
                    }
                    window = measure_window(
                        subject, servers, reference, qps, duration_s, step, schedule, **fields
                    )
                    serving.windows.append(window)
                    subject.store(_SO_FAR, serving)
                    if window.failure:
                        break  # its backlog would spoil the next load, which gets a new process
    except (ProcessError, Inconclusive) as error:
        serving.failures[mode.label] = str(error)


def _worth_retrying(windows: Sequence[Measurement]) -> list[float]:
    """The loads at which some mode was unstable. A failure is an answer, and is never retried."""
    settled = {
        each.target_qps for each in windows if each.failure or each.wrong_outputs or each.void
    }
    unstable = (each.target_qps for each in windows if each.stable is False)
    return [qps for qps in dict.fromkeys(unstable) if qps not in settled]


def _conclude(subject: Subject, modes: Sequence[Mode], serving: Serving) -> None:
    for qps in serving.loads:
        for mode in modes:
            if windows := windows_of(serving.windows, mode, qps):
                point = summarise(subject, windows, serving.vettings[mode.label])
                serving.points.append(point)
                note_doubts(subject, mode, point)
                if subject.host.settings.slo_p99_ms:
                    serving.bounds.append(judge_slo(subject, mode, windows))
        objections = {mode.label: serving.objection(mode) for mode in modes}
        serving.comparisons += compare_modes(subject, modes, qps, serving.windows, objections)
    for entry in (*serving.points, *serving.bounds, *serving.comparisons):
        subject.host.record(entry)
