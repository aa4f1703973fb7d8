"""Lists of names, as messages give them."""

from collections.abc import Iterable


def some(names: Iterable[object], most: int = 4) -> str:
    listed = list(map(str, names))
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return (", ".join(listed[:most]) or "none") + more
