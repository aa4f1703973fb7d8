"""The findings of a preflight. Whatever blocks or warns comes with its remedy."""

from recqual.core.results.entries.run import ReadinessItem as Item


def ready(item: str, found: str) -> Item:
    return Item(item=item, state="ready", found=found)


def not_checked(item: str, why: str) -> Item:
    return Item(item=item, state="not checked", found=why)


def skipped(item: str, why: str) -> Item:
    return Item(item=item, state="skipped", found=why)


def warning(item: str, found: str, remedy: str) -> Item:
    return Item(item=item, state="warning", found=found, remedy=remedy)


def blocked(item: str, found: str, remedy: str | None) -> Item:
    return Item(item=item, state="blocked", found=found, remedy=remedy)


def refused(item: str, error: Exception) -> Item:
    """One of recqual's own errors, whose first sentence is the finding and the rest its remedy."""
    found, stop, remedy = " ".join(str(error).split()).partition(". ")
    return blocked(item, found + stop.strip(), remedy or None)
