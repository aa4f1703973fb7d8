"""A model's server and client commands for the build notes, each pair with what came of it."""

import re
import signal
from collections.abc import Iterator
from pathlib import PurePosixPath

from recqual.core.results.entries import Command, Measurement
from recqual.core.results.record import Record
from recqual.hosts.host import file_name
from recqual.reports import capacity, points, units, wording
from recqual.reports.document import Blocks, Code, Content, Text
from recqual.reports.points import Result

_ROLES = {"server.log": "Server", "client.log": "Client"}


def processes(record: Record, model: str) -> Blocks:
    """Repeats differ only in port and seed, so the last stands for all."""
    # A process belongs to the model in whose folder its log lies.
    logged = [(PurePosixPath(each.log), each) for each in record.all(Command) if each.log]
    own = [
        (log, c) for log, c in logged if log.name in _ROLES and file_name(model) in log.parts[:-1]
    ]
    shown = set()
    for outcome, window in _results(record, model):
        item: list[Content] = [outcome]
        around = PurePosixPath(window.requests_file or "").parents if window else ()
        for name, role in _ROLES.items():
            ran = {_number(log): c for log, c in own if log.name == name and _step(log) in around}
            for number, command in sorted(ran.items()):
                shown.add((command.host, command.purpose, command.exit_code))
                item.append(Text(f"{role}{f' {number}' if number else ''}, {_ending(command)}:"))
                item.append(Code(command.command, "command"))
        yield item
    # Those that gave no result, or that ended in another way than the ones above.
    for key, command in {(c.host, c.purpose, c.exit_code): c for _, c in own}.items():
        if key not in shown:
            words = f"Started: {command.purpose}, {_ending(command)}. Log: {command.log}"
            yield words, Code(command.command, "command")


def _number(log: PurePosixPath) -> int:
    """Which of a step's several servers or clients wrote it. 0 for the only one."""
    found = re.fullmatch(r"(?:instance|client)-(\d+)", log.parent.name)
    return int(found[1]) if found else 0


def _step(log: PurePosixPath) -> PurePosixPath:
    return log.parent.parent if _number(log) else log.parent


def _results(record: Record, model: str) -> Iterator[tuple[str, Measurement | None]]:
    on = wording.on_host(record)
    for row in points.rows(record):
        if row.served.model == model and (row.standing or row.withheld):
            load = "" if row.target_qps is None else f" at {units.at_load(row.target_qps)}"
            where = f"{row.label}, {row.served.case}{on(row.served.host)}{load}"
            yield f"Mode {where}: {_outcome(row)}", row.windows[-1] if row.windows else None
    for each in capacity.searches(record):
        if each.served.model == model:
            where = f"{each.label}, {each.served.case}{on(each.served.host)}"
            words = "; ".join([each.answer, *each.marks, *each.details])
            last = each.windows[-1] if each.windows else None
            yield f"Capacity of {where}: {each.verdict}. {words}.", last


def _outcome(row: Result) -> str:
    if row.withheld:
        return f"{row.withheld.label}. {row.withheld.reason}"
    assert row.figures
    figures, interval = row.figures, row.interval("p99")
    facts = [
        f"{units.counted(row.requests, 'request')}, {row.failures:,} failed",
        f"{units.rate(figures.actual_qps)} QPS at batch {figures.batch}",
        f"p99 {units.ms(figures.latency_us.p99)} ms (95%: {wording.span(interval)})",
        *row.marks,
        wording.doubt(figures, interval),
        f"{row.slo.verdict}: {wording.slo(row.slo)}" if row.slo else "",
    ]
    if pair := row.change:
        facts.append(f"{wording.verdict(pair.verdict)}: {wording.comparison(pair)}")
    last = f" The last of {len(row.windows)} windows ran these." * (len(row.windows) > 1)
    return f"{'; '.join(filter(None, facts))}.{last}"


def _ending(command: Command) -> str:
    if command.exit_code == -signal.SIGTERM:
        return "stopped before its end, as when a run is interrupted"
    return "no exit code" if command.exit_code is None else f"exit code {command.exit_code}"
