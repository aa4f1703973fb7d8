"""Which settings are best: the one ranking, and what a search found."""

import tomli_w

from recqual.analysis.statistics.intervals import Interval
from recqual.core.errors import gist
from recqual.core.results.entries import Ranked, Tuned, Value, Worth
from recqual.core.results.metrics import METRICS
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import points, units, wording
from recqual.reports.charts.narrowing import narrowing

_WORTH = (
    "Each is the winner against itself with that one value changed. They come from the search, "
    "which favours the winner a little. The confirmation does not."
)


def section(record: Record) -> doc.Section | None:
    on, tunings = wording.on_host(record), record.all(Tuned)
    # Of two modes, their comparison says it all.
    rankings = [
        each
        for each in record.all(Ranked)
        if (each.is_tuned and (each.places[1:] or any(t.winner for t in tunings)))
        or len(each.places) > 2
        or (len(each.places) == 2 and each.places[0].mode == each.places[1].mode)
    ]
    content = [_ranking(each, on(each.host)) for each in rankings]
    content += [_tuning(each, on(each.host)) for each in tunings if each.candidates]
    return doc.Section("best", "Best settings", content) if content else None


def _ranking(ranked: Ranked, where: str) -> doc.Blocks:
    metric, (best, *others) = METRICS[ranked.metric], ranked.places
    about = f"{ranked.model}, {ranked.case}{where}, at {units.at_load(ranked.target_qps)}: "
    if best.out:
        yield doc.Text([about, doc.warn("none of these can be used.")])
    else:
        rivals = [p for p in others if not p.out and (p.ratio.low or 0) <= 1]
        names = ", ".join(points.label(p.mode, p.threads) for p in rivals)
        yield doc.Text(
            [
                [about, doc.strong(points.label(best.mode, best.threads))],
                f" is best by {metric.label}",
                best.slo == "passed" and ", and meets the SLO",
                best.slo == "inconclusive" and doc.warn(", but is not shown to meet the SLO"),
                f". {names} cannot be told from it." if rivals else ".",
            ]
        )
    rows: list[doc.Row] = []
    for place in ranked.places:
        p99 = (
            place.p99_us.value and f"{units.ms(place.p99_us.value)} ({wording.span(place.p99_us)})"
        )
        figures = units.figure(place.value), place is not best and _change(place.ratio), p99
        slo = [place.slo and doc.badge(place.slo)] * any(p.slo for p in ranked.places)
        rows.append(doc.Row([points.label(place.mode, place.threads), *figures, *slo]))
    headers = doc.numbers(metric.unit, "Against the first (95%)", "p99 ms (95%)")
    slo_header = ["SLO"] * any(p.slo for p in ranked.places)
    yield doc.Table(rows, "compact", ["", *headers, *slo_header], named=True)
    out = [(points.label(p.mode, p.threads), gist(p.out)) for p in ranked.places if p.out]
    yield [doc.warning(f"{name} is out: {why}") for name, why in out]


def _tuning(tuned: Tuned, where: str) -> doc.Blocks:
    out = [each for each in tuned.candidates if each.state == "out"]
    ending = "until one was left" if tuned.is_settled else "and several were left"
    yield doc.Text(
        [
            doc.strong(f"Tuning {tuned.mode}"),
            f" for {tuned.model}, {tuned.case}{where}: {len(tuned.candidates):,} of "
            f"{units.counted(tuned.settings, 'setting')} tried in {units.duration(tuned.seconds)}",
            f", {ending}" * bool(tuned.winner),
            f". {len(out)} {'is' if len(out) == 1 else 'are'} out." if out else ".",
        ]
    )
    if not tuned.winner:
        lines = [(_settings(each.settings), gist(each.reason)) for each in out]
        yield doc.in_brief(doc.Facts(lines, most=4))
        return
    if pair := tuned.confirmation:
        found = [doc.badge(wording.verdict(pair.verdict)), f": {wording.comparison(pair)}. "]
        yield doc.Text(["In fresh processes, the winner is ", found, pair.reason])
    else:
        yield doc.Text(f"The winner is {tuned.mode} as it is declared.")
    rows = [
        [each.key, _value(each.value), _value(each.instead_of), _change(each.ratio), _sure(each)]
        for each in tuned.switches
    ]
    headers = ["Switch", "Taken", "Against", *doc.numbers(f"{METRICS[tuned.metric].label} (95%)")]
    yield rows and doc.Table(rows, "compact", [*headers, ""], named=True)
    for each in tuned.switches:
        yield each.remark and doc.warning(
            f"{_settings({each.key: each.instead_of})}: {gist(each.remark)}"
        )
    yield doc.on_page(rows and doc.note(_WORTH))
    yield doc.Code(tomli_w.dumps({"modes": {tuned.name: tuned.table}}).strip(), "command")


def candidates(record: Record) -> doc.Section | None:
    on, content = wording.on_host(record), []
    for tuned in (each for each in record.all(Tuned) if each.candidates):
        rows: list[doc.Row] = []
        for each in tuned.candidates:
            cells = [_settings(each.settings), str(each.rounds), _change(each.ratio)]
            rows.append(doc.Row([*cells, doc.badge(each.state)]))
            rows += doc.remarks(each.reason and doc.Text(each.reason, "quiet lines"))
        headers = ["Settings", *doc.numbers("Rounds", "Against the winner (95%)"), ""]
        plot = tuned.confirmation and narrowing(tuned.confirmation)
        inside = [
            doc.Table(rows, "compact", headers),
            plot and doc.Box(doc.Chart(figure=plot), "charts"),
        ]
        name = f"{tuned.model}, {tuned.case}{on(tuned.host)}, {tuned.mode}"
        content.append(doc.panel(name, None, inside, len(tuned.candidates) <= 16))
    return doc.Section("tuning", "Settings tried", content, link="Tuning") if content else None


def _sure(worth: Worth) -> doc.Content:
    if worth.remark:
        return None
    return doc.badge("better" if (worth.ratio.high or 1) < 1 else "unclear")


def _change(ratio: Interval) -> str:
    if ratio.value is None:
        return units.MISSING
    span = f"{wording.change(ratio.low)} to {wording.change(ratio.high)}"
    return f"{wording.change(ratio.value)} ({span if ratio.low else 'no interval'})"


def _value(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value) or '""'


def _settings(values: dict[str, Value]) -> str:
    return " ".join(f"{key}={_value(value)}" for key, value in values.items())
