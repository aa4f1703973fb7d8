"""The terminal's rows of figures: a line a mode, and beneath it what was found of them."""

from collections.abc import Iterator
from itertools import groupby

from rich.cells import cell_len
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from recqual.core.results import outcomes
from recqual.core.results.entries import Figures
from recqual.core.results.record import Record
from recqual.reports import points, units, wording
from recqual.reports.points import Row
from recqual.reports.terminal.text import MOST_LINES, colour_of, grid, more, text

_HEADINGS = ("QPS", "Rec/s", "p99 ms (95%)", "Failed", "Cores", "CPU", "Memory")
_FAILED = _HEADINGS.index("Failed")
_GAP = "  "


def serving(record: Record, width: int) -> Iterator[RenderableType]:
    rows = [row for row in points.rows(record) if not row.probed]
    several = len(outcomes.hosts(record)) > 1
    for (host, model, case), of_case in points.by_case(rows[:MOST_LINES]).items():
        for load, group in groupby(of_case, key=lambda row: row.target_qps):
            alike = list(group)
            about = f" {model}, {case}{f' on {host}' * several}"
            if load is None:
                yield text("Not put under load", "bold") + text(f":{about}")
            else:
                batch = next((f", batch {f.batch}" for row in alike for f in row.standing), "")
                yield text("Serving", "bold") + text(f"{about}{batch}, at {units.at_load(load)}")
            yield from _table(alike, width)
    yield from more(len(rows) - MOST_LINES)
    if sources := {row.figures.load_source for row in rows if row.figures}:
        yield text(f"Load: {sources.pop() if len(sources) == 1 else 'the report has its sources'}")
        if sentence := wording.observations(record):
            yield text(sentence)


def _table(rows: list[Row], width: int) -> Iterator[RenderableType]:
    """Laid out by hand, since a reason must run across the columns."""
    cells = [_cells(row, row.figures) if row.figures else None for row in rows]
    filled = [each for each in cells if each]
    widths = [max(map(cell_len, column)) for column in zip(_HEADINGS, *filled, strict=True)]
    room = width - sum(each + len(_GAP) for each in widths) - len(_GAP)
    first = max(0, min(room, max(cell_len(row.label) for row in rows)))

    def line(name: str, figures: tuple[str, ...], failed: str = "") -> Text:
        parts = [text(_GAP + name + " " * (first - cell_len(name)), "bold")]
        for column, (figure, size) in enumerate(zip(figures, widths, strict=True)):
            parts.append(text(_GAP + figure.rjust(size), failed if column == _FAILED else ""))
        return Text.assemble(*parts)

    if filled:
        yield text(line("", _HEADINGS).plain, "dim")
    for row, figures in zip(rows, cells, strict=True):
        if figures is None:
            reason = grid("left", "left")
            reason.add_row(text(row.label.ljust(first), "bold"), _why_no_figures(row))
            yield reason
            continue
        fits = cell_len(row.label) <= first
        if not fits:
            yield text(_GAP + row.label, "bold")
        yield line(row.label if fits else "", figures, "red" if row.failures else "")
        yield from (Padding(remark, (0, 0, 0, 4)) for remark in _remarks(row))


def _cells(row: Row, figures: Figures) -> tuple[str, ...]:
    interval, cpu = row.interval("p99"), figures.cpu
    span = f" ({wording.span(interval).replace(' to ', '–')})" if interval else ""
    return (
        units.rate(figures.actual_qps),
        units.rate(figures.records_per_s),
        units.ms(figures.latency_us.p99) + span,
        f"{row.failures:,}/{row.requests:,}",
        f"{cpu.cores_mean:.2f}" if cpu else units.MISSING,
        f"{cpu.pct_mean:.0f}%" if cpu else units.MISSING,
        units.size(figures.peak_memory_bytes),
    )


def _remarks(row: Row) -> Iterator[Text]:
    if pair := row.change:
        why = f". {pair.reason}" if pair.verdict == "inconclusive" and pair.reason else ""
        yield _judged(wording.verdict(pair.verdict), wording.comparison(pair) + why)
    if row.bound:
        yield _judged(row.bound.verdict, wording.bound(row.bound))
    doubt = wording.doubt(row.figures, row.interval("p99")) if row.figures else ""
    if marks := "; ".join(filter(None, [*row.marks, doubt])):
        yield text(marks, "yellow")


def _why_no_figures(row: Row) -> Text:
    if row.withheld:
        return _judged(row.withheld.label, row.withheld.reason)
    if row.vetted and row.vetted.scores == "match":
        return text(f"scores match on {units.counted(row.vetted.records_checked, 'record')}")
    return _judged("outputs not checked", row.vetted.remark if row.vetted else "")


def _judged(verdict: str, words: str) -> Text:
    return Text.assemble(text(verdict, colour_of(verdict)), text(f": {' '.join(words.split())}"))
