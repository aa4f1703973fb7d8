"""The runs and files that format 1 stored."""

from support.workspace import REPOSITORY

STORED = REPOSITORY / "tests/data/format-1"


def holds(read, stored):
    """Whether all that was stored is still there. A later version may add to it."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored
