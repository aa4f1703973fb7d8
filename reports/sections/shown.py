"""What a family's benchmark.py shows of its data and responses."""

from markupsafe import Markup

from recqual.core.results.entries import Shown
from recqual.core.results.entries.subjects import Exhibit
from recqual.core.results.record import Record
from recqual.reports.document import (
    Blocks,
    Box,
    Chart,
    Content,
    Heading,
    Section,
    Table,
    Text,
    file_link,
    numbers,
)

_IMAGE = Markup('<img alt="{}" src="data:image/jpeg;base64,{}">')


def section(record: Record) -> Section | None:
    entries = record.all(Shown)
    several_hosts = len({each.host for each in entries}) > 1
    content: list[Content] = []
    kept: list[list[Content]] = []
    for each in entries:
        name = ", ".join(
            filter(None, (each.host * several_hosts, each.model, each.case, each.mode))
        )
        if each.exhibits:
            what = "entries of benchmark data" if each.what == "data" else "validation responses"
            content.append(Heading(f"{name}: {len(each.exhibits)} of {each.entries:,} {what}"))
            content.append(Box([Box(_exhibit(e), tag="figure") for e in each.exhibits], "gallery"))
        if each.responses:
            kept.append([name, f"{each.entries:,}", file_link(each.responses, "responses.npz")])
    if kept:
        content.append(Table(kept, "", ["Of", *numbers("Responses"), "File"], "Saved responses"))
    title = "Data and responses"
    return Section("shown", title, content, link=title) if content else None


def _exhibit(exhibit: Exhibit) -> Blocks:
    yield Box(exhibit.name, tag="figcaption")
    for each in exhibit.pieces:
        yield Chart(figure=_IMAGE.format(exhibit.name, each.jpeg)) if each.jpeg else Text(each.text)
