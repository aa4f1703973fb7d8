"""The search for the load at a CPU target or a latency SLO. The caller does the measuring."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from recqual.analysis.capacity_curve import LEAST_READINGS, Reading, load_at, load_interval, nearby
from recqual.analysis.statistics.intervals import UNKNOWN, Interval

MOST_PROBES = 6
TOLERANCE_POINTS = 3.0
# Probes this far on each side of the target, as a share of it, show the curve's slope.
_STRADDLE = 0.1
# A latency search ends once the loads with and without room are this close.
_RESOLUTION = 1.04
# A p99 that sits on the SLO can never be shown to meet it, so the search leaves room.
_MOST_OVER_WITH_ROOM = 0.002
_MOST_OVER = 0.01
# The highest probe with room is often a lucky one, so the load to confirm lies a little below.
_BELOW_THE_PROBE = 0.95
_REQUESTS_FOR_A_BOUND = 12_000

Limit = Literal["cpu", "latency"]
Reach = Literal["bracketed", "interpolated", "not reached"]


@dataclass(frozen=True)
class Goal:
    cpu_pct: float | None
    p99_ms: float | None


@dataclass(frozen=True)
class Probe:
    qps: float
    cpu_pct: float | None = None
    share_over: float = 0.0  # of its requests: over the latency SLO, or failed
    overload: str | None = None  # how the server fell behind
    fault: str | None = None  # what else makes it no result

    @property
    def misses(self) -> bool:
        """Its observed p99 is over the SLO. That guides the search, and proves nothing."""
        return self.share_over > _MOST_OVER


@dataclass
class Search:
    """What the probes have shown so far."""

    goal: Goal
    probes: list[Probe] = field(default_factory=list)  # all but the abnormal ones
    abnormal: Probe | None = None  # the one that ended the search
    cause: str | None = None

    def abnormality(self, probe: Probe) -> str | None:
        if probe.fault:
            return probe.fault
        if probe.overload:
            # Looking for an SLO means overstepping it.
            return None if self.goal.p99_ms and probe.misses else probe.overload
        for other in self.readings if probe.cpu_pct else []:
            low, high = sorted([other, Reading(probe.qps, probe.cpu_pct or 0.0)])
            if high.qps >= 1.1 * low.qps and high.cpu_pct < low.cpu_pct - TOLERANCE_POINTS:
                return (
                    f"CPU fell as the load rose: {low.cpu_pct:.1f}% at {low.qps:g} QPS, "
                    f"{high.cpu_pct:.1f}% at {high.qps:g} QPS"
                )
        return None

    @property
    def readings(self) -> list[Reading]:
        return [Reading(p.qps, p.cpu_pct) for p in self.probes if p.cpu_pct and not p.overload]

    @property
    def at_cpu_target(self) -> Interval:
        """The load at the CPU target. Unknown unless the probes came to the target or around it."""
        target, levels = self.goal.cpu_pct, [each.cpu_pct for each in self.readings]
        if not target or not levels:
            return UNKNOWN
        if not min(levels) - TOLERANCE_POINTS <= target <= max(levels) + TOLERANCE_POINTS:
            return UNKNOWN
        return load_interval(self.readings, target)

    @property
    def _within_bound(self) -> float | None:
        """The highest load with room, else the lowest that did not miss."""
        with_room, _ = self._around_bound()
        missed = self.missed_above(0) or math.inf
        return with_room or min((p.qps for p in self.probes if p.qps < missed), default=None)

    def missed_above(self, qps: float) -> float | None:
        return min((p.qps for p in self.probes if p.misses and p.qps > qps), default=None)

    def answer(self) -> tuple[float | None, Limit | None, Reach]:
        """The load to confirm, the limit that binds there, and how the probes lie around it."""
        by_cpu, (_, crowded) = self.at_cpu_target.value, self._around_bound()
        if self.abnormal and not (by_cpu and self.abnormal.overload and by_cpu < self.abnormal.qps):
            return None, None, "not reached"
        if by_cpu and self.goal.cpu_pct and by_cpu < (crowded or math.inf):
            levels = [each.cpu_pct for each in nearby(self.readings, by_cpu)]
            around = levels and min(levels) <= self.goal.cpu_pct <= max(levels)
            return typable(by_cpu), "cpu", "bracketed" if around else "interpolated"
        if not self.goal.p99_ms:
            return None, None, "not reached"
        qps = self._within_bound
        if qps and crowded:
            return typable(_BELOW_THE_PROBE * qps), "latency", "bracketed"
        # Every load missed the SLO, or none came to a limit.
        too_busy = any(each.cpu_pct > (self.goal.cpu_pct or math.inf) for each in self.readings)
        return None if too_busy else qps, "latency" if crowded else None, "not reached"

    def next_qps(self) -> float | None:
        """None when another probe would add nothing."""
        with_room, crowded = self._around_bound()
        if self._knows_cpu_target(crowded or math.inf):
            return None
        by_cpu = self._next_by_cpu()
        if crowded is None:
            return by_cpu or self._higher()
        if with_room is None:
            return min(by_cpu or math.inf, crowded / (2 if len(self.probes) < 2 else 3))
        if by_cpu and by_cpu < crowded:
            return by_cpu
        return math.sqrt(with_room * crowded) if crowded > _RESOLUTION * with_room else None

    def _knows_cpu_target(self, under_qps: float) -> bool:
        """Whether it binds, with enough probes near it for a line and their scatter."""
        qps = self.at_cpu_target.value
        near = nearby(self.readings, qps) if qps and qps < under_qps else []
        return len(near) >= LEAST_READINGS

    def _around_bound(self) -> tuple[float | None, float | None]:
        """The highest load with room under the SLO, and the next one up, which has none."""
        missed = self.missed_above(0) or math.inf
        roomy = (p.qps for p in self.probes if p.share_over <= _MOST_OVER_WITH_ROOM)
        with_room = max((qps for qps in roomy if qps < missed), default=None)
        above = [p for p in self.probes if p.qps > (with_room or 0)]
        return with_room, min((p.qps for p in above), default=None)

    def _next_by_cpu(self) -> float | None:
        target, readings = self.goal.cpu_pct, self.readings
        if not target or not readings:
            return None
        reach = min(_STRADDLE * target, (100 - target) / 3)
        close = [each.cpu_pct for each in readings if abs(each.cpu_pct - target) <= 2 * reach]
        if not close:
            return load_at(readings, target)
        return load_at(readings, target + (reach if fmean(close) < target else -reach))

    def _higher(self) -> float:
        """Twice the load, or where the CPU would run out if that is less."""
        top = max(self.probes, key=lambda probe: probe.qps)
        return top.qps * min(2.0, max(1.2, 100 / (top.cpu_pct or 1)))


Measure = Callable[[float, int, int], Probe]  # from the QPS, the probe's number and the attempt


def first_share(goal: Goal, saturation_cpu_pct: float | None) -> float:
    """The first probe's load, as a share of saturation."""
    if not goal.cpu_pct:
        return 0.6
    # A little low: CPU per request is least at saturation, and an overloaded probe shows nothing.
    return 0.9 * min(goal.cpu_pct / (saturation_cpu_pct or 100), 1)


def search(goal: Goal, start_qps: float, least_qps: float, measure: Measure) -> Search:
    """Probe at most six loads. An abnormal one is measured again, and the second time is final."""
    found = Search(goal)
    qps: float | None = start_qps
    for number in range(1, MOST_PROBES + 1):
        if qps is None:
            break
        for attempt in (1, 2):
            probe = measure(qps, number, attempt)
            if not (cause := found.abnormality(probe)):
                break
        else:
            found.abnormal, found.cause = probe, cause
            break
        found.probes.append(probe)
        wanted, floor = found.next_qps(), min(least_qps, start_qps)
        is_over = wanted is None or (wanted < floor and qps <= typable(floor))
        qps = None if is_over else typable(max(wanted or floor, floor))
    return found


def confirm_duration(goal: Goal, qps: float, probe_s: float) -> float:
    """Three probes long. For an SLO up to twelve, since few requests in bursts prove nothing."""
    enough_s = math.ceil(_REQUESTS_FOR_A_BOUND / qps) if goal.p99_ms else 0
    return min(max(enough_s, 3 * probe_s), 12 * probe_s)


def typable(qps: float) -> float:
    return float(f"{qps:.3g}")
