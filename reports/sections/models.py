"""Each model: where it came from, its features, its op counts and its storage."""

from itertools import groupby
from typing import Any

from recqual.analysis.wording import some
from recqual.core.results.entries import (
    DataExtended,
    DataUsed,
    InventoryRow,
    ModelUsed,
    OpRow,
    Reach,
)
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units

_SHORTEST_FOLD = 3
_PARSER = (
    "It takes {} of a call, on one thread where the twin was built. The original does not run it, "
    "so a gain in the rest looks smaller here by that share."
)
_REACH = {
    "feature": ("Features", ("Changed records whose outputs moved", "Rate", "95% interval")),
    "vocabulary": ("Vocabularies", ("Values found", "Rate", "95% interval")),
    "table": ("Tables", ("Rows reached, of those that 1,000 uniform draws reach", "Rate")),
}


def section(record: Record) -> doc.Blocks:
    models, on = record.all(ModelUsed), naming.on_host(record)
    yield models and [doc.on_page(doc.Heading("Models", level=2)), doc.in_brief(_brief(models))]
    for model in models:
        wrong = sum(map(_is_wrong, model.ops))
        off = wrong and doc.badge("failed", f"{units.counted(wrong, 'op count')} off contract")
        about, is_open = [doc.quiet(model.description), " ", off], len(models) <= 3 or wrong > 0
        name = model.model + on(model.host)
        yield doc.on_page(doc.panel(name, about, _model(record, model), is_open))


def extent(model: ModelUsed) -> doc.Content:
    """Whether it is the full-size model, and else what it is."""
    changed = [doc.Span("changed", "strong warn"), " with ", doc.code(" ".join(model.overrides))]
    facts: list[doc.Content] = [
        model.variant and doc.Span(f"variant {model.variant}", "strong warn"),
        model.origin == "supplied" and "supplied by the user",
        model.source and ["fetched from ", doc.code(model.source)],
        changed if model.overrides else model.origin == "built" and "full size",
    ]
    return doc.joined(", ", facts)


def data_origin(data: DataUsed) -> doc.Content:
    if data.source:
        return "fetched from ", doc.code(data.source)
    return "synthetic" if data.origin == "built" else "supplied by the user"


def _model(record: Record, model: ModelUsed) -> doc.Blocks:
    built = model.built_with and f", built with TensorFlow {model.built_with}"
    facts: dict[str, doc.Content] = {
        "SavedModel": [doc.code(model.path), doc.BREAK, extent(model), built],
        "Variant": model.variant and f"{model.variant}: {model.variant_description}",
    }
    for data in record.all(DataUsed):
        if (data.host, data.model) == (model.host, model.model):
            size = f"{units.counted(data.rows, 'record')}, "
            first = f". Values in the first: {units.pairs(data.counts)}"
            more = [
                f", and {units.whole(each.rows)} for {each.step}"
                for each in record.all(DataExtended)
                if (each.host, each.model, each.case) == (data.host, data.model, data.case)
            ]
            about = [size, data_origin(data), *more, first]
            facts[f"Data, {data.case}"] = [doc.code(data.path), doc.BREAK, *about]
    facts["Deviations from the reference"] = doc.joined(doc.BREAK, model.deviations)
    if share := model.parser_share:
        facts["Parser"] = _PARSER.format(units.estimate(share, _percent))
    facts["Training"] = list(_training(model.training or {}))
    yield doc.Facts(facts.items())
    yield model.inventory and [doc.Heading("Feature inventory"), inventory(model.inventory)]
    sides = [model.ops and doc.Box(_ops(model.ops)), model.storage and doc.Box(_storage(model))]
    yield doc.Box(sides, "pair")
    for each in record.all(Reach):
        if (each.host, each.model) == (model.host, model.model):
            yield from _reach(each)


def _percent(share: float | None) -> str:
    return units.MISSING if share is None else f"{share:.0%}"


def _reach(reach: Reach) -> doc.Blocks:
    yield doc.Heading("How far generated records reach")
    for what, (noun, headers) in _REACH.items():
        own = sorted((r for r in reach.rows if r.what == what), key=lambda r: r.rate.value or 0)
        rows = []
        for row in own:
            rate = _percent(row.rate.value), units.span(row.rate, _percent)
            figures = [f"{row.count:,} of {row.of:,}", *rate][: len(headers)]
            rows.append(doc.Row([row.name, *figures], "mismatch" if row.is_short else ""))
        if own:
            summary = f"{noun}: {len(own):,}, and the lowest rate is {_percent(own[0].rate.value)}"
            table = doc.Table(rows, headers=[what.capitalize(), *doc.numbers(*headers)])
            yield doc.Fold(table, summary=summary, is_open=any(row.is_short for row in own))
    yield reach.unseen and doc.note(f"Lookups not measured: {some(reach.unseen, 8)}.")


def _training(found: dict[str, Any]) -> doc.Blocks:
    if not isinstance(found.get("auc"), int | float):
        return
    error, count = found.get("auc_standard_error"), found.get("held_out_records")
    yield "Held-out AUC ", doc.strong(units.figure(found["auc"])), " (standard error "
    yield f"{error:.2g}" if isinstance(error, int | float) else "unknown"
    yield count and f", {units.counted(count, 'record')}"
    yield ") on synthetic labels. It says nothing about quality on real traffic."
    if isinstance(shuffled := found.get("auc_shuffled"), dict):
        each = ", ".join(f"{key} {units.figure(auc)}" for key, auc in shuffled.items())
        yield doc.BREAK, f"With one feature's values shuffled: {each}."


