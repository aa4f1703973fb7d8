"""The cells and lines that several sections share, so that a figure looks the same in each."""

from collections.abc import Mapping, Sequence

from recqual.analysis.statistics.intervals import UNKNOWN, Interval
from recqual.core.results import outcomes
from recqual.core.results.entries import Comparison, Figures, InstanceFigures
from recqual.reports import document as doc
from recqual.reports import units, wording


def of_load(
    each: Figures | InstanceFigures, headers: Sequence[str], intervals: Mapping[str, Interval]
) -> list[doc.Content]:
    """The figures under these headers are given, each above its interval if it has one."""

    def above(value: float | None, name: str, written: units.Written = units.ms) -> doc.Content:
        found = intervals.get(name)
        style = "warn" if found and found.high is None else ""
        return written(value), found and doc.small(units.span(found, written), style=style)

    latency, cpu = each.latency_us, each.cpu
    columns = {
        "QPS": units.rate(each.actual_qps),
        "Records/s": above(each.records_per_s, "records_per_s", units.rate),
        "Mean ms": above(latency.mean, "mean"),
        **{f"{name} ms": above(getattr(latency, name), name) for name in ("p50", "p95", "p99")},
        "Requests": units.whole(each.total),
        "Failed": failed(each.failure),
        "CPU %": units.figure(cpu.pct_mean if cpu else None),
        "CPU µs a record": above(
            cpu.us_per_record if cpu else None, "cpu_per_record", units.figure
        ),
    }
    return [columns[header] for header in headers]


def with_interval(found: Interval, written: units.Written = units.ms) -> doc.Content:
    return written(found.value), found != UNKNOWN and doc.small(units.span(found, written))


def failed(count: int, *beneath: doc.Content) -> doc.Cell:
    return doc.Cell([units.whole(count), beneath], "bad" if count else "")


def withheld(label: str, reason: str | None) -> doc.Cell:
    return doc.across(doc.Span([doc.badge(label), doc.in_brief(":"), " ", reason], "lines"))


def marks(names: list[str]) -> list[doc.Content]:
    return [[doc.badge("mark", name), " "] for name in names]


def tally(checks: list[outcomes.Outcome]) -> doc.Content:
    badges = [doc.badge(name, f"{n} {name}") for name, n in outcomes.tally(checks).items()]
    return doc.joined(" ", badges) or doc.quiet("none")


def finding(pair: Comparison) -> doc.Content:
    return doc.badge(wording.verdict(pair.verdict)), f": {wording.comparison(pair)}"
