"""The hosts of one run, each against the first that served the same."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from recqual.core.results import comparability
from recqual.core.results.entries import Comparison, RemoteHost
from recqual.core.results.judge import Rules, compare
from recqual.core.results.pairs import Pair
from recqual.core.results.points import ModeResults, Result, by_mode, grouped
from recqual.core.results.record import Record


class TwoHosts(NamedTuple):
    first: Result
    other: Result
    ratios: list[Comparison]  # none if their work is not alike
    unlike: list[str]


def served_alike(record: Record) -> list[list[ModeResults]]:
    """For each model, case and mode, what the hosts measured, in the order of --tx."""
    order = [each.host for each in record.all(RemoteHost)]
    by_host = grouped(by_mode(record) if order else [], lambda side: side.served.host)
    sides = [side for host in order for side in by_host.get(host, [])]
    groups: list[list[ModeResults]] = []
    for group in grouped(sides, lambda side: (*side.place[1:], side.served.mode)).values():
        if len({side.served.host for side in group}) == len(group):
            groups.append(group)  # each host has its one setting of threads
        else:
            groups += grouped(group, lambda side: side.served.threads).values()
    return [group for group in groups if len(group) > 1]


def compare_hosts(record: Record) -> list[TwoHosts]:
    pairs = list(_pairs(record))
    rules, found = Rules.of_run(record, max(1, len(pairs))), []
    for first, other in pairs:
        unlike = list(_unlike(record, first, other))
        ratios = [] if unlike else compare(Pair(first, other), rules)
        found.append(TwoHosts(first, other, ratios, unlike))
    return found


def _pairs(record: Record) -> Iterator[tuple[Result, Result]]:
    for group in served_alike(record):
        if record.setting("qps"):
            loads = dict.fromkeys(qps for side in group for qps in side.by_load)
            rows = [[s.at(qps) for s in group if qps in s.by_load or s.refused] for qps in loads]
        else:  # each host calibrated one load of its own
            rows = [[row for side in group for row in list(side.by_load.values())[-1:]]]
        for row in rows:
            named = [replace(each, called=each.served.host) for each in row]
            named.sort(key=lambda each: bool(each.objection))
            yield from ((named[0], other) for other in named[1:])


def _unlike(record: Record, first: Result, other: Result) -> Iterator[str]:
    yield from comparability.unlike_inputs(record, first.place, record, other.place)
    yield from comparability.unlike_figures(first.is_bent, other.is_bent)
    if first.target_qps != other.target_qps:
        remedy = "Each host calibrated its own load. Set one with --qps."
        loads = [first.target_qps or 0], [other.target_qps or 0]
        yield comparability.unlike_loads(other.served.model, *loads, remedy)
    if len(clients := dict.fromkeys(each.client for each in first.samples + other.samples)) > 1:
        yield f"Load: its client is {' against '.join(clients)}."
