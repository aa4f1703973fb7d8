"""Lines on stderr, with the prefix that brpc's programs use."""

from __future__ import annotations

import contextlib
import datetime
import os
import sys


def write(text: str) -> None:
    """One write, so that threads do not mix lines. A closed stderr does not stop the work."""
    with contextlib.suppress(OSError):
        sys.stderr.write(text)
        sys.stderr.flush()


def info(text: str) -> None:
    _log("I", text)


def warning(text: str) -> None:
    _log("W", text)


def error(text: str) -> None:
    _log("E", text)


def _log(level: str, text: str) -> None:
    # Text may come from the other side; it must not forge a line or steer the terminal.
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    write(f"{level}{datetime.datetime.now():%m%d %H:%M:%S.%f} {os.getpid()} recqual] {text}\n")
