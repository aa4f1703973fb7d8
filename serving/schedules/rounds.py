"""Block after block, until each comparison is answered. All progress is read from the record."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from recqual.core.results.compare import AtLoad, Gate, compare
from recqual.core.results.entries import Comparison, Measurement, Served
from recqual.core.results.entries.measuring import Look, ScheduleName, Stopped
from recqual.core.results.metrics import Metric, primary_metric
from recqual.core.results.sides import Side
from recqual.serving.reference import Reference
from recqual.serving.schedules.base import STEP, Block, Offer, breakdown, load_words
from recqual.serving.schedules.choosing import SCHEDULES, schedule_for
from recqual.serving.schedules.rules import Values, so_far, why_stop
from recqual.serving.subject import Subject

Pair = tuple[Offer, Offer, Gate | None]  # the baseline, the candidate, and what it must pass


@dataclass(frozen=True)
class Rounds:
    """Modes that are measured together at one load, and the pairs of them that are compared."""

    subject: Subject
    offers: Sequence[Offer]
    pairs: Sequence[Pair]
    repeats: int = 1  # where nothing is compared
    purpose: str = "serving"
    metric: Metric | None = None  # by default the run's primary one

    @property
    def step(self) -> str:
        return STEP if self.purpose == "serving" else self.purpose

    def windows(self, offer: Offer, up_to: float = math.inf) -> list[Measurement]:
        return [
            each
            for each in self.subject.recorded(Measurement, offer.mode)
            if (each.purpose, each.target_qps) == (self.purpose, offer.qps) and each.repeat <= up_to
        ]

    def side(self, offer: Offer, up_to: float = math.inf) -> Side:
        served, broken = (
            Served(**self.subject.key(offer.mode)),
            breakdown(self.subject, offer.mode, self.step),
        )
        return Side("", served, self.windows(offer, up_to), broken)

    def spent_s(self, up_to: float = math.inf) -> float:
        """Of each comparison."""
        total = sum(each.spent_s for offer in self.offers for each in self.windows(offer, up_to))
        return total / max(1, len(self.pairs))

    def values(self, pair: Pair, up_to: float = math.inf) -> tuple[Values, Values]:
        before, after = (self.side(offer, up_to) for offer in pair[:2])
        asked = self.subject.host.settings.metric
        metric = self.metric or primary_metric(asked, before.windows + after.windows)
        return before.values(pair[0].qps, metric), after.values(pair[1].qps, metric)

    def stopped(self, pair: Pair, repeats: int) -> Stopped | None:
        values, settings = self.values(pair, repeats), self.subject.host.settings
        return why_stop(settings, *values, repeats, self.spent_s(repeats), pair[2])

    def is_done(self, repeats: int) -> bool:
        if not self.pairs:
            return repeats >= self.repeats
        return all(self.stopped(pair, repeats) for pair in self.pairs)

    def pending(self, repeat: int) -> list[Offer]:
        """Those that this repeat still needs."""
        offers = [o for o in self.offers if not breakdown(self.subject, o.mode, self.step)]
        windows = [[w for w in self.windows(o) if w.repeat == repeat] for o in offers]
        is_open = [not any(w.is_final for w in each) for each in windows]
        attempts = [{w.attempt for w in each} for each in itertools.compress(windows, is_open)]
        last = max((w.attempt for each in windows for w in each), default=0)
        whole = set.intersection(*attempts) if attempts else set()
        is_unstable = any(w.stable is False and w.attempt == last for e in windows for w in e)
        may_retry = all(is_open) and len(whole) <= self.retries
        # An interrupted attempt starts over, so that both sides of a pair share their time.
        if last not in whole or (is_unstable and may_retry):
            return list(itertools.compress(offers, is_open))
        return []

    @property
    def retries(self) -> int:
        """Where recqual chooses the repeats, it spends its time on more of them, not on reruns."""
        settings = self.subject.host.settings
        is_chosen = not settings.repeat and (self.pairs or self.repeats > 1)
        return 0 if is_chosen and not settings.is_given("retries") else settings.retries

    def complete(self, comparison: Comparison, pair: Pair) -> None:
        """Say how it was measured, and how its interval narrowed."""
        windows, settings = self.windows(pair[1]), self.subject.host.settings
        comparison.schedule = windows[-1].schedule if windows else None
        comparison.seconds, comparison.is_control = self.spent_s(), pair[1].mode.is_control
        for repeat in sorted({each.repeat for each in windows}) if comparison.headline else ():
            found = compare(
                *self.values(pair, repeat), settings.margin, is_sequential=not settings.repeat
            )
            comparison.looks.append(Look(seconds=self.spent_s(repeat), ratio=found.interval))

    def at_load(self, pair: Pair) -> AtLoad:
        repeats = max((w.repeat for offer in self.offers for w in self.windows(offer)), default=0)
        stopped = "repeats" if self.subject.host.settings.repeat else self.stopped(pair, repeats)
        return AtLoad(self.side(pair[0]), pair[0].qps, self.side(pair[1]), pair[1].qps, stopped)


def run_rounds(loads: Sequence[Rounds], reference: Reference, load_source: str) -> None:
    """The loads of one repeat share their processes."""
    for repeat in itertools.count(1):
        if not (loads := [each for each in loads if not each.is_done(repeat - 1)]):
            return
        subject, is_measured = loads[0].subject, False
        most = subject.host.settings.repeat or (None if loads[0].pairs else loads[0].repeats)
        while pending := [(each, offers) for each in loads if (offers := each.pending(repeat))]:
            made = [w for each in loads for o in each.offers for w in each.windows(o)]
            attempt = 1 + max((w.attempt for w in made if w.repeat == repeat), default=0)
            title = "" if most == 1 else f", repeat {repeat}{f' of {most}' if most else ''}"
            if attempt > 1:
                is_unstable = any(w.repeat == repeat and w.stable is False for w in made)
                title += f", rerun since the last was {'unstable' if is_unstable else 'cut short'}"
            fields = {"load_source": load_source}
            fields |= {} if loads[0].purpose == "serving" else {"purpose": loads[0].purpose}
            names = [_schedule(each) for each, _ in pending]
            for name in dict.fromkeys(names):
                points = [
                    offers for (_, offers), own in zip(pending, names, strict=True) if own == name
                ]
                SCHEDULES[name](
                    Block(subject, reference, points, repeat, attempt, title, fields, loads[0].step)
                )
            is_measured = True
        for each in loads if is_measured else ():
            for pair in each.pairs:
                words = so_far(subject.host.settings, *each.values(pair), each.spent_s())
                subject.say(
                    pair[1].mode,
                    f"{words} (against {pair[0].mode.label}, {load_words(pair[1].qps)})",
                )


def _schedule(rounds: Rounds) -> ScheduleName:
    """A load keeps the one that it began with."""
    made = [window for offer in rounds.offers for window in rounds.windows(offer)]
    return made[0].schedule if made else schedule_for(rounds.subject, rounds.offers)
