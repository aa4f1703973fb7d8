"""A candidate over several models: a forest plot with a row a model, and their mean beneath."""

from recqual.core.results.entries import Comparison
from recqual.core.results.overall import Overall, overall
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.charts.cells import forest_plot
from recqual.reports.sections import cells


def section(record: Record) -> doc.Blocks:
    for each in overall(record):
        mean, on = each.mean, naming.on_host(record)
        title = f"{mean.served.label} against {wording.baseline(mean)}{on(mean.host)}"
        yield (
            doc.Heading(f"{title}: {mean.metric_label} on {len(each.by_model)} models"),
            _table(each),
        )


def _table(found: Overall) -> doc.Table:
    names = [*found.by_model, "Geometric mean"]
    pairs = [*found.by_model.values(), found.mean]
    memories = [*map(found.memory_by_model.get, found.by_model), found.memory]
    axis, pictures = forest_plot(pairs)
    is_gated, rows = bool(found.mean.gate_verdict), []
    for name, pair, memory, picture in zip(names, pairs, memories, pictures, strict=True):
        is_mean = pair is found.mean
        worst = not is_mean and name == found.worst.model and doc.quiet(" (worst)")
        line = [[name, worst], _change(pair), picture, doc.badge(wording.verdict(pair.verdict))]
        line += [pair.gate_verdict and doc.badge(pair.gate_verdict)] if is_gated else []
        line += [_change(memory)] if found.memory_by_model else []
        rows.append(doc.Row(line, "total" if is_mean else ""))
    headers = ["Model", *doc.numbers("Change (95%)"), doc.Cell(axis, "picture"), "Verdict"]
    headers += ["Gate"] if is_gated else []
    headers += doc.numbers("Peak memory") if found.memory_by_model else []
    return doc.Table(rows, "compact forest", headers)


def _change(pair: Comparison | None) -> doc.Content:
    return cells.with_interval(pair.interval, units.change) if pair else units.MISSING
