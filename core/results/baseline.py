"""Gating a run on an accepted one: what the baseline must be, and the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from recqual.core.config.configuration import Configuration
from recqual.core.config.modes import Mode
from recqual.core.config.settings import Settings
from recqual.core.errors import InputError
from recqual.core.results import comparability
from recqual.core.results.entries import BaselineJudged, BaselineUsed, Served
from recqual.core.results.judge import Rules, compare, primary_of
from recqual.core.results.pairs import Gate, Pair
from recqual.core.results.points import ModeResults, Result, by_mode, grouped, matched
from recqual.core.results.record import Record
from recqual.core.results.repetition import Place
from recqual.core.results.sample import Side
from recqual.core.results.set_up import differences, set_up_of
from recqual.core.results.verdict import verdict_of


def accepted_run(configuration: Configuration) -> Record:
    assert configuration.settings.baseline_run
    record = Record.read(configuration.settings.baseline_run)
    verdict = verdict_of(record)
    if verdict.name != "qualified":
        raise InputError(
            f"{configuration.place('baseline_run')}: the verdict of run {record.started.run_id} is "
            f"{verdict.name}. {verdict.reason} Name a finished run that qualified."
        )
    return record


def counterparts(
    baseline: Record, place: Place, modes: Sequence[Mode], option: str
) -> dict[str, ModeResults]:
    """What the baseline measured of this model and case, by the label of each mode."""
    host, model, case = place
    loaded = [each for each in by_mode(baseline) if each.by_load]
    found = {}
    for mode in (mode for mode in modes if not mode.is_control):
        wanted = (model, case, mode.name)
        old = [s for s in loaded if (s.served.model, s.served.case, s.served.mode) == wanted]
        new = [
            ModeResults(Served(host=host, model=model, case=case, mode=m.name, threads=m.threads))
            for m in modes
            if m.name == mode.name
        ]
        by_threads = {b.served.threads: a for a, b in matched(old, new)}
        if mode.threads not in by_threads:
            has = (f"{s.served.model}, {s.served.case}, {s.served.label}" for s in loaded)
            raise InputError(
                f"{option}: run {baseline.started.run_id} did not serve {model}, {case}, "
                f"{mode.label}. It served: {'; '.join(has) or 'nothing'}. "
                "Select the same model, case and mode, or name another run."
            )
        found[mode.label] = by_threads[mode.threads]
    return found


def unlike_load(
    baseline: Record, sides: Sequence[ModeResults], configuration: Configuration
) -> Iterator[str]:
    """What is known before anything is measured."""
    yield from comparability.unlike_settings(baseline.started.settings, configuration.described())
    settings = configuration.settings
    for side in sides:
        if not set(loads := settings.qps or []) <= set(side.by_load):
            remedy = "Without --qps, this run takes the baseline's."
            yield comparability.unlike_loads(side.served.model, list(side.by_load), loads, remedy)
        for row in map(side.at, loads or side.by_load):
            yield from comparability.unlike_figures(row.is_bent, False)


def loads_in_baseline(record: Record, served: Served) -> ModeResults | None:
    """What the run of `--baseline-run` measured of this mode."""
    key = f"{served.model}/{served.case}/{served.label}"
    for used in record.all(BaselineUsed):
        if windows := used.windows.get(key):
            pooled = {point.target_qps: point.values for point in used.points.get(key, [])}
            by_load = {
                qps: Result(own[0], qps, own, pooled=pooled.get(qps, {}), run_id=used.run_id)
                for qps, own in grouped(windows, lambda window: window.target_qps).items()
            }
            return ModeResults(windows[0], by_load)
    return None


def side_in_baseline(record: Record, served: Served, qps: float) -> Result | None:
    return found.at(qps) if (found := loads_in_baseline(record, served)) else None


def computes_otherwise(record: Record, served: Served) -> bool:
    """Whether a mode's export, libraries, program, variables or flags differ from that run's."""
    own, pair = set_up_of(record, served.host), [(served.mode, served.mode)]
    used = (each for each in record.all(BaselineUsed) if each.host == served.host)
    return any(d.may_change_scores for each in used for d in differences(each.set_up, own, pair))


def judge_against(
    before: Side, after: Side, rules: Rules, settings: Settings, unchecked: str | None = None
) -> BaselineJudged:
    pair = Pair(before, after, Gate("not_worse", settings.gate_margin, unchecked))
    comparisons = compare(pair, replace(rules, is_sequential=False))
    found = primary_of(comparisons)
    return BaselineJudged(
        **after.served.model_dump(include=set(Served.model_fields)),
        target_qps=found.target_qps,
        verdict=found.gate_verdict or "inconclusive",
        reason=found.gate_reason,
        margin_pct=settings.gate_margin,
        comparisons=comparisons,
    )
