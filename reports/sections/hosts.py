"""Several machines side by side."""

from collections import Counter
from collections.abc import Iterator

from recqual.core.results import outcomes
from recqual.core.results.comparability import unlike_inputs
from recqual.core.results.entries import Machine, Measurement, ModeUsed, RemoteHost
from recqual.core.results.hosts import TwoHosts, compare_hosts, served_alike
from recqual.core.results.points import grouped
from recqual.core.results.record import Record
from recqual.core.results.set_up import differences, set_up_of
from recqual.reports import document as doc
from recqual.reports import side_by_side, units, wording
from recqual.reports.sections.comparisons import LEGEND, Compared

_METHOD = (
    "Each figure is the host's own, and a ratio has Welch's 95% interval over the repeats. "
    "That covers the variation between repeats, not between two machines of one kind."
)


def section(record: Record) -> doc.Blocks:
    if not (hosts := record.all(RemoteHost)):
        return
    yield _states(record, hosts)
    for each in (host for host in hosts if host.state == "lost"):
        yield doc.warning(f"{each.host} was lost: {each.reason}. It was not started again.")
    yield record.all(Measurement) and _one_machine(hosts)
    pairs = compare_hosts(record)
    for names, found in grouped(_against_the_first(record, pairs), lambda each: each[0]).items():
        yield side_by_side.table([compared for _, compared, _ in found], names)
        for unlike in dict.fromkeys(" ".join(why) for _, _, why in found if why):
            words = f"No ratio of {names[1]} to {names[0]}, since their work differs."
            yield doc.warning(f"{words} {unlike}")
    yield any(each.ratios for each in pairs) and doc.method(f"{_METHOD} {LEGEND}")
    yield doc.on_page(_set_up(record))


def _against_the_first(
    record: Record, pairs: list[TwoHosts]
) -> Iterator[tuple[tuple[str, str], Compared, list[str]]]:
    """Two hosts' names, their figures, and how their work differs."""
    for first, other, ratios, unlike in pairs:
        names = first.served.host, other.served.host
        yield names, side_by_side.at_load(first, other, ratios, names), unlike
    for group in served_alike(record):
        sides = [side for side in group if side.capacity]
        for side in sides[1:]:
            names = sides[0].served.host, side.served.host
            unlike = list(unlike_inputs(record, sides[0].place, record, side.place))
            yield names, side_by_side.capacities(sides[0], side, names, not unlike), unlike


def _states(record: Record, hosts: list[RemoteHost]) -> doc.Table:
    machines = {each.host: each for each in record.all(Machine)}
    checks, rows = grouped(outcomes.outcomes(record), lambda check: check.host), []
    for host in hosts:
        own, machine = checks.get(host.host, []), machines.get(host.host)
        cores = machine and f"{machine.architecture}, quota of {machine.quota_cores:g} cores"
        cpu = machine and [machine.cpu_model or "unknown CPU", doc.small(cores)]
        verdict = doc.badge(_verdict(host, own)), host.state == "lost" and doc.small("lost")
        name = host.host, doc.small(host.hostname)
        rows.append([name, verdict, wording.tally(own) or "none", cpu or units.MISSING])
    return doc.Table(rows, headers=["Host", "Result", "Checks", "Machine"])


def _one_machine(hosts: list[RemoteHost]) -> doc.Blocks:
    for hostname, count in Counter(each.hostname for each in hosts).items():
        if hostname and count > 1:
            names = " and ".join(each.host for each in hosts if each.hostname == hostname)
            yield doc.warning(
                f"{names} have the same hostname. If they are one machine with different lock "
                "folders, their loads disturbed each other."
            )


def _verdict(host: RemoteHost, checks: list[outcomes.Outcome]) -> str:
    tally = outcomes.tally(checks)
    if host.state != "finished" or outcomes.NEVER_RAN in tally:
        return "incomplete"
    worst = next((name for name in tally if name != "skipped"), "skipped")
    return "failed" if worst == "error" else worst


def _set_up(record: Record) -> Iterator[doc.Table]:
    known = {each.host for each in record.all(Machine)}
    set_ups = {e.host: set_up_of(record, e.host) for e in record.all(RemoteHost) if e.host in known}
    modes = [(mode, mode) for mode in dict.fromkeys(each.mode for each in record.all(ModeUsed))]
    values: dict[str, dict[str, str | None]] = {}
    hosts = list(set_ups)
    for host in hosts[1:]:
        for each in differences(set_ups[hosts[0]], set_ups[host], modes):
            if each.name != "host" and not each.is_package:  # Provenance lists every package
                name = f"{each.mode}: {each.name}" if each.mode else each.name
                values.setdefault(name, dict.fromkeys(hosts, each.before))[host] = each.after
    if values:
        rows = [[name, *map(units.literal, own.values())] for name, own in values.items()]
        yield doc.Table(rows, headers=["", *hosts], title="What differs between them")
