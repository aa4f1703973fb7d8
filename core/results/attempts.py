"""A run's sittings, and the attempts that a resumption made again."""

from dataclasses import dataclass

from recqual.core.results.entries import Check, Resumed, RunEnded, RunStarted
from recqual.core.results.record import Record


@dataclass
class RunAttempt:
    """From the start or a resumption to the next end."""

    time: str
    command: str
    ended: RunEnded | None = None  # None: it was killed, or is still going

    @property
    def outcome(self) -> str:
        if self.ended is None:
            return "No end was recorded"
        if self.ended.prepared_only:
            return "Stopped after preparation"
        return self.ended.interruption or "Ran to its end"


def run_attempts(record: Record) -> list[RunAttempt]:
    found = []
    for entry in record.entries:
        if isinstance(entry, RunStarted | Resumed):
            found.append(RunAttempt(entry.time, entry.command))
        elif isinstance(entry, RunEnded):
            found[-1].ended = entry
    return found


def duration_s(record: Record) -> float | None:
    """Of all sittings that ended. None if the last has not."""
    return sum(each.duration_s for each in record.all(RunEnded)) if record.ended else None


def earlier_checks(record: Record) -> list[tuple[Check, Check | None]]:
    """Each result that no longer stands, with the one that does if it has been made yet."""
    standing = {(check.host, check.id): check for check in record.all(Check)}
    made = (entry for entry in record.entries if isinstance(entry, Check))
    pairs = ((check, standing.get((check.host, check.id))) for check in made)
    return [(earlier, now) for earlier, now in pairs if earlier is not now]
