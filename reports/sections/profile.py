"""The model with no load: latency, throughput, memory and accuracy."""

from collections.abc import Sequence

from recqual.core.results.entries import Profiled
from recqual.core.results.entries.profile import Accuracy, BatchLatency, Unserved
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units
from recqual.reports.charts.profiles import latency_by_batch
from recqual.reports.sections.cells import with_interval

_Named = list[tuple[str, Profiled]]
_SYNTHETIC = (
    "The labels are synthetic: a fixed rule gives them to held-out records that training "
    "never saw. They say nothing about accuracy on real traffic."
)
_METHOD = (
    "One caller made the calls, one after another, in one process. Below a figure is its 95% "
    "interval; ≥ means too few calls for an upper bound. It does not cover variation between "
    "processes. Load time and memory are single readings."
)


def section(record: Record) -> doc.Blocks:
    named = naming.named(record, Profiled)
    yield named and doc.Heading(f"Profile{subject(named)}", level=2)
    if sound := [(name, each) for name, each in named if each.throughput]:
        yield _latencies(sound), _totals(sound), doc.method(_METHOD)
        yield doc.charts(latency_by_batch(sound))
        yield [doc.method(f"{name}: {_how(each)}") for name, each in sound]
    if rows := [[name, *_outcome(each)] for name, found in named for each in found.accuracy]:
        figures = doc.numbers("Records", "Accuracy", "SE", "AUC", "Log loss")
        yield doc.Table(rows, "", ("Mode", "Output", *figures, "Above chance"), "Accuracy")
    yield caveats(named)
    if files := [[name, doc.file_link(path)] for name, each in named for path in each.files]:
        yield doc.on_page(doc.Table(files, headers=("Mode", "Raw timings and responses")))


def subject(named: Sequence[tuple[str, Unserved]]) -> str:
    """This ends a title whose rows are all of one model and case."""
    subjects = {f" of {each.model}, {each.case}" for _, each in named}
    return subjects.pop() if len(subjects) == 1 else ""


def caveats(named: Sequence[tuple[str, Unserved]]) -> doc.Blocks:
    """These say where the labels came from, what was not checked, and what has no figures."""
    for file in dict.fromkeys(e.records_file for _, e in named if e.labels == "supplied"):
        yield doc.note("The labels are from ", doc.code(file), ".")
    yield any(each.labels == "synthetic" for _, each in named) and doc.note(_SYNTHETIC)
    for name, each in named:
        if each.fault:
            yield doc.warning(f"{name} has no figures: ", doc.with_code(each.remark))
        elif each.unchecked:
            yield doc.warning(f"{name}: outputs not checked: ", doc.with_code(each.unchecked))


def _latencies(sound: _Named) -> doc.Table:
    figures = doc.numbers("Batch", "Calls", "Mean ms", "SD ms", "p50 ms", "p95 ms", "p99 ms")

    def cells(each: BatchLatency) -> list[doc.Content]:
        percentiles = (each.p50_us, each.p95_us, each.p99_us)
        counts = map(units.whole, (each.batch, each.samples))
        return [
            *counts,
            with_interval(each.mean_us),
            units.ms(each.std_us),
            *map(with_interval, percentiles),
        ]

    rows = [
        [name if each is found.latencies[0] else "", *cells(each)]
        for name, found in sound
        for each in found.latencies
    ]
    return doc.Table(rows, "", ("Mode", *figures), "Latency")


def _totals(sound: _Named) -> doc.Table:
    figures = doc.numbers("Batch", "Records/s", "Batches/s", "Peak memory", "Load", "On disk")
    rows: list[list[doc.Content]] = []
    for name, each in sound:
        flow = each.throughput
        assert flow
        before = f"{units.size(each.base_memory_bytes)} before load"
        rows.append(
            [
                [name, flow.stable is False and doc.small("unstable")],
                [str(flow.batch), doc.small(f"{flow.batches:,} in {units.duration(flow.seconds)}")],
                with_interval(flow.records_per_s, units.rate),
                with_interval(flow.batches_per_s, units.figure),
                [units.size(each.peak_memory_bytes), each.base_memory_bytes and doc.small(before)],
                units.MISSING if each.load_s is None else units.duration(each.load_s),
                units.size(each.size_bytes),
            ]
        )
    return doc.Table(rows, "", ("Mode", *figures), "Sustained throughput, memory and size")


def _how(found: Profiled) -> str:
    sentences = [
        f"{units.counted(found.warmup, 'call')} warmed up each batch size, and calls rotated "
        f"through {units.counted(found.distinct_records, 'record')}",
        not found.unchecked and f"{found.records_checked:,} scored records match {found.reference}",
        found.server and "The times include the network and the protocol",
        found.active and f"Active: {found.evidence}",
    ]
    return ". ".join(str(each) for each in sentences if each) + "."


def _outcome(each: Accuracy) -> list[doc.Content]:
    return [
        [each.output, each.classes > 2 and doc.small(f"top-1 of {each.classes:,}")],
        units.whole(each.records),
        with_interval(each.accuracy, units.ratio),
        units.figure(each.standard_error, 2),
        with_interval(each.auc, units.ratio),
        with_interval(each.log_loss, units.ratio),
        doc.badge(each.verdict),
    ]
