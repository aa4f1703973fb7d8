"""For each mode against the first: what differs, whether its scores were equal, and who won."""

from recqual.core.results import points
from recqual.core.results.entries import Comparison, ModeChecked, ModeUsed
from recqual.core.results.record import Record
from recqual.core.results.set_up import Difference, differences_between
from recqual.reports import document as doc
from recqual.reports import units, wording

_MOST_DIFFERENCES = 6


def section(record: Record) -> doc.Section | None:
    names = record.setting("mode") or []
    used = {(each.host, each.mode): each for each in record.all(ModeUsed)}
    # Release 0.1.0 did not record enough for this.
    candidates = [m for m in used.values() if m.mode in names[1:] and m.description is not None]
    on, content = wording.on_host(record), []
    for mode in sorted(candidates, key=lambda each: names.index(each.mode)):
        if (mode.host, names[0]) in used:
            title = [doc.strong(mode.mode), f" against {names[0]}{on(mode.host)}"]
            facts = [
                ("Differs", _differences(record, mode, names[0])),
                ("Scores", _scores(record, mode, names[0])),
                ("Result", _results(record, mode, names[0])),
            ]
            about = mode.description and f": {mode.description}"
            content.append(doc.Box([doc.Text([title, about]), doc.Facts(facts)]))
    return doc.Section("modes", "", content) if content else None


def _differences(record: Record, mode: ModeUsed, first: str) -> doc.Content:
    found = differences_between(record, mode.host, first, mode.mode)
    own = [_difference(each) for each in found if not each.is_package]
    packages, rest = len(found) - len(own), len(own) - _MOST_DIFFERENCES
    lines = [
        *own[:_MOST_DIFFERENCES],
        rest > 0 and f"and {rest} more",
        packages and units.counted(packages, "installed package"),
    ]
    return doc.joined(doc.BREAK, lines) or "nothing that was recorded"


def _difference(found: Difference) -> str:
    if found.before is None:
        return f"{found.name}: {found.after}"
    return f"{found.name}: {found.before} → {found.after or 'none'}"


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
    pairs = [
        each
        for each in record.all(Comparison)
        if each.headline
        and (each.host, each.baseline, each.candidate) == (mode.host, first, mode.mode)
    ]
    lines = []
    for pair in pairs:
        where = (
            f" ({pair.model}, {pair.case}, {pair.served.label}, {units.at_load(pair.target_qps)})"
        )
        amount = pair.ratio and f" {wording.change(pair.ratio)} ({wording.change_span(pair)})"
        verdict = doc.badge(wording.verdict(pair.verdict))
        lines.append([verdict, f": {pair.metric_label}", amount, pairs[1:] and doc.quiet(where)])
    return doc.joined(doc.BREAK, lines[: doc.MOST_LINES])
