"""Which schedule can measure a load."""

import math
from collections.abc import Callable, Sequence

from recqual.core.results.entries.measuring import ScheduleName
from recqual.hosts import cgroups
from recqual.hosts.machine import memory_bytes
from recqual.serving.mode_check import check_mode
from recqual.serving.schedules.base import Block, Offer
from recqual.serving.schedules.interleaved import run_interleaved
from recqual.serving.schedules.windows import run_windows
from recqual.serving.subject import Subject

SCHEDULES: dict[ScheduleName, Callable[[Block], None]] = {
    "interleaved": run_interleaved,
    "windows": run_windows,
}
_MOST_OF_SATURATION = 0.8
_MOST_OF_MEMORY = 0.8


def schedule_for(subject: Subject, point: Sequence[Offer]) -> ScheduleName:
    if len(point) < 2:
        return "windows"
    if subject.host.settings.schedule == "interleaved" and (why := _obstacle(subject, point)):
        subject.note(
            f"The modes took whole windows in place of short turns, since {why}. "
            "The machine's drift then widens their intervals."
        )
        return "windows"
    return subject.host.settings.schedule


def lack_of_memory(needed: int) -> str | None:
    free = min(memory_bytes("MemAvailable") or math.inf, cgroups.free_memory_bytes())
    if needed <= _MOST_OF_MEMORY * free:
        return None
    return f"together they need about {needed / 2**30:.1f} GiB, and {free / 2**30:.1f} are free"


def _obstacle(subject: Subject, point: Sequence[Offer]) -> str | None:
    if subject.uses_brpc_client:
        return "brpc_client cannot take turns"
    checks = [check_mode(subject, offer.sized_by or offer.mode) for offer in point]
    if shortage := lack_of_memory(sum(each.peak_memory_bytes or 0 for each in checks)):
        return shortage
    for offer, checked in zip(point, checks, strict=True):
        if offer.qps > _MOST_OF_SATURATION * (saturation := checked.saturation_qps or math.inf):
            return (
                f"{offer.qps:g} QPS is {offer.qps / saturation:.0%} of {offer.mode.label}'s "
                "saturation, where a queue takes longer to form than a turn lasts"
            )
    return None
