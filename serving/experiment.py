"""The one loop: repeat after repeat in fresh processes, until the judge has its answers.

All progress is read from the record, so a resumed run goes on where it stopped.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from recqual.analysis.statistics.intervals import LEAST_REPEATS
from recqual.core.config.modes import Mode
from recqual.core.results import judge
from recqual.core.results.entries import Comparison, InterimResult
from recqual.core.results.entries.measuring import Stopped
from recqual.core.results.judge import Rules
from recqual.core.results.metrics import METRICS
from recqual.core.results.pairs import Gate, Pair, ratio
from recqual.core.results.sample import ScheduleName
from recqual.serving.arms.base import Arm, Repeat
from recqual.serving.collectors.base import declared_metrics
from recqual.serving.memory_guard import lack_of_memory
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.schedules import SCHEDULES


class Match(NamedTuple):
    """Two arms that are compared."""

    baseline: Arm
    candidate: Arm
    gate: Gate | None = None

    def pair(self, repeats: float = math.inf) -> Pair:
        return Pair(self.baseline.side(repeats), self.candidate.side(repeats), self.gate)


def baseline_of(mode: Mode, modes: Sequence[Mode]) -> Mode | None:
    """The first mode, at the same place in `--threads`. None for the first mode itself."""
    place = [each for each in modes if each.name == mode.name].index(mode)
    return None if mode.name == modes[0].name else modes[place]


@dataclass(eq=False)
class Experiment:
    """Arms that are measured together at one load."""

    subject: ModelUnderTest
    arms: Sequence[Arm]
    matches: Sequence[Match] = ()
    least_repeats: int = 0
    metric: str | None = None  # by default the run's primary one
    comparisons: int = 0  # all that its step makes, if they are more than its matches
    has_figures: bool = True  # if not, only ratios are wanted, and turns alone give those
    spare_s: float = 0.0  # of the budget, which other models did not need

    @cached_property
    def rules(self) -> Rules:
        settings, record = self.subject.host.settings, self.subject.host.recorded()
        return Rules(
            settings.margin,
            self.metric or (settings.metric if settings.is_given("metric") else None),
            judge.comparisons_in_run(record, self.comparisons or len(self.matches)),
            is_sequential=bool(self.matches) and not settings.repeat,
            metrics=declared_metrics(),
        )

    @property
    def of_modes(self) -> list[Match]:
        """The matches between two modes. The others are between one mode's threads."""
        return [
            each for each in self.matches if each.baseline.mode.name != each.candidate.mode.name
        ]

    @property
    def budget_s(self) -> float:
        return self.subject.host.settings.budget + self.spare_s

    def spent_s(self, repeats: float = math.inf) -> float:
        """Of each match."""
        arms = {*self.arms, *(arm for match in self.matches for arm in match[:2])}
        total = sum(s.spent_s for arm in arms for s in arm.samples() if s.repeat <= repeats)
        return total / max(1, len(self.matches))

    def why_stop(self, match: Match, repeats: int) -> Stopped | None:
        settings, pair = self.subject.host.settings, match.pair(repeats)
        if pair.baseline.objection or pair.candidate.objection:
            return "repeats" if settings.repeat else "settled"
        if settings.repeat or not repeats:
            return "repeats" if repeats >= (settings.repeat or 1) else None
        if stopped := judge.why_stop(pair, self.rules, settings.precision):
            return stopped
        # Fewer repeats give no interval, which no budget is worth saving for.
        with_one_more_s = 2 * self.spent_s(repeats) - self.spent_s(repeats - 1)
        return "budget" if repeats >= LEAST_REPEATS and with_one_more_s > self.budget_s else None

    def is_done(self, repeats: int) -> bool:
        stopped = (self.why_stop(match, repeats) for match in self.matches)
        return repeats >= self.least_repeats and all(stopped)

    def pending(self, number: int) -> list[Arm]:
        """The arms that this repeat still needs."""
        made = {a: [s for s in a.samples() if s.repeat == number] for a in self.arms}
        samples = [sample for own in made.values() for sample in own]
        live = [arm for arm in self.arms if not arm.breakdown()]
        if not (sound := [arm for arm in live if not any(each.problem for each in made[arm])]):
            return []
        last = max((each.attempt for each in samples), default=0)
        whole = set.intersection(*({each.attempt for each in made[arm]} for arm in sound))
        is_unstable = any(each.stable is False and each.attempt == last for each in samples)
        may_retry = sound == live and len(whole) <= self._retries
        # An interrupted attempt starts over, so that both sides of a pair share their time.
        return sound if last not in whole or (is_unstable and may_retry) else []

    @property
    def _retries(self) -> int:
        """Where recqual chooses the repeats, it spends its time on more of them, not on reruns."""
        settings = self.subject.host.settings
        is_chosen = not settings.repeat and (self.matches or self.least_repeats > 1)
        return 0 if is_chosen and not settings.is_given("retries") else settings.retries

    def schedule_for(self, arms: Sequence[Arm]) -> ScheduleName:
        """A load keeps the one that it began with."""
        if made := [sample for arm in self.arms for sample in arm.samples() if sample.values]:
            return min(sample.schedule for sample in made)  # one that failed took no turns
        if len(arms) < 2 or self.subject.host.settings.schedule == "windows":
            return "windows"
        metric = declared_metrics().get(self.metric or self.subject.host.settings.metric)
        if metric and metric.needs_windows:
            return "windows"
        obstacles = [lack_of_memory(arms), *(arm.obstacle_to_turns(arms) for arm in arms)]
        if why := next(filter(None, obstacles), None):
            self.subject.note(
                f"The modes took whole windows in place of short turns, since {why}. "
                "The machine's drift then widens their intervals."
            )
        return "windows" if why else "interleaved"

    def needs_window(self, number: int) -> bool:
        """Whether servers that take turns in this repeat also get an unbroken window each."""
        settings = self.subject.host.settings
        if not self.has_figures:
            return False
        if settings.repeat or settings.slo_p99_ms:
            return True
        is_few = number <= max(LEAST_REPEATS, self.least_repeats)
        return is_few or any(judge.needs_window(m.pair(), self.rules) for m in self.matches)

    def findings(self, match: Match) -> list[Comparison]:
        """The judge's, by every metric, with how they were measured and how they narrowed."""
        repeats = max((s.repeat for arm in self.arms for s in arm.samples()), default=0)
        stopped = "repeats" if self.subject.host.settings.repeat else self.why_stop(match, repeats)
        pair = match.pair()
        rules, metric = self.rules.after(repeats, stopped), self.rules.primary(*pair[:2])
        found = judge.compare(pair, rules, stopped, self.spent_s())
        for each in found:
            each.seconds, each.is_control = self.spent_s(), match.candidate.mode.is_control
        judge.primary_of(found).looks = [
            InterimResult(
                seconds=self.spent_s(number),
                ratio=ratio(match.pair(number), metric, rules.risk),
            )
            for number in sorted({each.repeat for each in match.candidate.samples()})
        ]
        return found

    def say_so_far(self) -> None:
        settings = self.subject.host.settings
        spent = f"{self.spent_s():.0f}" + ("" if settings.repeat else f" of {self.budget_s:.0f}")
        for match in self.matches:
            found, words = judge.primary_of(judge.compare(match.pair(), self.rules)), "no result"
            if found.ratio:
                ends = [f"{end - 1:+.1%}" for end in (found.low, found.high) if end]
                within = f" ({' to '.join(ends)})" if ends else ""
                repeats = "1 repeat" if found.pairs == 1 else f"{found.pairs} repeats"
                words = f"{found.ratio - 1:+.1%}{within} after {repeats}, {spent} s"
            at = f", {found.target_qps:g} QPS" if found.target_qps else ""
            about = f"{found.metric_label} against {match.baseline.label}{at}"
            self.subject.say(match.candidate.label, f"{words} ({about})")


