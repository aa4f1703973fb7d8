"""A comparison with a reference graph, as the page and the terminal show it."""

from collections.abc import Iterator

from rich.console import RenderableType

from recqual.core.results.entries import ReferenceCompared, ReferenceRow
from recqual.core.results.record import Record
from recqual.reports import units
from recqual.reports.terminal.text import text

_TITLES = {
    "inputs": "Signature",
    "outputs": "Signature",
    "other ops": "Light ops",
    "weights": "Weights, in × out",
    "tables": "Tables, rows × dimension",
}
_HEAVY = "Heavy and custom ops"


def groups(compared: ReferenceCompared) -> dict[str, list[ReferenceRow]]:
    """The rows under their headings. What a rule changed stands with the heavy ops, in sight."""
    found: dict[str, list[ReferenceRow]] = {"Signature": [], _HEAVY: []}
    for row in compared.rows:
        in_sight = (row.section, row.status) == ("other ops", "by rule")
        title = "Biases" if in_sight else _TITLES.get(row.section, _HEAVY)
        found.setdefault(title, []).append(row)
    return {title: rows for title, rows in found.items() if rows}


def differences(compared: ReferenceCompared) -> int:
    return sum(row.status == "differs" for row in compared.rows)


def finding(compared: ReferenceCompared) -> str:
    count = differences(compared)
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


def terminal_lines(record: Record) -> Iterator[RenderableType]:
    for each in record.all(ReferenceCompared):
        yield text("Reference", "bold") + text(f" {each.path}: {each.model} has {finding(each)}")
