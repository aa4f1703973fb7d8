"""Measuring the settings that the race asks for, round after round. Progress is in the record."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence

from recqual.analysis.tuning_search import Race, Setting, Trial, next_window_s
from recqual.core.config.modes import Mode
from recqual.core.errors import ProcessError
from recqual.core.results.entries import Measurement, StepEnded, Value
from recqual.core.results.metrics import Metric
from recqual.core.results.sample import Side
from recqual.serving.activity import judge_activity
from recqual.serving.arms.base import Arm, Repeat
from recqual.serving.arms.server import ServerArm
from recqual.serving.experiment import Experiment
from recqual.serving.load.conclusions import slo_of, why_broken, why_too_slow
from recqual.serving.mode_check import check_mode
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.tracing import traced_ops

PURPOSE, LOAD_SOURCE = "tuning", "the tuning's load"
_WINDOWS_A_BUDGET = 100
_LEAST_REQUESTS = 10
_FAILED_START_S = 2.0  # which leaves no window to say how long it took
_WITH_WARM_UP = 1.25
_LEAST_ROUNDS = 2  # one gives no interval


class _SettingArm(ServerArm):
    def samples(self) -> list[Measurement]:
        """A window that recqual did not watch must not reject a setting, which is tried again."""
        return [window for window in super().samples() if not window.is_unwatched]


class Search(Experiment):
    """Each repeat is a round of the race, with arms of its own."""

    def __init__(
        self, declared: ServerArm, switches: Mapping[str, Sequence[Value]], subject: ModelUnderTest
    ) -> None:
        """The subject's scope is this search's own."""
        super().__init__(subject, [], has_figures=bool(subject.host.settings.slo_p99_ms))
        self.declared, self.mode, self.switches = declared, declared.mode, switches
        self.sizes = [len(values) for values in switches.values()]
        self.origin = tuple(self._declared(key) for key in switches)

    def is_done(self, repeats: int) -> bool:
        return repeats >= self._rounds and not self._next_round()

    def pending(self, number: int) -> list[Arm]:
        if number <= self._rounds or not (seconds := self._next_round()):
            return []
        race, budget = self.race(), self.subject.host.settings.budget
        arms = {setting: self._arm(setting, seconds) for setting in race.next_field()}
        spent = f"{self.spent_s():.0f} of {budget:.0f} s"
        self.subject.say(self.mode.label, f"tuning, round {number}: {len(arms)} settings, {spent}")
        for setting in arms.keys() & set(race.first_tries):
            with arms[setting].guarding(Repeat(number)):
                self._check(arms[setting].mode)
        self.arms = [arm for arm in arms.values() if not arm.breakdown()]
        return list(self.arms)

    @property
    def _rounds(self) -> int:
        return max((window.repeat for window in self._windows()), default=0)

    def _next_round(self) -> float | None:
        """How long it loads each setting. None if the race is won, or the budget spent."""
        if not (field := self.race().next_field()):
            return None
        left_s = self.subject.host.settings.budget - self.spent_s()
        is_needed = (self._rounds < _LEAST_ROUNDS and left_s >= 0) or not any(self._tried())
        return self._window_s(left_s / len(field)) or (self._least_s if is_needed else None)

    def values(self, setting: Setting) -> dict[str, Value]:
        return {key: self.switches[key][n] for key, n in zip(self.switches, setting, strict=True)}

    def as_mode(self, setting: Setting, name: str = "") -> Mode:
        name = name or f"{self.mode.name}.{'.'.join(map(str, setting))}"
        fields = self.mode.with_switches(self.values(setting))
        return self.mode.model_copy(update=fields | {"name": name, "label": name})

    @property
    def primary(self) -> Metric:
        return self.rules.primary(Side(self.declared.side().served, None, self._windows()))

    def spent_s(self, repeats: float = math.inf) -> float:
        failures = [each for each in self.subject.recorded(StepEnded) if each.step == PURPOSE]
        return sum(w.spent_s for w in self._windows()) + _FAILED_START_S * len(failures)

    def trials(self) -> dict[Setting, tuple[Trial, str]]:
        """Each setting that was tried, and why it was rejected if it was."""
        found, metric = {}, self.primary
        for setting in self._tried():
            if why := why_broken(arm := self._arm(setting), metric):
                found[setting] = Trial({}, "broken"), why
            else:
                power = 1 if metric.lower_is_better else -1  # the race is for the lowest cost
                made = sorted(arm.samples(), key=lambda each: each.is_for_ratio)  # turns stand
                costs = {w.repeat: (w.values[metric.name] or 1) ** power for w in made}
                why = why_too_slow(slo_of(arm))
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
        active, evidence = judge_activity(mode, traced_ops(self.subject, mode), [])
        if active is False:
            raise ProcessError(f"it was not active: {evidence}")

    @property
    def _least_s(self) -> float:
        settings = self.subject.host.settings
        seconds = max(
            settings.budget / _WINDOWS_A_BUDGET, _LEAST_REQUESTS / (self.declared.qps or 20)
        )
        return settings.duration if settings.is_given("duration") else seconds

    def _window_s(self, left_s: float) -> float | None:
        """None if no more round fits the share of the budget that is left to each setting."""
        if not (windows := self._windows()):
            return self._least_s
        loads = len({each.is_for_ratio for each in windows})  # a window, turns, or both
        factor = _WITH_WARM_UP + loads - 1
        start_s = statistics.median(
            max(0.0, loads * each.spent_s - factor * each.duration_s) for each in windows
        )
        seconds = next_window_s(factor * self._least_s, start_s, left_s) / factor
        if seconds < self._least_s:
            return None
        return self._least_s if self.subject.host.settings.is_given("duration") else seconds

    def _arm(self, setting: Setting, seconds: float = 0.0) -> ServerArm:
        load = self.declared.reference, self.declared.qps, seconds, LOAD_SOURCE
        return _SettingArm(self.subject, self.as_mode(setting), PURPOSE, *load, sized_by=self.mode)

    def _windows(self) -> list[Measurement]:
        return [each for each in self.subject.recorded(Measurement) if each.purpose == PURPOSE]

    def _tried(self) -> Iterator[Setting]:
        failed = [each.mode for each in self.subject.recorded(StepEnded) if each.step == PURPOSE]
        for name in dict.fromkeys(
            [*(w.mode for w in self._windows() if not w.is_unwatched), *failed]
        ):
            yield tuple(map(int, str(name).removeprefix(f"{self.mode.name}.").split(".")))
