"""The capacity step: probes and a confirming run, each in a fresh process."""

import dataclasses
import math
from contextlib import AbstractContextManager
from typing import Literal

import numpy as np

from recqual.analysis.capacity_search import (
    MOST_PROBES,
    Goal,
    Probe,
    confirm_duration,
    first_share,
    search,
    typable,
)
from recqual.analysis.statistics.bounds import least_requests
from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, InputError, ProcessError
from recqual.core.results.entries import Capacity, Measurement, ModeChecked
from recqual.serving import experiment
from recqual.serving.arms.base import Repeat
from recqual.serving.arms.server import ServerArm
from recqual.serving.capacity.verdict import Outcomes, judge_capacity
from recqual.serving.client.replies import is_turned_away
from recqual.serving.client.result import LoadResult, Outcome
from recqual.serving.load.figures import ranked_latencies, stored_requests
from recqual.serving.load.traffic import checked_traffic
from recqual.serving.mode_check import check_mode
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.reference import Reference

_DEFAULT_CPU_TARGET = 60.0
_LEAST_REQUESTS_A_PROBE = 10


def goal_of(subject: ModelUnderTest, mode: Mode) -> Goal:
    settings, place = subject.host.settings, subject.host.configuration.place
    cpu_pct = settings.cpu_target or (None if settings.slo_p99_ms else _DEFAULT_CPU_TARGET)
    if cpu_pct and not subject.engine(mode).is_started:
        drop = f"Drop {place('cpu_target')}, and search" if settings.cpu_target else "Search"
        raise InputError(
            "recqual cannot read an endpoint's CPU, so it cannot find a CPU target. "
            f"{drop} for a latency SLO with --slo-p99-ms, or let recqual start the server."
        )
    return Goal(cpu_pct, settings.slo_p99_ms)


def traffic_for_capacity(
    subject: ModelUnderTest, *modes: Mode
) -> AbstractContextManager[tuple[ModelUnderTest, Reference]]:
    """A search ends below saturation, and its longest window is the one that confirms it."""
    settings = subject.host.settings
    seconds = max(settings.duration, settings.confirm_duration or 3 * settings.duration)
    return checked_traffic(subject, "capacity", [(0, seconds)], modes)


def find_capacity(
    subject: ModelUnderTest, mode: Mode, goal: Goal, checked: ModeChecked
) -> Capacity:
    def run() -> None:
        if subject.recorded(Capacity, mode):
            return
        with traffic_for_capacity(subject, mode) as (fed, reference):
            prober = _Prober(fed, mode, goal, reference)
            try:
                if objection := check_mode(subject, mode).objection:
                    raise ProcessError(objection)
                capacity = judge_capacity(subject, mode, prober.run(checked))
            except (ProcessError, Inconclusive) as error:
                capacity = Capacity(
                    **subject.key(mode),
                    cpu_target_pct=goal.cpu_pct,
                    slo_p99_ms=goal.p99_ms,
                    probes=len({w.repeat for w in prober.windows if w.purpose == "probe"}),
                    verdict="failed" if isinstance(error, ProcessError) else "inconclusive",
                    reason=str(error),
                )
        capacity.outputs_checked &= not checked.vacuous
        subject.host.record(capacity)

    subject.once("capacity", mode, run)
    return subject.recorded(Capacity, mode)[0]


