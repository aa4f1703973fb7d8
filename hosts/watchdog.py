"""A tiny process that ends a launcher's process groups if the launcher is killed.

It reads `+GROUP` and `-GROUP` lines. Its input closes however the launcher dies, SIGKILL included.
`~GROUP` is a group in a container. Its relay ends it more thoroughly, and so gets a head start.
"""

import contextlib
import os
import signal
import sys
import time

_HEAD_START_S = 2.0


def main() -> None:
    groups: dict[int, str] = {}
    for line in sys.stdin:
        groups[int(line[1:])] = line[0]
    _kill([group for group, sign in groups.items() if sign == "+"])
    if relayed := [group for group, sign in groups.items() if sign == "~"]:
        time.sleep(_HEAD_START_S)
        _kill(relayed)


def _kill(groups: list[int]) -> None:
    for group in groups:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    main()
