"""The tuning step: search each mode, then confirm the winners, since the best of many is lucky."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from recqual.analysis.statistics.intervals import LEAST_REPEATS, UNKNOWN, Interval
from recqual.analysis.tuning_search import Race, Setting
from recqual.core.config.modes import BUILT_IN, Mode, ModeDeclaration
from recqual.core.errors import Inconclusive, ProcessError, gist
from recqual.core.results import judge
from recqual.core.results.entries import Candidate, Ranked, SwitchEffect, Tuned, Value
from recqual.core.results.pairs import as_cost
from recqual.serving import experiment
from recqual.serving.arms.server import ServerArm
from recqual.serving.estimates import REQUESTS_FOR_AN_SLO
from recqual.serving.experiment import Experiment, Match
from recqual.serving.load.conclusions import rank, slo_of
from recqual.serving.load.measuring import loads_of, objection_to, unchecked_scores
from recqual.serving.load.traffic import checked_traffic
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.tuning.search import LOAD_SOURCE, PURPOSE, Search

_SEARCH_SHARE = 2 / 3  # of the budget
_MOST_CONFIRMATIONS = 3
_WINDOWS_A_BUDGET = 60


@dataclass
class _Entrant:
    """A mode as it is declared, and the settings that would replace it, best first."""

    search: Search
    race: Race
    name: str
    claims: int  # the searches and the confirmation, which share the tuning's risk
    refuted: dict[Setting, str] = field(default_factory=dict)  # by a confirmation

    @property
    def finalist(self) -> Setting | None:
        return next((each for each in self.race.ranking if each not in self.refuted), None)

    @property
    def mode(self) -> Mode:
        """The declared one itself, unless the finalist differs from it."""
        declared, setting = self.search.mode, self.finalist
        own = declared if setting is None else self.search.as_mode(setting, self.name)
        is_same = (own.environment, set(own.flags)) == (declared.environment, set(declared.flags))
        return declared if is_same else own

    def cost_ratio(self, setting: Setting, other: Setting) -> Interval:
        """From the search. The winner is the luckiest of many, which widens the interval."""
        record = self.search.subject.host.recorded()
        among = judge.comparisons_in_run(record, self.claims * self.race.comparisons)
        return self.race.effects.ratio(setting, other, 1 - judge.Rules(comparisons=among).risk / 2)


def switches_of(mode: Mode, threads: Sequence[str] | None) -> dict[str, list[Value]]:
    """`--threads` takes the place of the table's own."""
    return mode.vary | ({"threads": list(threads)} if threads else {})


def tune(subject: ModelUnderTest, modes: Sequence[Mode]) -> list[Tuned]:
    declared = list({m.name: m for m in reversed(modes) if not m.is_control}.values())[::-1]

    def run() -> None:
        if not (usable := [mode for mode in declared if not objection_to(subject, mode)]):
            raise ProcessError(f"nothing was tuned: {objection_to(subject, declared[0])}")
        loads = loads_of(subject, usable)[0]
        qps = max(loads, key=lambda each: each or math.inf)
        if loads[1:]:
            subject.note(f"The settings were tuned for the highest load: {qps:g} QPS.")
        load = qps, subject.host.settings.duration
        with checked_traffic(subject, "tune", [load], usable) as (fed, reference):
            if not (usable := [mode for mode in usable if not objection_to(subject, mode)]):
                raise ProcessError("nothing was tuned: the scores were wrong")
            arms = [ServerArm(fed, m, PURPOSE, reference, qps, 0, LOAD_SOURCE) for m in usable]
            entrants = [_searched(arm, len(arms) + 1) for arm in arms]
            confirmation, by_name, ranked = _confirmed(fed, entrants)
        subject.host.record(ranked.model_copy(update={"is_tuned": True}))
        for entrant in entrants:
            subject.host.record(
                _conclusion(entrant, confirmation, by_name[entrant.mode.name], ranked)
            )

    subject.once("tune", None, run)
    return subject.recorded(Tuned)


