"""What a family's benchmark.py shows of its data and responses."""

from markupsafe import Markup

from recqual.core.results.entries import Shown
from recqual.core.results.entries.subjects import Exhibit
from recqual.core.results.record import Record
from recqual.reports import document as doc

_IMAGE = Markup('<img alt="{}" src="data:image/jpeg;base64,{}">')


def section(record: Record) -> doc.Section | None:
    entries = record.all(Shown)
    several_hosts = len({each.host for each in entries}) > 1
    content: list[doc.Content] = []
    kept: list[list[doc.Content]] = []
    for each in entries:
        parts = each.host * several_hosts, each.model, each.case, each.mode
        name = ", ".join(filter(None, parts))
        if each.exhibits:
            what = "entries of benchmark data" if each.what == "data" else "validation responses"
            content.append(doc.Heading(f"{name}: {len(each.exhibits)} of {each.entries:,} {what}"))
            figures = [doc.Box(_exhibit(e), tag="figure") for e in each.exhibits]
            content.append(doc.Box(figures, "gallery"))
        if each.responses:
            kept.append([name, f"{each.entries:,}", doc.file_link(each.responses, "responses.npz")])
    if kept:
        headers = ["Of", *doc.numbers("Responses"), "File"]
        content.append(doc.Table(kept, "", headers, "Saved responses"))
    title = "Data and responses"
    return doc.Section("shown", title, content, link=title) if content else None


def _exhibit(exhibit: Exhibit) -> doc.Blocks:
    yield doc.Box(exhibit.name, tag="figcaption")
    for each in exhibit.pieces:
        picture = each.jpeg and doc.Chart(figure=_IMAGE.format(exhibit.name, each.jpeg))
        yield picture or doc.Text(each.text)