@dataclasses.dataclass
class _Prober:
    subject: ModelUnderTest
    mode: Mode
    goal: Goal
    reference: Reference
    windows: list[Measurement] = dataclasses.field(default_factory=list)

    def run(self, checked: ModeChecked) -> Outcomes:
        settings = self.subject.host.settings
        duration_s = settings.duration
        start_qps, start_source = self._start(checked)

        def measure(qps: float, number: int, attempt: int) -> Probe:
            source = start_source if number == 1 else "the capacity search"
            return self._measure("probe", qps, duration_s, number, attempt, source)

        found = search(self.goal, start_qps, _LEAST_REQUESTS_A_PROBE / duration_s, measure)
        qps, cause = found.answer()[0], None
        for attempt in (1, 2) if qps else ():
            assert qps
            seconds = settings.confirm_duration or confirm_duration(self.goal, qps, duration_s)
            seconds = max(seconds, round(_LEAST_REQUESTS_A_PROBE / qps, 2))
            probe = self._measure("confirmation", qps, seconds, 1, attempt, "the capacity search")
            # Its CPU is judged against the target, not against the probes.
            if not (cause := found.abnormality(dataclasses.replace(probe, cpu_pct=None))):
                break
        return Outcomes(found, self.windows, cause)

    def _start(self, checked: ModeChecked) -> tuple[float, str]:
        host = self.subject.host
        if given := next(filter(None, host.settings.qps or []), None):
            return given, host.configuration.place("qps")
        if not checked.saturation_qps:
            raise InputError(
                "--qps 0 cannot start a capacity search. Give a load, or leave it out."
            )
        share = first_share(self.goal, checked.saturation_cpu_pct)
        source = f"{share:.0%} of saturation ({typable(checked.saturation_qps):g} QPS)"
        return typable(share * checked.saturation_qps), source

    def _measure(
        self,
        purpose: Literal["probe", "confirmation"],
        qps: float,
        duration_s: float,
        number: int,
        attempt: int,
        source: str,
    ) -> Probe:
        subject, load = self.subject, (self.reference, qps, duration_s, source)
        # With one seed, all windows would share its luck, unseen in their scatter.
        arm = ServerArm(subject, self.mode, purpose, *load, seed=len(self.windows))

        def made() -> list[Measurement]:
            return [w for w in arm.samples() if (w.repeat, w.attempt) == (number, attempt)]

        # The search follows from its windows, so a resumed one retraces its steps.
        if not (made() or arm.breakdown()):
            self._offer(arm, number, attempt)
        if not made():
            raise ProcessError(arm.breakdown())
        window = made()[-1]
        self.windows.append(window)
        if window.server_ended:
            raise ProcessError(f"the server ended at {qps:g} QPS\n{window.server_said}")
        if window.wrong_outputs:
            raise ProcessError(f"at {qps:g} QPS it gave wrong scores {window.wrong_outputs}")
        (result,) = stored_requests(subject.host.folder, [window])
        if attempt > 1 and _has_errors(result):
            raise ProcessError(
                f"{qps:g} QPS was abnormal twice: {_failures(window)}\n{window.server_said}".strip()
            )
        return self._probe(window, result)

    def _offer(self, arm: ServerArm, number: int, attempt: int) -> None:
        subject, is_probe = self.subject, arm.purpose == "probe"
        title = f", probe {number} of at most {MOST_PROBES}" if is_probe else ", confirming"
        again = ", a rerun of an abnormal window" if attempt > 1 else ""
        if not is_probe and self.goal.p99_ms and arm.qps * arm.duration_s < least_requests(0):
            least_s = math.ceil(least_requests(0) / arm.qps)
            subject.say(arm.label, f"too short to prove the SLO, which takes {least_s} s or more")
        alone = experiment.Experiment(subject, [arm])
        experiment.measure({alone: [arm]}, Repeat(number, attempt, title + again))
        if any(w.failure for w in arm.samples()) and not subject.engine(self.mode).is_started:
            # An endpoint cannot be restarted, so wait for it to work off its backlog.
            with subject.serve(self.mode, subject.folder) as servers:
                for server in servers:
                    wait_s = server.timeout_s + 2 * (arm.duration_s + subject.host.settings.warmup)
                    dataclasses.replace(server, timeout_s=wait_s).predict([subject.records[0]])

    def _probe(self, window: Measurement, result: LoadResult) -> Probe:
        overload = _failures(window) if window.failure else window.overload
        fault = overload if _has_errors(result) else window.void
        bound_us = 1000 * (self.goal.p99_ms or math.inf)
        return Probe(
            window.target_qps,
            window.cpu.pct_mean if window.cpu else None,
            float(np.mean(ranked_latencies(result) > bound_us)),
            overload,
            fault,
        )


def _has_errors(result: LoadResult) -> bool:
    """Whether a request failed in a way that too much load does not explain."""
    excused = np.isin(result.outcome, [Outcome.SUCCESS, Outcome.TIMEOUT, Outcome.DROPPED]).sum()
    turned_away = sum(count for cause, count in result.causes.items() if is_turned_away(cause))
    return bool(excused + turned_away < len(result.outcome))


def _failures(window: Measurement) -> str:
    causes = "; ".join(f"{count} × {cause}" for cause, count in window.causes.items())
    return f"{window.failure} of {window.total} requests failed: {causes}"
