"""What brpc_client printed about its measured window."""

import math
import re
from dataclasses import dataclass

from recqual.analysis.errors import InputError

_ANSI = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_STAMP = re.compile(r"[IWEF]\d{4} (\d\d):(\d\d):(\d\d\.\d+) ")
_ROW = re.compile(r"^(\w+) *: *(\S+) *$", re.MULTILINE)
_REQUEST = re.compile(
    r"CLIENT_LATENCY log_id=\d+ latency_us=(\d{1,15}) failed=([01])(?: error_text=(.*))?"
)
_START, _END = "Starting Load Test", "Load test finished."
_COUNTS = ("total", "success", "failure", "dropped")
_FIGURES = ("duration_s", "avg_latency_us", "p99_latency_us")
_DAY_S = 86_400


@dataclass(frozen=True)
class Request:
    ended_s: float | None  # from the window's start
    latency_us: float
    error: str | None


@dataclass(frozen=True)
class ClientLog:
    total: int
    success: int
    failure: int  # drops included
    dropped: int
    duration_s: float
    avg_latency_us: float  # of all that were sent, failures too
    p99_latency_us: float
    finished_s: float | None  # since midnight, in the client's own time zone
    requests: list[Request]  # only under --log_each_latency


def read_client_log(text: str) -> ClientLog:
    """InputError unless it holds a whole summary that adds up."""
    before, found, after = _ANSI.sub("", text).replace("\r", "").rpartition(_END)
    if not found:
        raise InputError("printed no summary")
    rows = dict(_ROW.findall(after))
    counts = {name: round(_number(rows, name)) for name in _COUNTS}
    total, success, failure, dropped = counts.values()
    if success + failure != total or dropped > failure:
        said = ", ".join(f"{name} {count}" for name, count in counts.items())
        raise InputError(f"printed counts that do not add up: {said}")
    duration_s, mean_us, p99_us = (_number(rows, name) for name in _FIGURES)
    warmup, _, window = before.rpartition(_START)
    started_s = _time_of(warmup.rpartition("\n")[2])
    requests = [
        Request(
            _since(started_s, _time_of(line)),
            float(request[1]),
            (request[3] or "no reason was logged") if request[2] == "1" else None,
        )
        for line in window.split("\n")
        if (request := _REQUEST.search(line))
    ]
    finished_s = _time_of(before.rpartition("\n")[2])
    return ClientLog(
        total, success, failure, dropped, duration_s, mean_us, p99_us, finished_s, requests
    )


def _number(rows: dict[str, str], name: str) -> float:
    try:
        value = float(rows[name])
    except (KeyError, ValueError):
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f"printed a summary without a number for `{name}`")
    return value


def _time_of(line: str) -> float | None:
    found = _STAMP.search(line)
    return int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3]) if found else None


def _since(start_s: float | None, time_s: float | None) -> float | None:
    return None if start_s is None or time_s is None else (time_s - start_s) % _DAY_S
