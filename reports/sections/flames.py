"""Native functions: the hottest, how they changed between modes, and a flame graph."""

import math
from dataclasses import dataclass

from recqual.core.results import points
from recqual.core.results.entries import Flame
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import units, wording
from recqual.reports.charts.hot_spots import flame_graph

_TITLE = "Native functions"
_ON_PAGE, _IN_BRIEF = 12, 4
_METHOD = (
    "perf sampled each server in one window of its own. A ± is the 95% error of sampling alone: it "
    "leaves out the machine's drift, so this shows where time goes, and is no measure of speed."
)
_LEAST_CHANGE = 1.25


@dataclass(frozen=True)
class _Cost:
    """CPU time for each record."""

    us: float
    error_us: float

    @classmethod
    def of(cls, flame: Flame, function: str) -> "_Cost":
        samples, each_us = flame.functions.get(function, 0), flame.sample_us / max(flame.records, 1)
        return cls(samples * each_us, 1.96 * math.sqrt(max(samples, 1)) * each_us)

    def __str__(self) -> str:
        return f"{units.figure(self.us)} ± {units.figure(self.error_us, 1)}".replace("-", "−")


def section(record: Record) -> doc.Section | None:
    on, page, brief = wording.on_host(record), list[doc.Content](), []
    for flames in points.grouped(record.all(Flame), lambda e: (e.host, e.model, e.case)).values():
        for each in flames:
            name = f"{each.model}, {each.case}{on(each.host)}, {each.label}"
            about = f"{units.counted(each.samples, 'sample')} at {units.at_load(each.target_qps)}"
            inside = _tables(flames[0], each, _ON_PAGE), _graph(flames[0], each)
            page.append(doc.panel(name, doc.quiet(about), inside, len(page) < 2))
            heading = doc.Text([doc.strong(_TITLE), f" of {name}: {about}"])
            brief.append([heading, _tables(flames[0], each, _IN_BRIEF)])
    return (
        doc.Section("flames", _TITLE, [doc.note(_METHOD), page], brief, "Flames") if page else None
    )


def _tables(first: Flame, flame: Flame, most: int) -> doc.Blocks:
    rows = [
        [name, units.percent(samples, flame.samples), str(_Cost.of(flame, name))]
        for name, samples in list(flame.functions.items())[:most]
    ]
    yield doc.Table(
        rows, "figures ops", ["In the function itself", *doc.numbers("Share", "µs a record")]
    )
    yield doc.Text(_counters(flame))
    if flame is not first:
        changes = [
            [name, f"{'+' * (by.us > 0)}{by}"] for name, by in _changes(first, flame).items()
        ]
        headers = [f"Changed against {first.label}", *doc.numbers("µs a record")]
        none = doc.Text(f"No function's time clearly differs from {first.label}'s.")
        yield doc.Table(changes[:most], "figures ops", headers) if changes else none


def _changes(first: Flame, flame: Flame) -> dict[str, _Cost]:
    """Those that are clear, the largest first."""
    found = {}
    for name in first.functions | flame.functions:
        old, new = _Cost.of(first, name), _Cost.of(flame, name)
        change = _Cost(new.us - old.us, math.hypot(old.error_us, new.error_us))
        # The machine's drift moves all functions alike, so it must also move against the rest.
        own = [each.functions.get(name, 0) for each in (first, flame)]
        odds = own[0] * (flame.samples - own[1]), own[1] * (first.samples - own[0])
        pairs = (old.us, new.us), odds
        is_large = any(all(pair[n] > _LEAST_CHANGE * pair[1 - n] for pair in pairs) for n in (0, 1))
        if is_large and abs(change.us) > 2 * change.error_us:  # it is one of hundreds
            found[name] = change
    return dict(sorted(found.items(), key=lambda each: -abs(each[1].us)))


def _graph(first: Flame, flame: Flame) -> doc.Blocks:
    grown = {name: change.us > 0 for name, change in _changes(first, flame).items()}
    yield doc.Chart(figure=flame_graph(flame, grown))
    colours = f"Orange takes longer in itself than in {first.label}, and blue less. " * bool(grown)
    stacks = doc.file_link(flame.stacks_file, "All stacks, folded")
    yield doc.note("Width is CPU time, and a function stands below its caller. ", colours, stacks)


def _counters(flame: Flame) -> str:
    count, said = flame.counters.get, []
    if (cycles := count("cycles")) and (instructions := count("instructions")):
        said.append(f"{instructions / cycles:.2f} instructions per cycle")
    if misses := count("cache-misses"):
        said.append(f"{units.figure(misses / max(flame.records, 1))} cache misses a record")
    if misses and (references := count("cache-references")):
        said.append(f"{units.percent(misses, references)} of cache references miss")
    none = "This CPU gave perf no counters, as is usual in a virtual machine"
    return f"{'; '.join(said) or none}."
