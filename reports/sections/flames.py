"""Native functions: the hottest, how they changed between modes, and a flame graph."""

import math
from dataclasses import dataclass

from recqual.core.results.entries import Flame, Machine
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units
from recqual.reports.charts.hot_spots import flame_graph

_ON_PAGE, _IN_BRIEF = 12, 4
_METHOD = (
    "perf sampled each server in one separate window. A ± is the 95% sampling error, without the "
    "machine's drift. This shows where time goes, and does not measure speed."
)
_LEAST_CHANGE = 1.25
_ARM = ("aarch64", "arm64")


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


def section(record: Record) -> doc.Blocks:
    yield (every := record.all(Flame)) and doc.method(_METHOD)
    arm_hosts = {each.host for each in record.all(Machine) if each.architecture in _ARM}
    for flames in naming.by_case(record, every).values():
        for each in flames:
            about = doc.quiet(units.counted(each.samples, "sample"))
            inside = (
                _tables(flames[0], each, each.host in arm_hosts),
                doc.on_page(_graph(flames[0], each)),
            )
            name = naming.mode(record, each, each.target_qps)
            yield doc.panel(name, about, inside, each in every[:2])


def _tables(first: Flame, flame: Flame, is_arm: bool) -> doc.Blocks:
    def table(rows: list[list[str]], name: str, *headers: str) -> doc.Blocks:
        whole = doc.Table(rows, "figures ops", [name, *doc.numbers(*headers, "µs a record")])
        return doc.long_table(whole, _IN_BRIEF, _ON_PAGE)

    own = flame.functions.items()
    rows = [[name, units.percent(n, flame.samples), str(_Cost.of(flame, name))] for name, n in own]
    yield table(rows, "In the function itself", "Share"), doc.Text(_counters(flame, is_arm))
    if rows := [
        [f, f"+{by}" if by.us > 0 else str(by)] for f, by in _changes(first, flame).items()
    ]:
        yield table(rows, f"Changed against {first.label}")
    elif flame is not first:
        yield doc.Text(f"No function's time clearly differs from {first.label}'s.")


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
    colours = grown and f"Orange has more self time than in {first.label}, and blue less. "
    stacks = doc.file_link(flame.stacks_file, "All stacks, folded")
    yield doc.note("Width is CPU time, and a function is below its caller. ", colours, stacks)


def _counters(flame: Flame, is_arm: bool) -> str:
    """On Arm, Linux maps perf's two cache events to the first level, not to the last."""
    missed = "L1 data cache refills" if is_arm else "cache misses"
    accesses = "L1 data cache accesses" if is_arm else "cache references"
    count, said = flame.counters.get, []
    if (cycles := count("cycles")) and (instructions := count("instructions")):
        said.append(f"{instructions / cycles:.2f} instructions per cycle")
    if misses := count("cache-misses"):
        said.append(f"{units.figure(misses / max(flame.records, 1))} {missed} a record")
    if misses and (references := count("cache-references")):
        said.append(f"{units.percent(misses, references)} of {accesses} miss")
    none = "This CPU gave perf no counters, as is usual in a virtual machine"
    return f"{'; '.join(said) or none}."