def run(*experiments: Experiment) -> None:
    """Those of several loads share each repeat's processes."""
    for number in itertools.count(1):
        if not (experiments := tuple(e for e in experiments if not e.is_done(number - 1))):
            return
        has_measured = False
        while pending := {each: arms for each in experiments if (arms := each.pending(number))}:
            measure(pending, _next_attempt(list(pending), number))
            has_measured = True
        for each in experiments if has_measured else ():
            each.say_so_far()


def measure(pending: dict[Experiment, list[Arm]], repeat: Repeat) -> None:
    """One attempt. Each sample is recorded as it comes, so that no stop can wipe it out."""
    record = next(iter(pending)).subject.host.record
    for metric in declared_metrics().values():
        if metric.name not in METRICS:
            record(metric)
    names = {each: each.schedule_for(arms) for each, arms in pending.items()}
    for name in dict.fromkeys(names.values()):
        for sample in SCHEDULES[name]([pending[e] for e in pending if names[e] == name], repeat):
            record(sample)


def _next_attempt(experiments: Sequence[Experiment], number: int) -> Repeat:
    first = experiments[0]
    most = first.subject.host.settings.repeat or (None if first.matches else first.least_repeats)
    title = f", repeat {number} of {most}" if most else f", repeat {number}"
    made = [s for e in experiments for arm in e.arms for s in arm.samples() if s.repeat == number]
    repeat = Repeat(number, 1 + max((each.attempt for each in made), default=0))
    why = "unstable" if any(each.stable is False for each in made) else "cut short"
    again = f", rerun since the last was {why}" if made else ""
    has_window = any(each.needs_window(number) for each in experiments)
    return repeat._replace(title=("" if most == 1 else title) + again, has_window=has_window)
