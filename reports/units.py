"""Numbers as people read them. What was not measured is a dash, never 0."""

import json
import math
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from recqual.analysis.statistics.intervals import UNKNOWN, Interval

MISSING = "–"
Written = Callable[[float | None], str]


def whole(value: int | None) -> str:
    return MISSING if value is None else f"{value:,}"


def figure(value: float | None, digits: int = 3) -> str:
    """So many significant digits, or the whole number if that has more."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value == 0:
        return "0"
    decimals = digits - 1 - math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(decimals, 0)}f}"


def ms(microseconds: float | None) -> str:
    return figure(None if microseconds is None else microseconds / 1000)


def rate(per_second: float | None) -> str:
    """With digits enough to show a small shortfall against the target."""
    return figure(per_second, digits=4)


def load(target_qps: float) -> str:
    return f"{target_qps:,g}" if target_qps else "closed loop"


def ratio(value: float | None) -> str:
    return MISSING if value is None or not math.isfinite(value) else f"{value:,.3f}"


def at_load(target_qps: float) -> str:
    return f"{target_qps:,g} QPS" if target_qps else "saturation (closed loop)"


def percent(part: float, total: float) -> str:
    return f"{part / total:.1%}" if total > 0 and math.isfinite(part / total) else MISSING


def share(part: float | None) -> str:
    return MISSING if part is None else percent(part, 1)


def change(ratio: float | None) -> str:
    if ratio is None or not math.isfinite(ratio):
        return MISSING
    return f"{ratio - 1:+,.1%}".replace("-", "−")


def times(ratio: float | None) -> str:
    return MISSING if ratio is None else f"{ratio:.2f}×"


def span(found: Interval | None, written: Written = ms) -> str:
    """An interval's ends are by default microseconds, which are written as milliseconds."""
    found = found or UNKNOWN
    low, high = (None if side is None else written(side) for side in (found.low, found.high))
    if low and high:
        return f"{low} to {high}"
    return f"≥ {low}" if low else f"≤ {high}" if high else "no interval"


def estimate(found: Interval, written: Written = ms, unit: str = "") -> str:
    """The value comes first, and its interval follows in brackets."""
    return MISSING if found == UNKNOWN else f"{written(found.value)}{unit} ({span(found, written)})"


def size(count: int | None) -> str:
    if count is None:
        return MISSING
    for unit, power in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >= 2**power:
            return f"{figure(count / 2**power)} {unit}"
    return f"{count} B"


def duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return MISSING
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def moment(time: str) -> str:
    try:
        return datetime.fromisoformat(time).strftime("%Y-%m-%d %H:%M:%S %Z").strip()
    except ValueError:
        return time


def file_time(nanoseconds: int) -> str:
    return moment(datetime.fromtimestamp(nanoseconds // 10**9, UTC).isoformat())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def bucket_range(buckets: int | None) -> str:
    return MISSING if buckets is None else f"0 to {buckets - 1:,}"


def shape(sizes: list[int]) -> str:
    return " × ".join(map(whole, sizes))


def pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


def literal(value: object) -> str:
    """A setting's value."""
    if value is None:
        return "not set"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def cores(count: float) -> str:
    return f"{count:g} core{'s' * (count != 1)}"