def _searched(declared: ServerArm, claims: int) -> _Entrant:
    mode, settings = declared.mode, declared.subject.host.settings
    own = declared.subject.within(f"search of {mode.name}", budget=settings.budget * _SEARCH_SHARE)
    search = Search(declared, switches_of(mode, settings.threads), own)
    if search.switches:
        experiment.run(search)
    name = f"{mode.name}_tuned"
    while name in settings.modes:
        name += "_again"
    return _Entrant(search, search.race(), name, claims)


def _confirmed(
    subject: ModelUnderTest, entrants: Sequence[_Entrant]
) -> tuple[Experiment, dict[str, ServerArm], Ranked]:
    """A finalist that fails here gives way to the next."""
    settings, qps = subject.host.settings, entrants[0].search.declared.qps
    seconds = settings.duration
    if not settings.is_given("duration"):
        seconds = min(seconds, settings.budget / _WINDOWS_A_BUDGET)
    if settings.slo_p99_ms and qps and not settings.is_given("duration"):
        seconds = max(seconds, REQUESTS_FOR_AN_SLO / qps / (settings.repeat or LEAST_REPEATS))
    searched_s = max(entrant.search.spent_s() for entrant in entrants)
    budget = math.ceil(max(settings.budget - searched_s, settings.budget * (1 - _SEARCH_SHARE)))
    for attempt in range(1, _MOST_CONFIRMATIONS + 1):
        own = subject.within(f"confirmation {attempt}", budget=budget)
        like = replace(
            entrants[0].search.declared, subject=own, duration_s=max(seconds, 1 / (qps or 1))
        )
        modes = [mode for each in entrants for mode in (each.search.mode, each.mode)]
        arms = {m.name: replace(like, mode=m, objection=objection_to(own, m)) for m in modes}
        sound = [arm for arm in arms.values() if not arm.objection]
        # A winner is set against its own mode, and each mode against the first.
        before = {each.name: arms[each.search.mode.name] for each in entrants}
        matches = [Match(before.get(arm.mode.name, sound[0]), arm) for arm in sound[1:]]
        repeats = settings.repeat or LEAST_REPEATS
        comparisons = judge.ranked_pairs(len(arms)) * entrants[0].claims
        experiment.run(confirmation := Experiment(own, sound, matches, repeats, None, comparisons))
        for sample in (each for arm in sound for each in arm.samples() if each.is_unwatched):
            raise Inconclusive(f"the confirmation is invalid: {sample.void}")
        ranked = rank(confirmation, list(arms.values()))
        out = {place.mode: place.out for place in ranked.places}
        refuted = [(e, e.finalist) for e in entrants if out[e.mode.name] and e.finalist is not None]
        if not refuted or attempt == _MOST_CONFIRMATIONS:
            break
        for entrant, setting in refuted:
            entrant.refuted[setting] = f"in the confirmation, {out[entrant.mode.name]}"
        if all(entrant.finalist is None for entrant, _ in refuted):
            break
    return confirmation, arms, ranked


