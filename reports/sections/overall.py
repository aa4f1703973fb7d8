"""A candidate over several models: a forest plot with a row a model, and their mean beneath."""

from collections.abc import Iterator

from recqual.core.errors import gist
from recqual.core.results.entries import Comparison
from recqual.core.results.overall import Overall, overall, worst_of
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.charts.cells import forest_plot
from recqual.reports.sections import cells

_Line = tuple[doc.Content, Comparison, Comparison | None]  # a name, its change and its memory


def section(record: Record) -> doc.Blocks:
    for each in overall(record):
        mean, on = each.mean, naming.on_host(record)
        title = f"{mean.served.label} against {wording.baseline(mean)}{on(mean.host)}"
        yield doc.Heading(f"{title}: {mean.metric_label} on {len(each.by_model)} models")
        yield _table(each, [*_models(record, each), ("Geometric mean", mean, each.memory)])


def _models(record: Record, found: Overall) -> Iterator[_Line]:
    """A model's mean over its cases and loads could hide a loss, so the worst of them follows."""
    names = naming.Names(record)
    for model, pair in found.by_model.items():
        own = [each for each in found.pairs if each.model == model]
        remarks = ["worst"] if model == found.worst.model else []
        remarks += [f"mean of {len(own)}"] if own[1:] else []
        name = model, remarks and doc.quiet(f" ({', '.join(remarks)})")
        yield name, pair, found.memory_by_model.get(model)
        if own[1:] and pair.ratio:
            worst = worst_of(own, record.metrics[pair.metric])
            yield (
                doc.quiet(f"its worst: {names.of_load(worst).removeprefix(f'{model} ')}"),
                worst,
                None,
            )


def _table(found: Overall, lines: list[_Line]) -> doc.Table:
    axis, pictures = forest_plot([pair for _, pair, _ in lines])
    is_gated, rows = bool(found.mean.gate_verdict), []
    for (name, pair, memory), picture in zip(lines, pictures, strict=True):
        row = [name, _change(pair), picture, doc.badge(wording.verdict(pair.verdict))]
        row += [pair.gate_verdict and doc.badge(pair.gate_verdict)] if is_gated else []
        row += [_change(memory)] if found.memory_by_model else []
        if pair.ratio is None:
            row[3] = doc.badge("invalid", "no result")
        rows.append(doc.Row(row, "total" if pair is found.mean else ""))
    for model, pair in found.by_model.items():
        why = gist(pair.reason).removeprefix(f"{model}: ")
        rows += doc.remarks(pair.ratio is None and doc.warn(f"{model}: {why}"))
    headers = ["Model", *doc.numbers("Change (95%)"), doc.Cell(axis, "picture"), "Verdict"]
    headers += ["Gate"] if is_gated else []
    headers += doc.numbers("Peak memory") if found.memory_by_model else []
    return doc.Table(rows, "compact forest", headers)


def _change(pair: Comparison | None) -> doc.Content:
    return cells.with_interval(pair.interval, units.change) if pair else units.MISSING
