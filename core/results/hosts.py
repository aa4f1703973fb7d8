"""The hosts of one run, each against the first that served the same."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from recqual.core.results import comparability
from recqual.core.results.compare import AtLoad
from recqual.core.results.entries import Comparison, RemoteHost
from recqual.core.results.record import Record
from recqual.core.results.sides import Side, sides_of


@dataclass(frozen=True)
class HostAtLoad:
    side: Side
    qps: float
    ratios: list[Comparison] = field(default_factory=list)  # to the first host, if it is alike
    unlike: list[str] = field(default_factory=list)  # why it has none


def served_alike(record: Record) -> list[list[Side]]:
    """For each model, case and mode, what the hosts measured, in the order of --tx."""
    order = [each.host for each in record.all(RemoteHost)]
    sides = [replace(s, called=s.served.host) for s in sides_of(record) if s.served.host in order]
    by_mode = defaultdict(list)
    for side in sorted(sides, key=lambda each: order.index(each.served.host)):
        by_mode[side.served.model, side.served.case, side.served.mode].append(side)
    groups: list[list[Side]] = []
    for group in by_mode.values():
        if len({side.served.host for side in group}) == len(group):
            groups.append(group)  # each host has its one setting of threads
        else:
            tried = dict.fromkeys(side.served.threads for side in group)
            groups += [[s for s in group if s.served.threads == threads] for threads in tried]
    return [group for group in groups if len(group) > 1]


def compare_hosts(record: Record) -> Iterator[list[HostAtLoad]]:
    """One list for each model, case, mode and load."""
    settings = {name: each.value for name, each in record.started.settings.items()}
    for group in served_alike(record):
        loads = dict.fromkeys(qps for side in group for qps in side.loads)
        if settings.get("qps"):
            rows = [[(s, qps) for s in group if qps in s.loads or s.objection] for qps in loads]
        else:  # each host calibrated one load of its own
            rows = [[(side, qps) for side in group for qps in side.loads[-1:]]]
        for row in (row for row in rows if len(row) > 1):
            row.sort(key=lambda each: bool(each[0].objection))
            found = [HostAtLoad(*row[0])]
            for side, qps in row[1:]:
                point = AtLoad(*row[0], side, qps)
                unlike = list(_unlike(record, point))
                ratios = [] if unlike else point.compare(settings["metric"], settings["margin"])
                found.append(HostAtLoad(side, qps, ratios, unlike))
            yield found


def unlike_inputs(record: Record, first: Side, other: Side) -> list[str]:
    return list(comparability.unlike_inputs(record, first.place, record, other.place))


def _unlike(record: Record, point: AtLoad) -> Iterator[str]:
    first, other = point.before, point.after
    yield from unlike_inputs(record, first, other)
    if point.before_qps != point.after_qps:
        remedy = "Each host calibrated its own. Give them one with --qps."
        yield comparability.unlike_loads(
            other.served.model, [point.before_qps], [point.after_qps], remedy
        )
    if len(clients := dict.fromkeys(window.client for window in point.counted)) > 1:
        yield f"Load: its client is {' against '.join(clients)}."