def _conclusion(
    entrant: _Entrant, confirmation: Experiment, arm: ServerArm, ranked: Ranked
) -> Tuned:
    search, best, mode = entrant.search, entrant.finalist, entrant.mode
    out = {place.mode: place.out for place in ranked.places}
    reasons = {setting: why for setting, (_, why) in search.trials().items()} | entrant.refuted
    if best is not None and out[mode.name]:
        reasons[best], best = f"in the confirmation, {out[mode.name]}", None
    own = (m for m in confirmation.matches if best and m.candidate.mode.name == entrant.name)
    comparison = (
        judge.primary_of(confirmation.findings(match)) if (match := next(own, None)) else None
    )
    has_failed = best is None and bool(search.switches or out[mode.name])
    # Where the declared mode was rejected, a winner that costs more is the price of one that works.
    if best and comparison and not out[search.mode.name] and comparison.verdict != "better":
        if comparison.verdict == "worse":
            reasons[best] = f"in the confirmation, it was worse than {search.mode.name} as declared"
            best, arm = None, replace(arm, mode=search.mode)
        search.declared.subject.note(
            f"No setting was shown to beat {search.mode.name} as it is declared."
        )
    verdict, reason = "passed", ""
    if has_failed:
        example = gist(next(filter(None, reasons.values()), out[mode.name]))
        verdict, reason = (
            "failed",
            f"every setting that was tried was rejected. The first: {example}",
        )
    elif slo := slo_of(arm):
        verdict, reason = slo.verdict, slo.reason
    arms = [each for each in confirmation.arms if isinstance(each, ServerArm)]
    differ = any(each.mode.computation != arm.mode.computation for each in arms)
    could_change_scores = differ or search.switches.keys() - {"threads"}
    if (
        verdict == "passed"
        and could_change_scores
        and (unchecked := unchecked_scores([arm, *arms]))
    ):
        verdict, reason = "inconclusive", unchecked
    return Tuned(
        **search.subject.key(search.mode),
        target_qps=arm.qps,
        metric=ranked.metric,
        verdict=verdict,
        reason=reason,
        winner=search.values(best) if best else None,
        name=entrant.name,
        table=_table(search, search.values(best)) if best else {},
        confirmation=comparison,
        switches=list(_effects(entrant, best, reasons)) if best else [],
        candidates=list(_candidates(entrant, best, reasons)),
        settings=math.prod(search.sizes),
        seconds=search.spent_s(),
        is_settled=not (search.switches and entrant.race.next_field()),
    )


def _candidates(
    entrant: _Entrant, best: Setting | None, reasons: Mapping[Setting, str]
) -> Iterator[Candidate]:
    race, trials = entrant.race, entrant.search.trials()
    for setting in dict.fromkeys([*filter(None, [best]), *race.ranking, *trials]):
        state = "dropped" if race.has_lost(setting) else "undecided"
        costs = trials[setting][0].costs
        cost = entrant.cost_ratio(setting, best) if best and costs and setting != best else UNKNOWN
        yield Candidate(
            settings=entrant.search.values(setting),
            rounds=len(costs),
            ratio=as_cost(cost, entrant.search.primary),
            state="winner" if setting == best else "out" if reasons[setting] else state,
            reason=reasons[setting],
        )


def _effects(
    entrant: _Entrant, best: Setting, reasons: Mapping[Setting, str]
) -> Iterator[SwitchEffect]:
    values = entrant.search.values
    for other in entrant.race.neighbours(best):
        switch = next(n for n, place in enumerate(other) if place != best[n])
        key = list(entrant.search.switches)[switch]
        others = [why for setting, why in reasons.items() if setting[switch] == other[switch]]
        remark = reasons.get(other) or (others[0] if others and all(others) else "")
        cost = entrant.cost_ratio(best, other)
        yield SwitchEffect(
            key=key,
            value=values(best)[key],
            instead_of=values(other)[key],
            ratio=as_cost(cost, entrant.search.primary),
            is_better=(cost.high or 1) < 1,
            remark=remark if others else "the budget ran out before it was tried",
        )


def _table(search: Search, values: Mapping[str, Value]) -> dict[str, Any]:
    """The mode's own table with these values, and its paths as that file would name them."""
    configuration, name = search.subject.host.configuration, search.mode.name
    own = configuration.settings.modes.get(name, ModeDeclaration())
    table: dict[str, Any] = {"base": name} if name in BUILT_IN else {}
    table |= own.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    switched = own.model_copy(update={"onnx": search.mode.onnx}).with_switches(values)
    table = {k: v for k, v in (table | switched).items() if v or k not in switched}
    folder = (configuration.file or configuration.workspace.settings_file).parent

    def relative(path: str) -> str:
        with contextlib.suppress(ValueError):
            return str(Path(path).relative_to(folder))
        return path

    for key in table.keys() & {"saved_model", "onnx", "session_config", "op_libraries"}:
        paths: Any = table[key]
        table[key] = relative(paths) if isinstance(paths, str) else list(map(relative, paths))
    return table
