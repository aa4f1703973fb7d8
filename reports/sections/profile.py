"""The model with no load: latency, throughput, memory and accuracy."""

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import Profiled
from recqual.core.results.entries.profile import Accuracy, BatchLatency
from recqual.core.results.record import Record
from recqual.reports import profiles, units
from recqual.reports.charts.profiles import latency_by_batch
from recqual.reports.document import (
    Blocks,
    Box,
    Chart,
    Content,
    Section,
    Table,
    badge,
    file_link,
    note,
    numbers,
    on_page,
    small,
    with_code,
)
from recqual.reports.profiles import with_interval

_Named = list[tuple[str, Profiled]]
_METHOD = (
    "One caller made the calls, one after another, in one process. Beneath a figure is its 95% "
    "interval, which ≥ leaves open where calls are too few. It does not cover how processes "
    "differ. Load time and memory are single readings."
)


def section(record: Record) -> Section | None:
    named = profiles.named(record, Profiled)
    if not named:
        return None
    parts: list[Content] = [profiles.without_figures(named)]
    if sound := [(name, each) for name, each in named if each.throughput]:
        parts += [_latencies(sound), _totals(sound), on_page(note(_METHOD))]
        if plot := latency_by_batch(sound):
            parts.append(Box(Chart(figure=plot), "charts"))
        parts += [on_page(note(with_code(f"{name}: {_how(each)}"))) for name, each in sound]
    parts += _accuracy(named)
    files: list[list[Content]] = [
        [name, file_link(path)] for name, each in named for path in each.files
    ]
    if files:
        parts.append(on_page(Table(files, headers=("Mode", "Raw timings and responses"))))
    return Section("profile", f"Profile{profiles.subject(record, Profiled)}", parts, link="Profile")


def _latencies(sound: _Named) -> Table:
    figures = numbers("Batch", "Calls", "Mean ms", "SD ms", "p50 ms", "p95 ms", "p99 ms")

    def cells(each: BatchLatency) -> list[Content]:
        percentiles = (each.p50_us, each.p95_us, each.p99_us)
        counts = map(units.whole, (each.batch, each.samples))
        return [*counts, _ms(each.mean_us), units.ms(each.std_us), *map(_ms, percentiles)]

    rows = [
        [name if each is found.latencies[0] else "", *cells(each)]
        for name, found in sound
        for each in found.latencies
    ]
    return Table(rows, "", ("Mode", *figures), "Latency")


def _totals(sound: _Named) -> Table:
    figures = numbers("Batch", "Records/s", "Batches/s", "Peak memory", "Load", "On disk")
    rows: list[list[Content]] = []
    for name, each in sound:
        flow = each.throughput
        assert flow
        before = f"{units.size(each.base_memory_bytes)} before load"
        rows.append(
            [
                [name, flow.stable is False and small("unstable")],
                [str(flow.batch), small(f"{flow.batches:,} in {units.duration(flow.seconds)}")],
                with_interval(flow.records_per_s, units.rate),
                with_interval(flow.batches_per_s, units.figure),
                [units.size(each.peak_memory_bytes), each.base_memory_bytes and small(before)],
                units.MISSING if each.load_s is None else units.duration(each.load_s),
                units.size(each.size_bytes),
            ]
        )
    return Table(rows, "", ("Mode", *figures), "Sustained throughput, memory and size")


def _how(found: Profiled) -> str:
    sentences = [
        f"{units.counted(found.warmup, 'call')} warmed up each batch size, and calls rotated "
        f"through {units.counted(found.distinct_records, 'record')}",
        f"Outputs not checked: {found.unchecked}"
        if found.unchecked
        else f"{found.records_checked:,} scored records match {found.reference}",
    ]
    sentences += ["The times include the network and the protocol"] * bool(found.server)
    sentences += [f"Active: {found.evidence}"] * bool(found.active)
    return ". ".join(sentences) + "."


def _accuracy(named: _Named) -> Blocks:
    figures = numbers("Records", "Accuracy", "SE", "AUC", "Log loss")
    rows = [[name, *_outcome(each)] for name, found in named for each in found.accuracy]
    if rows:
        yield Table(rows, "", ("Mode", "Output", *figures, "Over chance"), "Accuracy")
        labels = profiles.about_labels([found for _, found in named if found.accuracy])
        yield [note(with_code(each)) for each in labels]


def _outcome(each: Accuracy) -> list[Content]:
    return [
        [each.output, each.classes > 2 and small(f"top-1 of {each.classes:,}")],
        units.whole(each.records),
        with_interval(each.accuracy, units.ratio),
        units.figure(each.standard_error, 2),
        with_interval(each.auc, units.ratio),
        with_interval(each.log_loss, units.ratio),
        badge(each.verdict),
    ]


def _ms(found: Interval) -> Content:
    return with_interval(found, units.ms)
