"""A model's profiles and variants for the build notes, each in a line or two."""

from collections.abc import Callable, Iterator

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import Profiled, VariantCompared
from recqual.core.results.record import Record
from recqual.reports import profiles, units
from recqual.reports.document import Blocks, Heading, Items


def profiles_and_variants(record: Record, model: str) -> Blocks:
    own = [(n, each) for n, each in profiles.named(record, Profiled) if each.model == model]
    compared = [
        (n, each) for n, each in profiles.named(record, VariantCompared) if each.model == model
    ]
    lines = [f"Profile of {name}: {'; '.join(_profile(each))}." for name, each in own]
    lines += [f"Variant {name}: {'; '.join(_variant(each))}." for name, each in compared]
    lines += (
        each.replace("`", "") for each in profiles.about_labels([e for _, e in own + compared])
    )
    yield lines and [Heading("Profile and variants"), Items(lines)]


def _profile(found: Profiled) -> Iterator[str]:
    if not (flow := found.throughput):
        yield f"no figures, since {found.remark}"
        return
    for each in found.latencies:
        yield f"p50 at batch {each.batch} {_figure(each.p50_us, units.ms, ' ms')}"
    yield f"{_figure(flow.records_per_s, units.rate, ' records/s')} at batch {flow.batch}"
    yield from ["unstable"] * (flow.stable is False)
    yield from [f"outputs not checked: {found.unchecked}"] * bool(found.unchecked)
    for scored in found.accuracy:
        for name, value in ("accuracy", scored.accuracy), ("AUC", scored.auc):
            if value.value is not None:
                yield f"{name} of {scored.output} {_figure(value, units.ratio)}"


def _variant(found: VariantCompared) -> Iterator[str]:
    if found.fault:
        yield f"no figures, since {found.remark}"
        return
    yield f"limits {found.verdict}"
    for each in found.accuracy:
        yield f"accuracy of {each.output} {_figure(each.change, profiles.in_points, ' points')}"
    if found.largest_score_change is not None:
        yield f"largest score change {found.largest_score_change:.2g}"
    yield f"speed-up {_figure(found.speedup, profiles.times)}"
    yield f"size {profiles.times(found.size_ratio)}"
    yield from [f"outputs not checked: {found.unchecked}"] * bool(found.unchecked)


def _figure(found: Interval, written: Callable[[float | None], str], unit: str = "") -> str:
    span = profiles.span(found, written)
    has_interval = found.low is not None or found.high is not None
    return f"{written(found.value)}{unit} ({'95%: ' * has_interval}{span or 'no interval'})"
