"""Measuring the settings that the race asks for, round after round. Progress is in the record."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence

from recqual.analysis.tuning_search import Race, Setting, Trial, next_window_s
from recqual.core.config.modes import Mode
from recqual.core.errors import ProcessError
from recqual.core.results.entries import Measurement, StepEnded, Value
from recqual.core.results.metrics import Metric, primary_metric
from recqual.serving.activity import judge_activity
from recqual.serving.load.ranking import slo_of, why_broken, why_too_slow
from recqual.serving.mode_check import check_mode
from recqual.serving.reference import Reference
from recqual.serving.schedules.base import Block, Offer
from recqual.serving.schedules.choosing import SCHEDULES, schedule_for
from recqual.serving.schedules.rounds import Rounds
from recqual.serving.subject import Subject
from recqual.serving.tracing import traced_ops

PURPOSE = "tuning"
_WINDOWS_A_BUDGET = 100
_LEAST_REQUESTS = 10
_FAILED_START_S = 2.0  # which leaves no window to say how long it took
_WITH_WARM_UP = 1.25
_LEAST_ROUNDS = 2  # one gives no interval


class Search:
    def __init__(
        self, subject: Subject, mode: Mode, switches: Mapping[str, Sequence[Value]], qps: float
    ) -> None:
        """The subject's scope is this search's own."""
        self.subject, self.mode, self.switches, self.qps = subject, mode, switches, qps
        self.sizes = [len(values) for values in switches.values()]
        self._rounds = Rounds(subject, [], [], purpose=PURPOSE)
        self.origin = tuple(self._declared(key) for key in switches)

    def run(self, reference: Reference) -> None:
        budget = self.subject.host.settings.budget
        while field := (race := self.race()).next_field():
            done = max((window.repeat for window in self._windows()), default=0)
            spent_s = self.spent_s()
            seconds = self._window_s((budget - spent_s) / len(field))
            if seconds is None and (done >= _LEAST_ROUNDS or spent_s > budget):
                return
            title = f"round {done + 1}"
            self.subject.say(
                self.mode,
                f"tuning, {title}: {len(field)} settings, {spent_s:.0f} of {budget:.0f} s",
            )
            fields = {"purpose": PURPOSE, "load_source": "the tuning's load"}
            point = [self._offer(setting, seconds or self._least_s) for setting in field]
            block = Block(
                self.subject, reference, [point], done + 1, 1, f", {title}", fields, PURPOSE
            )
            for setting in set(field) & set(race.first_tries):
                with block.guarding(mode := self.as_mode(setting)):
                    self._check(mode)
            point[:] = [each for each in point if not self._rounds.side(each).objection]
            if point:
                SCHEDULES[schedule_for(self.subject, point)](block)

    def values(self, setting: Setting) -> dict[str, Value]:
        return {key: self.switches[key][n] for key, n in zip(self.switches, setting, strict=True)}

    def as_mode(self, setting: Setting, name: str = "") -> Mode:
        name = name or f"{self.mode.name}.{'.'.join(map(str, setting))}"
        fields = self.mode.with_switches(self.values(setting))
        return self.mode.model_copy(update=fields | {"name": name, "label": name})

    @property
    def metric(self) -> Metric:
        return primary_metric(self.subject.host.settings.metric, self._windows())

    def spent_s(self) -> float:
        failures = [each for each in self.subject.recorded(StepEnded) if each.step == PURPOSE]
        return sum(w.spent_s for w in self._windows()) + _FAILED_START_S * len(failures)

    def trials(self) -> dict[Setting, tuple[Trial, str]]:
        """Each setting that was tried, and why it is out if it is."""
        found, metric = {}, self.metric
        for setting in self._tried():
            side = self._rounds.side(offer := self._offer(setting))
            if why := why_broken(side, self.qps, metric):
                found[setting] = Trial({}, "broken"), why
            else:
                costs = {w.repeat: metric.read(w) or math.nan for w in side.counted(self.qps)}
                why = why_too_slow(slo_of(self._rounds, offer))
                found[setting] = Trial(costs, "slo" if why else None), why
        return found

    def race(self) -> Race:
        trials = {setting: trial for setting, (trial, _) in self.trials().items()}
        return Race(self.sizes, self.origin, trials, self.subject.host.settings.margin / 100)

    def _declared(self, key: str) -> int:
        """The place of the value that the mode already has. Else that of the first."""
        for place, value in enumerate(self.switches[key]):
            own = self.mode.model_copy(update=self.mode.with_switches({key: value}))
            if (own.environment, set(own.flags)) == (self.mode.environment, set(self.mode.flags)):
                return place
        return 0

    def _check(self, mode: Mode) -> None:
        """Every window checks scores and the log. The rest takes processes of its own."""
        if mode.exact and (checked := check_mode(self.subject, mode)).scores == "wrong":
            raise ProcessError(f"its scores were wrong: {checked.remark}")
        active, evidence = judge_activity(self.subject, mode, traced_ops(self.subject, mode), [])
        if active is False:
            raise ProcessError(f"it was not active: {evidence}")

    @property
    def _least_s(self) -> float:
        settings = self.subject.host.settings
        seconds = max(settings.budget / _WINDOWS_A_BUDGET, _LEAST_REQUESTS / (self.qps or 20))
        return settings.duration if settings.is_given("duration") else seconds

    def _window_s(self, left_s: float) -> float | None:
        """None if no more round fits the share of the budget that is left to each setting."""
        if not (windows := self._windows()):
            return self._least_s
        start_s = statistics.median(
            max(0.0, each.spent_s - _WITH_WARM_UP * each.duration_s) for each in windows
        )
        seconds = next_window_s(_WITH_WARM_UP * self._least_s, start_s, left_s) / _WITH_WARM_UP
        if seconds < self._least_s:
            return None
        return self._least_s if self.subject.host.settings.is_given("duration") else seconds

    def _offer(self, setting: Setting, seconds: float = 0.0) -> Offer:
        return Offer(self.as_mode(setting), self.qps, seconds, sized_by=self.mode)

    def _windows(self) -> list[Measurement]:
        return [each for each in self.subject.recorded(Measurement) if each.purpose == PURPOSE]

    def _tried(self) -> Iterator[Setting]:
        failed = [each.mode for each in self.subject.recorded(StepEnded) if each.step == PURPOSE]
        for name in dict.fromkeys([*(window.mode for window in self._windows()), *failed]):
            yield tuple(map(int, str(name).removeprefix(f"{self.mode.name}.").split(".")))
