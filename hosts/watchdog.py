"""If a launcher is killed, this tiny process ends its processes and all that they started.

It reads `+GROUP` and `-GROUP` lines. Its input closes however the launcher dies, SIGKILL included.
`~GROUP` is a group in a container. Its relay ends it more thoroughly, and so gets a head start.
"""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterable
from pathlib import Path

_HEAD_START_S = 2.0


def main() -> None:
    groups: dict[int, str] = {}
    for line in sys.stdin:
        groups[int(line[1:])] = line[0]
    _kill([group for group, sign in groups.items() if sign == "+"])
    if relayed := [group for group, sign in groups.items() if sign == "~"]:
        time.sleep(_HEAD_START_S)
        _kill(relayed)


def _kill(leaders: list[int]) -> None:
    # All are stopped first: a child that left the group is lost once its parent is gone.
    found = set(leaders)
    _signal([-leader for leader in leaders], signal.SIGSTOP)
    while below := _below(found) - found:
        _signal(below, signal.SIGSTOP)
        found |= below
    _signal([*(-leader for leader in leaders), *found - set(leaders)], signal.SIGKILL)


def _below(known: set[int]) -> set[int]:
    """The processes whose parent, group or session is one of those."""
    found = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if not known.isdisjoint(map(int, stat.read_bytes().rpartition(b") ")[2].split()[1:4])):
                found.add(int(stat.parent.name))
    return found


def _signal(targets: Iterable[int], number: signal.Signals) -> None:
    for target in targets:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)


if __name__ == "__main__":
    main()
