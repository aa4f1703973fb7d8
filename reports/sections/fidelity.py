"""What a twin costs against its original, and the ops that each of them ran."""

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import Fidelity
from recqual.core.results.entry import label
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import profiles, units, wording

_BRIEF_OPS = 6


def section(record: Record) -> doc.Section | None:
    on = wording.on_host(record)
    parts = [list(_one(each, on(each.host))) for each in record.all(Fidelity)]
    return doc.Section("fidelity", "Fidelity", parts, link="Fidelity") if parts else None


def _one(found: Fidelity, host: str) -> doc.Blocks:
    def said(interval: Interval, form: str) -> str:
        span = profiles.span(interval, lambda value: format(value, form))
        return units.MISSING if interval.value is None else f"{interval.value:{form}} ({span})"

    name = f"{found.model}, {found.case}, {label(found.mode, found.threads)}{host}"
    rest = "Without its parser" if found.has_own_parser_left_in else "Without either's parsing"
    yield doc.Text(
        [doc.strong(name), f": time of a call at batch {found.batch}, with 95% intervals"]
    )
    yield doc.Facts(
        [
            ("Twin ÷ original", said(Interval(found.ratio, found.low, found.high), ".3f")),
            (rest, said(found.without_parser, ".3f")),
            ("The parser's share", said(found.parser_share_interval, ".1%")),
        ]
    )
    rows = [
        [
            e.op,
            str(e.original_count),
            str(e.twin_count),
            f"{e.original_us:,.0f}",
            f"{e.twin_us:,.0f}",
        ]
        for e in found.ops
    ]
    headers = ["Op", *doc.numbers("Original runs", "Twin runs", "Original µs", "Twin µs")]
    yield doc.Table(rows[:_BRIEF_OPS], headers=headers, title="Op mix")
    if others := rows[_BRIEF_OPS:]:
        table = doc.Table(others, headers=headers)
        yield doc.on_page(doc.Fold(table, summary=units.counted(len(others), "more op")))
    method = f"They took turns call by call, in {units.counted(found.repeats, 'fresh worker')}. "
    method += "Op times are means of five traces, have no interval, and include tracing."
    if found.has_own_parser_left_in:
        method += " The original's own parser is part of a function, and stays in its time."
    yield doc.on_page(doc.note(method, " The original: ", doc.code(found.reference)))
