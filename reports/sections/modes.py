"""For each mode against the first: what differs, whether its scores were equal, and who won."""

from recqual.core.results import points
from recqual.core.results.entries import Comparison, ModeChecked, ModeUsed
from recqual.core.results.overall import overall
from recqual.core.results.record import Record
from recqual.core.results.set_up import differences_between
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.sections import cells, parity


def section(record: Record) -> doc.Blocks:
    names = record.setting("mode") or []
    used = {(each.host, each.mode): each for each in record.all(ModeUsed)}
    # Release 0.1.0 did not record enough for this.
    candidates = [m for m in used.values() if m.mode in names[1:] and m.description is not None]
    for mode in sorted(candidates, key=lambda each: names.index(each.mode)):
        if (mode.host, names[0]) in used:
            title = [
                doc.strong(mode.mode),
                f" against {names[0]}{naming.on_host(record)(mode.host)}",
            ]
            facts = [
                ("Differs", _differences(record, mode, names[0])),
                ("Scores", _scores(record, mode, names[0])),
                ("Result", _results(record, mode, names[0])),
            ]
            about = mode.description and f": {mode.description}"
            yield doc.Box([doc.Text([title, about]), doc.Facts(facts)])


def _differences(record: Record, mode: ModeUsed, first: str) -> doc.Content:
    found = differences_between(record, mode.host, first, mode.mode)
    own = [each for each in found if not each.is_package]
    packages = len(found) - len(own)
    lines = [*wording.differences(own), packages and units.counted(packages, "installed package")]
    return doc.joined(doc.BREAK, lines) or "nothing that was recorded"


def _scores(record: Record, mode: ModeUsed, first: str) -> doc.Content:
    own = [c for c in record.all(ModeChecked) if (c.host, c.mode) == (mode.host, mode.mode)]
    wrong = [r.disqualified for r in points.rows(record) if r.checked in own and r.disqualified]
    if any(each.label == "wrong scores" for each in wrong):
        return doc.badge("wrong scores")
    if unchecked := [each for each in own if not each.is_right]:
        excused = unchecked[0].unchecked_scores and ", and its mode has `unchecked_scores`"
        return doc.badge("not checked"), doc.with_code(f": {unchecked[0].remark}{excused or ''}")
    if not own:
        return None
    extent = own[0].distinct_records is not None and not own[1:] and parity.extent(own[0])
    return _agreement(own, first), extent and [doc.BREAK, doc.quiet(extent)]


def _agreement(own: list[ModeChecked], first: str) -> doc.Content:
    if lossy := [c for each in own if each.scores == "accepted" for c in each.criteria]:
        reasons = (doc.with_code(each.reason) for each in lossy[: doc.MOST_LINES])
        return doc.badge("accepted", "differ, as accepted"), ": ", doc.joined(doc.BREAK, reasons)
    if far := [each.beyond_rounding for each in own if each.beyond_rounding]:
        words = f" by up to {max(far):.2g}: within the tolerance, but far beyond rounding"
        return doc.badge("inconclusive", "differ"), words
    apart = [each.from_first_mode for each in own if each.from_first_mode is not None]
    if len(apart) < len(own):
        return doc.badge("match", "equal"), " to the reference's, within the tolerance"
    how = f"within the tolerance: at most {max(apart):.2g} apart" if any(apart) else "bit for bit"
    return doc.badge("match", "equal"), f" to {first}'s, {how}"


def _results(record: Record, mode: ModeUsed, first: str) -> doc.Content:
    own = mode.host, first, mode.mode
    pairs = [p for p in record.all(Comparison) if (p.host, p.baseline, p.candidate) == own]
    plotted = [pair for each in overall(record) for pair in each.by_model.values()]
    pairs, lines = [pair for pair in pairs if pair.headline and pair not in plotted], []
    for pair in pairs[: doc.MOST_LINES]:
        where = doc.quiet(f" ({naming.mode(record, pair.served, pair.target_qps)})")
        lines.append([cells.finding(pair), pairs[1:] and where])
    return doc.joined(doc.BREAK, lines)
