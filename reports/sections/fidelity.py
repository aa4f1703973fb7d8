"""What a twin costs against its original, and the ops that each of them ran."""

from recqual.core.results.entries import Fidelity
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units

_SHOWN = 6


def section(record: Record) -> doc.Blocks:
    return (_one(naming.mode(record, each), each) for each in record.all(Fidelity))


def _one(name: str, found: Fidelity) -> doc.Blocks:
    about = f": time of a call at batch {found.batch}, with 95% intervals"
    rest = "Without its parser" if found.has_own_parser_left_in else "Without either's parsing"
    facts = {"Twin ÷ original": units.estimate(found.interval, units.ratio)}
    if not found.is_whole:
        facts[rest] = units.estimate(found.without_parser, units.ratio)
        facts["The parser's share"] = units.estimate(found.parser_share_interval, units.share)
    yield doc.Text([doc.strong(name), about]), doc.Facts(facts.items())
    figures = {e.op: (e.original_count, e.twin_count, e.original_us, e.twin_us) for e in found.ops}
    rows = [[op, *(f"{each:,.0f}" for each in own)] for op, own in figures.items()]
    headers = ["Op", *doc.numbers("Original runs", "Twin runs", "Original µs", "Twin µs")]
    others = units.counted(len(rows) - _SHOWN, "more op")
    yield doc.long_table(doc.Table(rows, headers=headers, title="Op mix"), _SHOWN, _SHOWN, others)
    method = f"They took turns call by call, in {units.counted(found.repeats, 'fresh worker')}. "
    method += "Op times are means of five traces, have no interval, and include tracing."
    if found.has_own_parser_left_in:
        method += " The original's own parser is part of a function, and stays in its time."
    yield doc.on_page(doc.note(method, " The original: ", doc.code(found.reference)))
