"""A tiny process that ends a launcher's process groups if the launcher is killed.

It reads `+GROUP` and `-GROUP` lines. Its input closes however the launcher dies, SIGKILL included.
"""

import contextlib
import os
import signal
import sys


def main() -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    main()
