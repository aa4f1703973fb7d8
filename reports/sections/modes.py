"""For each mode against the first: what differs, whether its scores were equal, and who won."""

from recqual.core.results import points
from recqual.core.results.entries import Comparison, ModeChecked, ModeUsed
from recqual.core.results.record import Record
from recqual.core.results.set_up import differences_between
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.sections import cells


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
    if unchecked := [each.remark for each in own if each.scores != "match"]:
        return doc.badge("not checked"), f" {unchecked[0]}"
    if not own:
        return None
    apart = [each.from_first_mode for each in own if each.from_first_mode is not None]
    if len(apart) < len(own):
        return doc.badge("match", "equal"), " to the reference's, within the tolerance"
    how = f"within the tolerance: at most {max(apart):.2g} apart" if any(apart) else "bit for bit"
    return doc.badge("match", "equal"), f" to {first}'s, {how}"


def _results(record: Record, mode: ModeUsed, first: str) -> doc.Content:
    own = mode.host, first, mode.mode
    pairs = [p for p in record.all(Comparison) if (p.host, p.baseline, p.candidate) == own]
    pairs, lines = [pair for pair in pairs if pair.headline], []
    for pair in pairs[: doc.MOST_LINES]:
        where = doc.quiet(f" ({naming.mode(record, pair.served, pair.target_qps)})")
        lines.append([cells.finding(pair), pairs[1:] and where])
    return doc.joined(doc.BREAK, lines)
