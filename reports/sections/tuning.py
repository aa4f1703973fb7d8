"""Which settings are best: the one ranking, and what a search found."""

import tomli_w

from recqual.core.errors import gist
from recqual.core.results.entries import Ranked, Tuned, Value
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units
from recqual.reports.charts.narrowing import narrowing
from recqual.reports.sections import cells

_EFFECTS = (
    "Each row changes one value of the winner, and compares the two. They come from the search, "
    "which favours the winner a little. The confirmation does not."
)


def section(record: Record) -> doc.Blocks:
    tunings = record.all(Tuned)
    # Of two modes, their comparison says it all.
    for each in record.all(Ranked):
        is_tuned = each.is_tuned and (each.places[1:] or any(t.winner for t in tunings))
        is_of_threads = len(each.places) == 2 and each.places[0].mode == each.places[1].mode
        yield (is_tuned or is_of_threads or each.places[2:]) and _ranking(record, each)
    yield [_tuning(record, each) for each in tunings if each.candidates]


def _ranking(record: Record, ranked: Ranked) -> doc.Blocks:
    metric, (best, *others) = record.metrics[ranked.metric], ranked.places
    about = f"{naming.case(record, ranked)}, at {units.at_load(ranked.target_qps)}: "
    if best.out:
        yield doc.Text([about, doc.warn("none of these can be used.")])
    else:
        rivals = ", ".join(place.label for place in others if not (place.out or place.is_beaten))
        unsure = best.slo == "inconclusive" and doc.warn(", but is not shown to meet the SLO")
        slo = ", and meets the SLO" if best.slo == "passed" else unsure
        end = f". It is not shown to beat {rivals}." if rivals else "."
        yield doc.Text([about, doc.strong(best.label), f" is best by {metric.label}", slo, end])
    rows, has_slo = [], any(place.slo for place in ranked.places)
    for place in ranked.places:
        change = place is not best and units.estimate(place.ratio, units.change)
        line = [place.label, units.figure(place.value), change, units.estimate(place.p99_us)]
        rows.append([*line, place.slo and doc.badge(place.slo)] if has_slo else line)
    headers = doc.numbers(metric.unit or metric.label, "Against the first (95%)", "p99 ms (95%)")
    yield doc.Table(rows, "compact", ["", *headers, *(["SLO"] if has_slo else [])], named=True)
    yield [doc.warning(f"{p.label} was rejected: {gist(p.out)}") for p in ranked.places if p.out]


def _tuning(record: Record, tuned: Tuned) -> doc.Blocks:
    out = [each for each in tuned.candidates if each.state == "out"]
    ending = "until one was left" if tuned.is_settled else "and several were left"
    words = f" for {naming.case(record, tuned)}: {len(tuned.candidates):,} of "
    words += f"{units.counted(tuned.settings, 'setting')} tried in {units.duration(tuned.seconds)}"
    words += f", {ending}." if tuned.winner else "."
    words += f" {len(out)} {'was' if len(out) == 1 else 'were'} rejected." if out else ""
    yield doc.Text([doc.strong(f"Tuning {tuned.mode}"), words])
    if not tuned.winner:
        lines = [(_settings(each.settings), gist(each.reason)) for each in out]
        yield doc.in_brief(doc.Facts(lines, most=4))
        return
    if pair := tuned.confirmation:
        yield doc.Text(
            ["In fresh processes, the winner is ", cells.finding(pair), ". ", pair.reason]
        )
    else:
        yield doc.Text(f"The winner is {tuned.mode} as it is declared.")
    rows = []
    for each in tuned.switches:
        sure = not each.remark and doc.badge("better" if each.is_better else "unclear")
        change = units.estimate(each.ratio, units.change)
        rows.append([each.key, _value(each.value), _value(each.instead_of), change, sure])
    headers = [
        "Switch",
        "Taken",
        "Against",
        *doc.numbers(f"{record.metrics[tuned.metric].label} (95%)"),
    ]
    yield rows and doc.Table(rows, "compact", [*headers, ""], named=True)
    for each in (each for each in tuned.switches if each.remark):
        yield doc.warning(f"{_settings({each.key: each.instead_of})}: {gist(each.remark)}")
    yield doc.on_page(rows and doc.note(_EFFECTS))
    yield doc.Code(tomli_w.dumps({"modes": {tuned.name: tuned.table}}).strip(), "command")


def candidates(record: Record) -> doc.Blocks:
    for tuned in (each for each in record.all(Tuned) if each.candidates):
        rows: list[doc.Row] = []
        for each in tuned.candidates:
            figures = str(each.rounds), units.estimate(each.ratio, units.change)
            rows.append(doc.Row([_settings(each.settings), *figures, doc.badge(each.state)]))
            rows += doc.remarks(each.reason and doc.Text(each.reason, "quiet lines"))
        headers = ["Settings", *doc.numbers("Rounds", "Against the winner (95%)"), ""]
        plot = narrowing(tuned.confirmation) if tuned.confirmation else None
        inside = doc.Table(rows, "compact", headers), doc.charts(plot)
        name = f"{naming.case(record, tuned)}, {tuned.mode}"
        yield doc.panel(name, None, inside, len(tuned.candidates) <= 16)


def _value(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value) or '""'


def _settings(values: dict[str, Value]) -> str:
    return " ".join(f"{key}={_value(value)}" for key, value in values.items())
