"""The few sentences that answer what a run was asked."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from recqual.analysis.quoting import shortened
from recqual.analysis.statistics.intervals import Interval
from recqual.core.errors import gist
from recqual.core.results import entries, outcomes, points
from recqual.core.results.entries import Comparison, Trade
from recqual.core.results.overall import Overall, changes, memory_of, overall
from recqual.core.results.record import Record
from recqual.core.results.targets import TARGETS
from recqual.core.results.verdict import verdict_of
from recqual.reports import naming, units, wording
from recqual.reports.naming import Names, some

_MOST_CLAUSES = 2
_SAME = ", with the same scores"
_GATES = {"passed": "passes", "failed": "fails", "inconclusive": "is undecided on"}


def answer(record: Record) -> str:
    return " ".join([_sentence(record), *_changed_models(record)])


def _changed_models(record: Record) -> Iterator[str]:
    """A smaller table or layer can give another answer than the real model would."""
    changed = [each for each in record.all(entries.ModelUsed) if each.overrides]
    for overrides, same in points.grouped(changed, lambda each: tuple(each.overrides)).items():
        names = list(dict.fromkeys(each.model for each in same))
        yield f"--set changed {some(names)}: {', '.join(overrides)}."


def _sentence(record: Record) -> str:
    verdict, checks = verdict_of(record), outcomes.outcomes(record)
    if verdict.name == "incomplete":
        return "There is no answer, since the run is incomplete."
    if verdict.name in ("ready", "blocked"):
        state = "not ready" if verdict.name == "blocked" else "ready"
        return f"This machine is {state} for the selected checks."
    problems = outcomes.problems(checks)
    # A target's own clause says how it ended. Any other problem comes before all figures.
    clauses = next(filter(None, (list(each(record)) for each in _QUESTIONS)), [])
    blocking = [each for each in problems if not _is_of_a_target(each) or each.verdict == "error"]
    if first := next(iter(blocking or (() if clauses else problems)), None):
        start = "There is no answer" if verdict.name == "inconclusive" else "It does not qualify"
        return f"{start}: {shortened(first.summary, 300).partition('. ')[0].rstrip('.')}."
    if not clauses:
        models = some(list(dict.fromkeys(each.model for each in checks if each.model)))
        markers = sorted({each.marker for each in checks if each.marker})
        made = f"{' and '.join(markers) or 'selected'} check that was made"
        doubts = _scores_of(record.all(entries.ModeChecked)).replace(_SAME, "")
        return f"Every {made}{models and f' of {models}'} passed{doubts}."
    if rest := clauses[_MOST_CLAUSES:]:
        missed = f", and {units.counted(len(problems), 'check')} did not pass" if problems else ""
        clauses[_MOST_CLAUSES:] = [f"See {units.counted(len(rest), 'more result')} below{missed}"]
    return ". ".join(clauses) + "."


def _is_of_a_target(check: outcomes.Outcome) -> bool:
    return bool(check.judges) or check.id.partition("[")[0] in map(outcomes.implied_id, TARGETS)


def _amount(pair: Comparison | Trade) -> str:
    span = units.span(Interval(pair.ratio, pair.low, pair.high), units.change)
    said = f"95% confidence interval {span}" if pair.low else span
    return f"{pair.metric_label} {units.change(pair.ratio)} ({said})"


def _against(pair: Comparison, name: str, other: str = "", where: str = "") -> str:
    other = other or wording.baseline(pair)
    if pair.ratio is None:
        return f"{name} could not be compared with {other} ({gist(pair.reason).rstrip('.')})"
    finding = {
        "no_difference": f"{name} is within {pair.margin_pct:g}% of {other}",
        "inconclusive": f"No difference was detected between {name} and {other}",
    }.get(pair.verdict, f"{name} is {pair.verdict} than {other}")
    if pair.verdict == "inconclusive" and not (pair.low or 1) <= 1 <= (pair.high or 1):
        finding = f"A doubt leaves it undecided whether {name} differs from {other}"
    if pair.verdict == "inconclusive" and not pair.low:
        finding = f"There are too few repeats to tell whether {name} differs from {other}"
    finding = finding[0] + finding[1:].replace("This run", "this run")
    trade = f", but {' and '.join(map(_amount, pair.trade))}" if pair.trade else ""
    return f"{finding}{where}: {_amount(pair)}{trade}"


def _memory(memory: Comparison | None, main: Comparison) -> str:
    """Only a sure change beyond the margin is worth the words."""
    if not (memory and memory.low and memory.high and memory.verdict in ("better", "worse")):
        return ""
    is_large = max(1 - memory.high, memory.low - 1) > memory.margin_pct / 100
    is_said = any(each.metric == memory.metric for each in main.trade)
    if is_said or not is_large:
        return ""
    verb = "fell" if memory.verdict == "better" else "rose"
    return f". Peak memory {verb}: {units.estimate(memory.interval, units.change)}"


def _over_models(record: Record, found: Overall) -> str:
    mean, worst, names = found.mean, found.worst, Names(record)
    name = "This run" if mean.baseline_run else mean.served.label
    name += f" ({mean.served.label})" if mean.baseline_run else ""
    name += naming.on_host(record)(mean.host)
    if mean.ratio is None:
        lacking = some([model for model, each in found.by_model.items() if each.ratio is None])
        return f"On {lacking}, {_against(mean, name)}"
    where = f" in the geometric mean of {len(found.by_model)} models"
    parts = [
        _against(mean, name, where=where)
        + _scores(record, *found.pairs).replace(_SAME, "" if mean.baseline_run else _SAME)
        + _memory(found.memory, mean),
        f"The worst model is {names.of_load(worst)}, at "
        + units.estimate(worst.interval, units.change),
    ]
    if traded := [each for each in found.pairs if each.trade]:
        more = f", and {len(traded) - 1} more have a trade-off" if traded[1:] else ""
        amounts = " and ".join(map(_amount, traded[0].trade))
        parts.append(f"{names.of_load(traded[0])} has {amounts}{more}")
    if gate := mean.gate_verdict:
        decisive = [model for model, each in found.by_model.items() if each.gate_verdict == gate]
        which = "every model" if len(decisive) == len(found.by_model) else some(decisive)
        parts.append(f"The gate {'is undecided' if gate == 'inconclusive' else gate} on {which}")
    return ". ".join(parts)


def _urgency(pair: Comparison) -> int:
    """The answer has room for few results, so bad ones come first."""
    bad = (
        pair.gate_verdict == "failed",
        pair.verdict == "worse",
        pair.gate_verdict == "inconclusive",
    )
    return (*bad, pair.verdict == "inconclusive", True).index(True)


def _of_overall(record: Record, is_of_runs: bool) -> tuple[list[str], list[Comparison]]:
    """The clauses, with what did not pass first, and the comparisons that they cover."""
    found = [each for each in overall(record) if bool(each.mean.baseline_run) == is_of_runs]
    found.sort(key=lambda each: min(map(_urgency, (each.mean, each.worst))))
    return [_over_models(record, e) for e in found], [pair for e in found for pair in e.pairs]


def _gate(pair: Comparison, verdict: str | None) -> str:
    if verdict == "passed" and pair.verdict in ("worse", "inconclusive"):
        return ", which is within the gate's margin, so it passes the gate"
    return f", so it {_GATES[verdict]} the gate" if verdict else ""


def _scores(record: Record, *pairs: Comparison) -> str:
    """Of both sides. Only scores that differ by no more than rounding are the same."""
    sides = {(p.host, p.model, p.case, m) for p in pairs for m in (p.baseline, p.candidate)}
    return _scores_of([e for e in record.all(entries.ModeChecked) if points.key_of(e)[:4] in sides])


def _scores_of(checked: Sequence[entries.ModeChecked]) -> str:
    def whose(found: Iterable[entries.ModeChecked]) -> str:
        return some(list(dict.fromkeys(each.mode for each in found)))

    said = []
    if unchecked := [each for each in checked if each.scores == "not checked"]:
        excused = whose(each for each in unchecked if each.unchecked_scores)
        said.append(f"scores unchecked{excused and f' (`unchecked_scores` in {excused})'}")
    if lossy := whose(each for each in checked if each.scores == "accepted"):
        said.append(f"different scores, within the `accept` of {lossy}")
    if far := [each.beyond_rounding for each in checked if each.is_right and each.beyond_rounding]:
        said.append(f"scores up to {max(far):.1g} off, within the tolerance but beyond rounding")
    if said:
        return f", with {' and '.join(said)}"
    return _SAME if checked and all(each.is_right for each in checked) else ""


def _of_baseline_run(record: Record) -> Iterator[str]:
    names, (clauses, covered) = Names(record), _of_overall(record, is_of_runs=True)
    yield from clauses
    pairs = [each for each in changes(record) if each.baseline_run and each not in covered]
    for pair in sorted(pairs, key=_urgency):
        name = f"This run ({names.of(pair.served, pair.target_qps)})"
        clause = _against(pair, name) + _scores(record, pair).replace(_SAME, "")
        yield clause + _gate(pair, pair.gate_verdict) + _memory(memory_of(record, pair), pair)


def _of_tunings(record: Record) -> Iterator[str]:
    for each in record.all(entries.Tuned):
        if each.winner and each.confirmation:
            name = f"{each.mode} with {units.pairs(each.winner)}"
            scores = _scores(record, each.confirmation).replace(_SAME, "")
            yield _against(each.confirmation, name, f"{each.mode} as declared") + scores
        else:
            yield f"Tuning found no better setting for {each.mode} that can be used"


def _of_modes(record: Record) -> Iterator[str]:
    every = [each for each in record.all(Comparison) if each.headline and not each.is_control]
    pairs = [each for each in every if each.baseline != each.candidate] or every
    names, (clauses, covered) = Names(record), _of_overall(record, is_of_runs=False)
    yield from clauses
    pairs = [each for each in pairs if each not in covered]
    if len(pairs) > _MOST_CLAUSES:
        counts = Counter(wording.verdict(each.verdict) for each in pairs).most_common()
        gates = Counter(each.gate_verdict for each in pairs if each.gate_verdict).most_common()
        said = [f"{count} {verdict}" for verdict, count in counts]
        said += [f"{units.counted(count, 'gate')} {verdict}" for verdict, count in gates]
        metrics = " or ".join(dict.fromkeys(each.metric_label for each in pairs))
        scores = _scores(record, *pairs).replace(_SAME, "")
        yield f"Of {len(pairs)} comparisons in {metrics}: {', '.join(said)}{scores}"
        worst = min(pairs, key=lambda each: (_urgency(each), -abs((each.ratio or 1) - 1)))
        is_bad = worst.verdict == "worse" and worst.baseline != worst.candidate
        notable = (each for each in pairs if each.trade or (is_bad and each is worst))
        for pair in sorted(notable, key=_urgency):
            name = names.of(pair.served, pair.target_qps)
            yield _against(pair, name) + _gate(pair, pair.gate_verdict)
        return
    for pair in pairs:
        served = pair.served
        clause = _against(pair, names.of(served, pair.target_qps or None))
        scores = _scores(record, pair) if pair.ratio else ""
        memory = _memory(memory_of(record, pair), pair)
        yield clause + scores + _gate(pair, pair.gate_verdict) + memory


def _of_capacities(record: Record) -> Iterator[str]:
    for each in points.searches(record):
        yield f"The capacity of {each.served.model} in {each.label}: {wording.capacity(each.found)}"


def _of_variants(record: Record) -> Iterator[str]:
    for name, each in naming.named(record, entries.VariantCompared):
        limits = {"passed": "within its limits", "skipped": "with no limits to meet"}
        said = limits.get(each.verdict, "not shown to be within its limits")
        speed = f"runs at {units.estimate(each.speedup, units.times)} the original's speed, {said}"
        yield f"{name} {'has no figures' if each.fault else speed}"


def _of_twins(record: Record) -> Iterator[str]:
    for each in record.all(entries.Fidelity):
        yield f"{each.model} costs {units.estimate(each.interval, units.times, ' its original')}"


def _of_slos(record: Record) -> Iterator[str]:
    names, words = Names(record), {"passed": "meets", "failed": "misses"}
    for each in sorted(record.all(entries.SloJudged), key=lambda e: e.verdict == "passed"):
        verb, load = words.get(each.verdict, "is not shown to meet"), units.at_load(each.target_qps)
        yield f"{names.of(each)} {verb} the SLO of p99 ≤ {each.p99_ms:g} ms at {load}"


def _of_ops(record: Record) -> Iterator[str]:
    for each in record.all(entries.OpsProfiled)[-1:]:
        for row in each.ranked[:1]:
            share = units.percent(row.share, 1)
            yield f"Optimise {row.node} ({row.op}) next: it takes {share} of {each.model}'s op time"


def _of_loads(record: Record) -> Iterator[str]:
    loaded = [row for row in points.rows(record) if row.figures]
    for rows in points.by_case(loaded).values():
        row = rows[-1]  # the highest load
        assert row.figures
        p99 = wording.p99(row, " ms")
        cpu = f", on {row.figures.cpu.cores_mean:.2f} cores" if row.figures.cpu else ""
        qps = units.figure(row.figures.actual_qps)
        yield f"{row.served.model} in {row.label} serves {qps} QPS with a p99 of {p99}{cpu}"


def _of_profiles(record: Record) -> Iterator[str]:
    for name, each in naming.named(record, entries.Profiled):
        if flow := each.throughput:
            rate = units.estimate(flow.records_per_s, units.rate, " records a second")
            yield f"Alone, {name} scores {rate} at batch {flow.batch}"


def _of_timelines(record: Record) -> Iterator[str]:
    for each in record.all(entries.TimelineTaken):
        for op in sorted(each.ops, key=lambda op: -op.total_us)[:1]:
            share = units.percent(op.total_us, sum(op.total_us for op in each.ops))
            yield f"{op.op} takes {share} of {each.model}'s op time in {each.label}"


def _of_targets(record: Record) -> Iterator[str]:
    """A missed SLO must not hide behind a gain."""
    slos = list(_of_slos(record))
    is_met = all(each.verdict == "passed" for each in record.all(entries.SloJudged))
    compared = list(_of_tunings(record)) or list(_of_modes(record))
    others = [*_of_baseline_run(record), *compared, *_of_capacities(record)]
    yield from others + slos if is_met else slos + others


# The first that the run has is the one that it was asked.
_QUESTIONS = (_of_targets, _of_variants, _of_twins, _of_ops, _of_loads, _of_profiles, _of_timelines)
