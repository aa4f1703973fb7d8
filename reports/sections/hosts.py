"""Several machines side by side."""

from collections import Counter
from collections.abc import Iterator

from recqual.core.results import outcomes
from recqual.core.results.entries import Machine, Measurement, ModeUsed, RemoteHost
from recqual.core.results.hosts import HostAtLoad, compare_hosts, served_alike, unlike_inputs
from recqual.core.results.metrics import METRICS, Metric, metrics_of
from recqual.core.results.record import Record
from recqual.core.results.set_up import differences, set_up_of
from recqual.core.results.sides import Side
from recqual.reports import units, wording
from recqual.reports.sections.parts import Cell, Part, Remark, Section, Table
from recqual.reports.side_by_side import doubts

_METHOD = (
    "Figures are geometric means over each host's repeats. Beneath one is its ratio to the first "
    "host's, with Welch's 95% interval. That covers the scatter of these repeats, not that between "
    "two machines of one kind."
)


def section(record: Record) -> Section | None:
    hosts = record.all(RemoteHost)
    if not hosts:
        return None
    parts: list[Part] = [_states(record, hosts)]
    parts += [
        Remark(f"{each.host} was lost: {each.reason}. It was not started again.", is_warning=True)
        for each in hosts
        if each.state == "lost"
    ]
    compared = list(compare_hosts(record))
    if record.all(Measurement):
        parts += _one_machine(hosts)
    for rows in compared:
        parts += _at_load(rows)
    if any(row.ratios for rows in compared for row in rows):
        parts.append(Remark(_METHOD, in_terminal=False))
    for group in served_alike(record):
        parts += _capacities(record, [side for side in group if side.capacity])
    parts += _set_up(record)
    return Section("hosts", "Hosts", parts)


def _states(record: Record, hosts: list[RemoteHost]) -> Table:
    machines = {each.host: each for each in record.all(Machine)}
    checks = outcomes.outcomes(record)
    rows: list[list[Cell | str]] = []
    for host in hosts:
        tally = outcomes.tally(check for check in checks if check.host == host.host)
        cpu = Cell(units.MISSING)
        if machine := machines.get(host.host):
            cores = f"{machine.architecture}, quota of {machine.quota_cores:g} cores"
            cpu = Cell(machine.cpu_model or "unknown CPU", cores)
        rows.append(
            [
                Cell(host.host, host.hostname or ""),
                Cell(_verdict(host, Counter(tally)), "lost" * (host.state == "lost"), True),
                ", ".join(f"{count} {verdict}" for verdict, count in tally.items()) or "none",
                cpu,
            ]
        )
    return Table(["Host", "Result", "Checks", "Machine"], rows)


def _one_machine(hosts: list[RemoteHost]) -> Iterator[Remark]:
    for hostname, count in Counter(each.hostname for each in hosts).items():
        if hostname and count > 1:
            names = " and ".join(each.host for each in hosts if each.hostname == hostname)
            yield Remark(
                f"{names} have the same hostname. If they are one machine with different lock "
                "folders, their loads disturbed each other.",
                is_warning=True,
            )


def _verdict(host: RemoteHost, tally: Counter[str]) -> str:
    if host.state != "finished" or tally[outcomes.NEVER_RAN]:
        return "incomplete"
    if tally["failed"] or tally["error"]:
        return "failed"
    return next((name for name in ("inconclusive", "passed") if tally[name]), "skipped")


def _at_load(rows: list[HostAtLoad]) -> Iterator[Part]:
    first = rows[0]
    windows = [window for row in rows for window in row.side.counted(row.qps)]
    metrics = metrics_of(windows)
    headers = [", ".join(filter(None, [m.label, m.unit])) for m in metrics]
    is_one_load = len({row.qps for row in rows}) == 1
    load = f"at {units.at_load(first.qps)}" if is_one_load else "each at its own load"
    yield Table(
        ["Host", "QPS", *headers],
        [
            [
                Cell(row.side.served.host, units.counted(len(row.side.counted(row.qps)), "repeat")),
                units.load(row.qps),
                *(_figure(row, metric) for metric in metrics),
            ]
            for row in rows
        ],
        numbers=["QPS", *headers],
        title=f"{_title([row.side for row in rows])}, {load}",
    )
    for row in rows:
        pair = f"{row.side.served.host} against {first.side.served.host}"
        if row.unlike:
            yield Remark(
                f"No ratio of {row.side.served.host} to {first.side.served.host}, since their "
                f"work is not alike. {' '.join(row.unlike)}",
                is_warning=True,
            )
        for each in (each for each in row.ratios if each.headline):
            said = f"{pair}, by {METRICS[each.metric].label}: {wording.verdict(each.verdict)}."
            yield Remark(f"{said} {each.reason}".strip(), each.verdict == "inconclusive")
        for doubt in doubts(row.side.served.host, row.side, row.qps):
            yield Remark(doubt, is_warning=True)


def _figure(row: HostAtLoad, metric: Metric) -> Cell:
    mean = units.figure(row.side.mean(row.qps, metric))
    found = next((each for each in row.ratios if each.metric == metric.name and each.ratio), None)
    if found is None:
        return Cell(mean)
    span = f"{found.low:.2f}–{found.high:.2f}" if found.low and found.high else "no interval"
    return Cell(mean, f"×{found.ratio:.2f} ({span})")


def _capacities(record: Record, sides: list[Side]) -> Iterator[Part]:
    if len(sides) < 2:
        return
    found = [s.capacity if s.capacity and s.capacity.verdict == "passed" else None for s in sides]
    first = found[0].qps if found[0] else None
    rows: list[list[Cell | str]] = []
    remarks = []
    for side, capacity in zip(sides, found, strict=True):
        qps = capacity.qps if capacity else None
        unlike = unlike_inputs(record, sides[0], side) if side is not sides[0] else []
        remarks += [f"No ratio for {side.served.host}. {each}" for each in unlike]
        has_ratio = side is not sides[0] and not unlike
        rows.append(
            [
                side.served.host,
                Cell(
                    units.rate(qps),
                    f"×{qps / first:.2f} (no interval)" if has_ratio and qps and first else "",
                ),
                units.rate(qps / side.quota_cores if qps and side.quota_cores else None),
                capacity.certainty if capacity else "No capacity was confirmed.",
            ]
        )
    numbers = ["QPS", "QPS per quota core"]
    yield Table(["Host", *numbers, "How sure"], rows, numbers, f"{_title(sides)}, capacity")
    yield from (Remark(each, is_warning=True) for each in remarks)


def _set_up(record: Record) -> Iterator[Table]:
    known = {each.host for each in record.all(Machine)}
    set_ups = {e.host: set_up_of(record, e.host) for e in record.all(RemoteHost) if e.host in known}
    modes = [(mode, mode) for mode in dict.fromkeys(each.mode for each in record.all(ModeUsed))]
    values: dict[str, dict[str, str | None]] = {}
    hosts = list(set_ups)
    for host in hosts[1:]:
        for each in differences(set_ups[hosts[0]], set_ups[host], modes):
            if each.name != "host" and not each.is_package:  # the receipts list every package
                name = f"{each.mode}: {each.name}" if each.mode else each.name
                values.setdefault(name, dict.fromkeys(hosts, each.before))[host] = each.after
    if values:
        rows = [[name, *map(units.literal, own.values())] for name, own in values.items()]
        yield Table(["", *hosts], rows, title="What differs between them", in_terminal=False)


def _title(sides: list[Side]) -> str:
    labels = " and ".join(dict.fromkeys(side.label for side in sides))
    return f"{sides[0].served.model}, {sides[0].served.case}, {labels}"
