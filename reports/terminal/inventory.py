"""A model's features as a table."""

from collections.abc import Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from recqual.core.results.entries import InventoryRow
from recqual.reports import (
    tables,
    units,
)
from recqual.reports.terminal.text import text


def inventory_table(rows: list[InventoryRow]) -> Table:
    return folded_table(tables.fold(rows))


def folded_table(folded: list[tuple[list[str], InventoryRow]]) -> Table:
    # Two lines a feature, so that eight facts fit in 80 columns.
    table = _table(["Key", "Role\nBranch", "Type\nEncoding", "Count"], ["Buckets", "Dim"])
    for keys, row in folded:
        table.add_row(
            text(row.key, "bold")
            if len(keys) == 1
            else _stacked(f"{keys[0]} … {keys[-1]}", f"{len(keys)} alike", "bold"),
            _stacked(row.role, row.branch),
            _stacked(row.type, row.encoding),
            *map(text, (row.count, units.bucket_range(row.buckets), units.whole(row.dim))),
        )
    return table


def _table(words: Sequence[str], numbers: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in words:
        table.add_column(header, overflow="fold")
    for header in numbers:
        table.add_column(header, justify="right", no_wrap=True)
    return table


def _stacked(upper: str, lower: str, style: str = "") -> Text:
    return Text.assemble(text(upper, style), "\n", text(lower, "dim"))
