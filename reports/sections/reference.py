"""A comparison with a reference graph."""

from recqual.core.results.entries import ReferenceCompared, ReferenceRow
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units

_TITLES = {
    "inputs": "Signature",
    "outputs": "Signature",
    "other ops": "Light ops",
    "weights": "Weights, in × out",
    "tables": "Tables, rows × dimension",
}
_HEAVY = "Heavy and custom ops"


def section(record: Record) -> doc.Blocks:
    for each in record.all(ReferenceCompared):
        words = doc.in_brief("it "), f"has {finding(each)}"
        found = doc.Span(words, "bad" if _differences(each) else "quiet")
        inside = doc.Facts([("Reference", doc.code(each.path))]), doc.on_page(_compared(each))
        yield doc.panel(each.model + naming.on_host(record)(each.host), found, inside, True)


def _compared(compared: ReferenceCompared) -> doc.Blocks:
    groups = _groups(compared)
    light = groups.pop("Light ops", [])
    yield _table(compared, groups)
    yield doc.note(
        "Counts are of live nodes. Only “differs” fails a check. The graphs are compared by "
        "structure; their scores are not."
    )
    summary = f"{units.counted(len(light), 'light op')}, the parser's among them"
    yield light and doc.Fold(_table(compared, {"Light ops": light}), summary=summary)


def _table(compared: ReferenceCompared, groups: dict[str, list[ReferenceRow]]) -> doc.Table:
    styles, rows = {"same": "good", "differs": "bad", "deviation": "warn"}, []
    for title, group in groups.items():
        rows.append(doc.Row([doc.across(doc.strong(title))], "group"))
        for row in group:
            name = f"output {row.item}" if row.section == "outputs" else row.item
            sides = doc.Span(row.reference, "lines"), doc.Span(row.model, "lines")
            status = doc.Cell(row.status, styles.get(row.status, "quiet"))
            style = "mismatch" if row.status == "differs" else ""
            rows.append(doc.Row([name, *sides, status, doc.Cell(row.note, "quiet")], style))
    return doc.Table(rows, headers=["", *doc.numbers("Reference", compared.model), "", ""])


def _groups(compared: ReferenceCompared) -> dict[str, list[ReferenceRow]]:
    """The rows under their headings. What a rule changed stands with the heavy ops, in sight."""
    found: dict[str, list[ReferenceRow]] = {"Signature": [], _HEAVY: []}
    for row in compared.rows:
        in_sight = (row.section, row.status) == ("other ops", "by rule")
        title = "Biases" if in_sight else _TITLES.get(row.section, _HEAVY)
        found.setdefault(title, []).append(row)
    return {title: rows for title, rows in found.items() if rows}


def _differences(compared: ReferenceCompared) -> int:
    return sum(row.status == "differs" for row in compared.rows)


def finding(compared: ReferenceCompared) -> str:
    count = _differences(compared)
    words = (
        f"{units.counted(count, 'difference')} in heavy ops, weights, tables or outputs"
        if count
        else "the same heavy ops, weights, tables and outputs"
    )
    if mapped := [
        f"{row.item} ({row.note})"
        for row in compared.rows
        if (row.section, row.status) == ("custom ops", "deviation")
    ]:
        words += f"; it deviates in {', '.join(mapped)}"
    if compared.outputs_proposed:
        words += f". The reference's outputs were proposed: {', '.join(compared.outputs)}"
    return words
