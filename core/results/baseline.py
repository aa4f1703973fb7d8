"""Gating a run on an accepted one: what the baseline must be, and the verdict."""

from collections.abc import Iterator, Sequence

from recqual.core.config.configuration import Configuration
from recqual.core.config.modes import Mode
from recqual.core.errors import InputError
from recqual.core.results import comparability
from recqual.core.results.compare import AtLoad, Gate
from recqual.core.results.entries import BaselineJudged, Served
from recqual.core.results.metrics import METRICS
from recqual.core.results.record import Record
from recqual.core.results.sides import Side, matched, sides_of
from recqual.core.results.verdict import judge


def accepted_run(configuration: Configuration) -> Record:
    assert configuration.settings.baseline_run
    record = Record.read(configuration.settings.baseline_run)
    verdict = judge(record)
    if verdict.name != "qualified":
        raise InputError(
            f"{configuration.place('baseline_run')}: the verdict of run {record.started.run_id} is "
            f"{verdict.name}. {verdict.reason} Name a finished run that qualified."
        )
    return record


def counterparts(
    baseline: Record, place: comparability.Place, modes: Sequence[Mode], option: str
) -> dict[str, Side]:
    """What the baseline measured of this model and case, by the label of each mode."""
    host, model, case = place
    loaded = [side for side in sides_of(baseline) if side.windows]
    found = {}
    for mode in (mode for mode in modes if not mode.is_control):
        wanted = (model, case, mode.name)
        old = [s for s in loaded if (s.served.model, s.served.case, s.served.mode) == wanted]
        new = [
            Side("", Served(host=host, model=model, case=case, mode=m.name, threads=m.threads))
            for m in modes
            if m.name == mode.name
        ]
        by_threads = {b.served.threads: a for a, b in matched(old, new)}
        if mode.threads not in by_threads:
            has = (f"{s.served.model}, {s.served.case}, {s.label}" for s in loaded)
            raise InputError(
                f"{option}: run {baseline.started.run_id} did not serve {model}, {case}, "
                f"{mode.label}. It served: {'; '.join(has) or 'nothing'}. "
                "Select the same model, case and mode, or name another run."
            )
        found[mode.label] = by_threads[mode.threads]
    return found


def unlike_load(
    baseline: Record, sides: Sequence[Side], configuration: Configuration
) -> Iterator[str]:
    yield from comparability.unlike_settings(baseline.started.settings, configuration.described())
    loads = configuration.settings.qps or []
    for side in sides:
        if not set(loads) <= set(side.loads):
            remedy = "Without --qps, this run takes the baseline's."
            yield comparability.unlike_loads(side.served.model, side.loads, loads, remedy)


def judge_against(
    point: AtLoad, primary: str, margin_pct: float, gate_pct: float
) -> BaselineJudged:
    """It fails only if the whole interval lies beyond the margin."""
    comparisons = point.compare(primary, margin_pct, Gate("not_worse", gate_pct))
    found = next(each for each in comparisons if each.headline)
    name, rule = METRICS[found.metric].label, f"it must be at most {gate_pct:g}% worse"
    if found.low and found.high:
        reason = (
            f"{name} is {found.ratio:.3f} times that of {point.before.run} "
            f"(95%: {found.low:.3f} to {found.high:.3f}); {rule}."
        )
    else:
        reason = f"{name} has no interval against {point.before.run}; {rule}."
    return BaselineJudged(
        **point.after.served.model_dump(include=set(Served.model_fields)),
        target_qps=point.after_qps,
        verdict=found.gate_verdict or "inconclusive",
        reason=f"{reason}\n{found.gate_reason}".strip(),
        margin_pct=gate_pct,
        comparisons=comparisons,
    )
