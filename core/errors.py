"""Errors that are shown to the user as a message, never as a traceback."""

import difflib
import errno
import re
from collections.abc import Iterable

from recqual.analysis.errors import InputError as InputError
from recqual.analysis.quoting import shortened

_LONGEST_GIST = 400


class ProcessError(Exception):
    """A process that recqual started failed. The message holds the cause and the log's path."""


class CutShort(Exception):
    """A step ran out of time or disk space. That is no finding, and `--resume` tries it again."""


class Inconclusive(Exception):
    """A check could be neither passed nor failed. The message says what would settle it."""


class Unavailable(Exception):
    """Something optional is not on this machine. A check that needs it is skipped."""


EXPECTED_ERRORS = (InputError, ProcessError, CutShort, Unavailable, OSError)


def is_cut_short(error: BaseException | None) -> bool:
    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return is_full or isinstance(error, CutShort)


def suggestion(typed: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, then all of them."""
    names = sorted(known)
    nearest = difflib.get_close_matches(typed, names, n=1)
    guess = f"Did you mean `{nearest[0]}`? " if nearest else ""
    return f"{guess}Known: {', '.join(names) or 'none'}."


def wrong_format(found: object, newest: int) -> str:
    if type(found) is int and found > newest:
        return f"this recqual reads format {newest}, not {found}. Upgrade recqual."
    return f"the format must be a number without quotes, such as {newest}, not {found!r}."


def gist(reason: str) -> str:
    """A reason on one line, with the cause that it quotes and without the place of its log."""
    first, *rest = [line.strip() for line in reason.strip().splitlines()] or [""]
    quoted = [line for line in rest if line and not line.startswith(("log: ", "reproduce: "))]
    # A crash quotes the end of its log, whose last line is the nearest to the cause.
    if re.search("exited with|was killed", first):
        quoted = quoted[-1:]
    words = first
    for line in quoted:
        words += (
            f" {line}"
            if words.endswith((":", ".", ";", ","))
            else f"{'; ' if words != first else ': '}{line}"
        )
    return shortened(words, _LONGEST_GIST)