def inventory(features: list[InventoryRow]) -> doc.Table:
    rows: list[list[doc.Content]] = []
    for keys, row in _alike(features):
        folded = doc.Fold(
            ", ".join(keys), summary=f"{keys[0]} … {keys[-1]} ({len(keys)} of this kind)"
        )
        sizes = units.bucket_range(row.buckets), units.whole(row.dim)
        key = folded if keys[1:] else row.key
        rows.append([key, row.role, row.type, row.count, *sizes, row.encoding, row.branch])
    sized = doc.numbers("Bucket range", "Dim")
    headers = ["Key", "Role", "Type", "Count", *sized, "Encoding", "Branch"]
    return doc.Table(rows, "inventory", headers, named=True)


def brief_inventory(features: list[InventoryRow], most: int | None = None) -> doc.Blocks:
    """Two lines a feature, so that eight facts fit in 80 columns."""
    folded, rows = _alike(features), []
    for keys, row in folded[:most]:
        last = doc.strong(f" … {keys[-1]}"), doc.small(f"{len(keys)} of this kind")
        kind = [row.role, doc.small(row.branch)], [row.type, doc.small(row.encoding)], row.count
        sizes = units.bucket_range(row.buckets), units.whole(row.dim)
        rows.append([[doc.strong(keys[0]), keys[1:] and last], *kind, *sizes])
    stacked: list[doc.Content] = [["Role", doc.BREAK, "Branch"], ["Type", doc.BREAK, "Encoding"]]
    yield doc.Table(rows, "whole", ["Key", *stacked, "Count", *doc.numbers("Buckets", "Dim")])
    yield doc.more(sum(len(keys) for keys, _ in folded[len(rows) :]))


def _alike(inventory: list[InventoryRow]) -> list[tuple[list[str], InventoryRow]]:
    """Each run of features that differ only in their keys, as those keys and one row."""
    folded = []
    for _, group in groupby(inventory, key=lambda row: row.model_dump(exclude={"key"})):
        alike = list(group)
        if len(alike) >= _SHORTEST_FOLD:
            folded.append(([row.key for row in alike], alike[0]))
        else:
            folded += [([row.key], row) for row in alike]
    return folded


def _is_wrong(row: OpRow) -> bool:
    return row.expected not in (None, row.live)


def contract(ops: list[OpRow]) -> doc.Content:
    rows = []
    for row in (each for each in ops if each.expected is not None):
        state = doc.Cell("differs", "bad") if _is_wrong(row) else doc.Cell("matches", "good")
        counts = map(str, (row.expected, row.live, row.dead))
        rows.append(doc.Row([row.op, *counts, state], "mismatch" if _is_wrong(row) else ""))
    return rows and doc.Table(rows, "ops", ["Op", *doc.numbers("Contract", "Live", "Dead"), ""])


def _ops(ops: list[OpRow]) -> doc.Blocks:
    yield doc.Heading("Op counts against the contract"), contract(ops)
    yield doc.note("A live op reaches an output. Dead ones do not count.")
    if others := [[r.op, str(r.live), str(r.dead)] for r in ops if r.expected is None]:
        table = doc.Table(others, headers=["Op", *doc.numbers("Live", "Dead")])
        yield doc.Fold(table, summary=f"{units.counted(len(others), 'op')} outside the contract")


def _storage(model: ModelUsed) -> doc.Blocks:
    def row(name: str, count: int | None, style: str = "", shape: str = "") -> doc.Row:
        named: list[doc.Content] = [name, shape] if shape else [doc.Cell(name, span=2)]
        return doc.Row([*named, units.whole(count), units.size(count)], style)

    rows = [row(e.name, e.bytes, shape=units.shape(e.shape)) for e in model.storage if e.is_table]
    if others := [each.bytes for each in model.storage if not each.is_table]:
        rows.append(row(units.counted(len(others), "other variable"), sum(others)))
    total, on_disk = sum(each.bytes for each in model.storage), model.variable_file_bytes
    rows += [row("Total", total, "total"), row("Variable files on disk", on_disk)]
    if on_disk is not None and on_disk < total:
        rows.append(row("Missing from the files", total - on_disk, "mismatch"))
    elif on_disk is not None:
        rows.append(row("Extra bytes in the files", on_disk - total))
    headers = ["Variable", *doc.numbers("Shape", "Bytes", "Size")]
    yield doc.Table(rows, "storage", headers, "Storage")


def _brief(used: list[ModelUsed]) -> doc.Blocks:
    models = {(each.model, _facts(each)): each for each in used}  # not once a host
    if len(models) > 1:
        yield doc.Heading("Models", level=2), doc.Facts(list(models))
        return
    for (name, facts), model in models.items():
        yield doc.Text([doc.strong(f"Model {name}"), f": {facts}"])
        yield model.inventory and brief_inventory(model.inventory, doc.MOST_LINES)


def _facts(model: ModelUsed) -> str:
    facts: list[str] = [] if model.origin == "built" else [model.origin]
    if model.overrides:
        facts.append(f"changed ({', '.join(model.overrides)})")
    facts = ([f"variant {model.variant}"] if model.variant else []) + (facts or ["full size"])
    if model.inventory:
        facts.append(units.counted(len(model.inventory), "feature"))
    if model.storage:
        facts.append(f"{units.size(sum(row.bytes for row in model.storage))} of weights")
    if model.deviations:
        facts.append(f"{units.counted(len(model.deviations), 'deviation')} from its reference")
    if model.parser_share:
        facts.append(f"its parser takes {units.estimate(model.parser_share, _percent)} of a call")
    return ", ".join(facts)
