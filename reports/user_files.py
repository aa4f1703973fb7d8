"""results.csv, results.md and metadata.txt, as the users' CI reads them. Never add a column."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recqual.analysis.batches import Batches
from recqual.core.config.modes import KDNN_FLAG, KDNN_SWITCH, ONEDNN_SWITCH, flag_value, is_on
from recqual.core.results import points
from recqual.core.results.entries import Latency, ModeUsed, Point
from recqual.core.results.entries.run import HOSTS_FOLDER
from recqual.core.results.points import Result
from recqual.core.results.record import Record
from recqual.hosts.host import file_name
from recqual.reports import units, wording
from recqual.reports.document import Heading, Items, Table, Text, numbers
from recqual.reports.renderers import markdown
from recqual.reports.renderers.markdown import one_line
from recqual.reports.sections.verdict import three_answers

_COLUMNS = (
    *("mode", "dnn", "target_qps", "actual_qps", "total", "success", "failure", "p99_latency_us"),
    *("server_cpu_pct_avg", "server_cpu_cores_avg", "dropped", "avg_latency_us"),
)
_HEADINGS = (
    *("Mode", "DNN", *numbers("Target QPS", "Actual QPS", "Success", "Failure")),
    *numbers("p99 ms (95% interval)", "CPU % of quota", "CPU cores"),
    *("Change (95% interval)", "Remarks"),
)


def user_files(record: Record) -> Iterator[tuple[Path, str]]:
    """The three files of each model that has points, by their paths in the run folder.

    Each of several hosts also gets its own, as a run on that host alone would have them.
    """
    by_model = defaultdict(list)
    for row in points.rows(record):
        own = Path(file_name(row.served.model))
        by_model[own].append(row)
        if row.served.host in record.started.asked.hosts:
            by_model[Path(HOSTS_FOLDER, row.served.host, own)].append(row)
    for folder, rows in by_model.items():
        if measured := [row.point for row in rows if row.point]:
            yield folder / "results.csv", _csv(record, rows)
            yield folder / "results.md", _markdown(record, rows)
            yield folder / "metadata.txt", _metadata(record, measured)


def _csv(record: Record, rows: list[Result]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for row in rows:
        if (point := row.point) and not row.withheld:
            name, cpu = _name(row, rows), point.cpu
            # Their CI rejects the whole file for one empty cell.
            latency, printed = point.latency_us, point.printed_us or Latency()
            writer.writerow(
                (
                    # A spreadsheet would run it as a formula.
                    f"'{name}" if name.startswith(tuple("=+-@")) else name,
                    _dnn(_mode(record, point)),
                    *(_number(point.target_qps), _number(point.actual_qps)),
                    *(point.total, point.success, point.failure),
                    _number(latency.p99 or printed.p99),
                    _number(cpu.pct_mean if cpu else None),
                    _number(cpu.cores_mean if cpu else None),
                    *(point.dropped, _number(latency.mean or printed.mean)),
                )
            )
    return text.getvalue()


def _markdown(record: Record, rows: list[Result]) -> str:
    table, left_out = [], []
    for row in rows:
        name = _name(row, rows)
        if (point := row.point) and not row.withheld:
            table.append([name, _dnn(_mode(record, point)), *_figures(row, point)])
            continue
        why = f"{row.withheld.label}. {row.withheld.reason}" if row.withheld else "not finished."
        load = "" if row.target_qps is None else f" at {units.at_load(row.target_qps)}"
        left_out.append(f"Mode {name}{load}: {why}")
    parts = [Heading(rows[0].served.model, level=1), Table(table, headers=_HEADINGS)]
    parts.append(Text(["The run was ", three_answers(record)]))
    parts.append(Text(wording.observations(record)))
    if left_out:
        parts += [Text("Left out here and in results.csv:"), Items(left_out)]
    return markdown.render(parts) + "\n"


def _figures(row: Result, point: Point) -> list[str]:
    remarks = wording.remarks(row)
    if point.printed_us and point.latency_us.p99 is None:
        remarks.append("results.csv has the p99 that brpc_client printed, which leaves drops out")
    return [
        *(units.load(point.target_qps), units.rate(point.actual_qps)),
        *(units.whole(point.success), units.whole(point.failure)),
        wording.p99(row),
        units.figure(point.cpu.pct_mean if point.cpu else None),
        units.figure(point.cpu.cores_mean if point.cpu else None),
        "; ".join(wording.changes(row)),
        "; ".join(remarks),
    ]


def _metadata(record: Record, measured: list[Point]) -> str:
    """One set of values stands for all rows, so those of a mode are the first mode's."""
    settings: dict[str, Any] = {name: each.value for name, each in record.started.settings.items()}
    first = measured[0]
    quota = first.cpu.quota_cores if first.cpu else None
    mode = _mode(record, first)
    threads = flag_value(mode.flags if mode else [], "thread_num") or ""
    client_threads = str(settings.get("client_processes") or 1)
    if mode and first.client == "brpc_client":
        client_threads = flag_value(mode.client or [], "thread_num") or "1"
    inflight = max(point.max_inflight or 0 for point in measured) or None
    batches = Batches.read(first.batch)
    values = {
        "model_name": one_line(first.model),
        "warmup_s": _whole(settings.get("warmup")),
        "duration_s": _whole(settings.get("duration", first.duration_s)),
        "thread_num": threads if threads.isdecimal() else _whole(quota),
        "client_thread_num": client_threads,
        "max_inflight": _whole(inflight),
        "request_batch_size": f"{batches.least}-{batches.most}",
        "cpu_quota_cores": _number(quota),
    }
    return "".join(f"{key}={value}\n" for key, value in values.items())


def _name(row: Result, rows: list[Result]) -> str:
    """The mode's name, with only what it takes to tell the model's rows apart."""
    own, others = row.served, [each.served for each in rows]
    several_threads = any(each.mode == own.mode and each.threads != own.threads for each in others)
    parts = [row.label if several_threads else own.mode]
    parts += [own.case] * any(each.case != own.case for each in others)
    parts += [own.host] * any(each.host != own.host for each in others)
    return one_line("@".join(parts))


def _mode(record: Record, point: Point) -> ModeUsed | None:
    modes = {(each.host, each.mode): each for each in record.all(ModeUsed)}
    return modes.get((point.host, point.mode))


def _dnn(mode: ModeUsed | None) -> str:
    """The users' own script puts the value of --enable_kdnn here, so that flag wins."""
    if mode is None:
        return ""
    variable = KDNN_SWITCH if mode.env.get(KDNN_SWITCH) == "1" else ONEDNN_SWITCH
    own = mode.flags[len(mode.added_flags) :]
    switch = is_on(flag_value(own, KDNN_FLAG) or mode.env.get(variable))
    return "" if switch is None else str(switch).lower()


def _number(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return ""
    return f"{value:.3f}".rstrip("0").rstrip(".")


def _whole(value: float | None) -> str:
    return "" if value is None else str(math.ceil(round(value, 6)))
