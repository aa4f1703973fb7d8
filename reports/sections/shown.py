"""What a family's benchmark.py shows of its data and responses."""

from markupsafe import Markup

from recqual.core.results.entries import Shown
from recqual.core.results.entries.subjects import Exhibit
from recqual.core.results.record import Record
from recqual.reports import document as doc

_IMAGE = Markup('<img alt="{}" src="data:image/jpeg;base64,{}">')


def section(record: Record) -> doc.Blocks:
    entries, kept = record.all(Shown), []
    several_hosts = len({each.host for each in entries}) > 1
    for each in entries:
        parts = each.host if several_hosts else "", each.model, each.case, each.mode
        name = ", ".join(filter(None, parts))
        if each.exhibits:
            what = "entries of benchmark data" if each.what == "data" else "validation responses"
            yield doc.Heading(f"{name}: {len(each.exhibits)} of {each.entries:,} {what}")
            yield doc.Box([doc.Box(_exhibit(e), tag="figure") for e in each.exhibits], "gallery")
        if each.responses:
            kept.append([name, f"{each.entries:,}", doc.file_link(each.responses, "responses.npz")])
    yield kept and doc.Table(kept, "", ["Of", *doc.numbers("Responses"), "File"], "Saved responses")


def _exhibit(exhibit: Exhibit) -> doc.Blocks:
    yield doc.Box(exhibit.name, tag="figcaption")
    for each in exhibit.pieces:
        picture = each.jpeg and doc.Chart(figure=_IMAGE.format(exhibit.name, each.jpeg))
        yield picture or doc.Text(each.text)
