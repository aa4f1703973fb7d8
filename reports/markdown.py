"""Users' text in Markdown, where it must stay text."""

import re
from collections.abc import Sequence


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def escaped(text: str) -> str:
    # An underscore inside a word is no markup, and most names have one.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))


def cells(texts: Sequence[str]) -> str:
    return f"| {' | '.join(map(escaped, texts))} |"


def item(text: str) -> str:
    """A list item, which must not begin a list or a rule of its own."""
    return "- " + re.sub(r"^(\d*)((?<=\d)[.)]|(?<!\d)[-+])", r"\1\\\2", escaped(text))


def code(text: str) -> str:
    plain = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)
    ticks = _more_ticks(plain, 1)
    return f"{ticks} {plain} {ticks}" if "`" in plain or not plain else f"`{plain}`"


def command(text: str) -> str:
    """A block of its own. It is indented, so that no line of it can pass for a marker."""
    ticks = _more_ticks(text, 3)
    lines = re.split(r"\r\n|\r|\n", text.replace("\0", " "))
    return "\n".join(f"  {line}" for line in (f"{ticks}sh", *lines, ticks))


def _more_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
