"""Text that recqual did not write, such as a log's line or a record's value, and may quote.

Where a run's inputs were supplied, such text may hold their ids, words or weights. A value can come
back decoded, rounded, escaped or cut short. So all numbers go, and all words but ordinary ones.
"""

import functools
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from recqual.analysis import protos

READY = "is serving on port="  # until a server logs this, it has had no record
_WORD = re.compile(rb"[A-Za-z](?<![A-Za-z0-9]{2})[A-Za-z]*(?![A-Za-z0-9])")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # of a name such as StringToNumberOp
# A log line's time and source, an error code, a traceback's line, or a type.
_HARMLESS = (
    r"^[IWEF]\d{4} [\d:. ]+\w+[\w.]*(:\d+)?( [\w./]+:\d+)?\]|^\d{4}-\d\d-\d\d [\d:.]+: [IWEF] \S+\]"
    r"|\[(E|HTTP )\d{3,4}\]|(?<=\.py\", line )\d+|\b(u?int|b?float)(8|16|32|64)\b"
)
_WEIGHT_OR_ID = re.compile(r"\d\.\d{3}|\d{5}")


class Mask:
    def __init__(self, of_models: Iterable[bytes], known: Sequence[str] = ()) -> None:
        """`known` phrases stay, such as an endpoint's address. Texts are read when first needed."""
        self.has_records = False
        self._unread: list[tuple[Iterable[bytes], bool]] = [(of_models, False)]
        self._words: set[str] = set()
        harmless = "|".join([*map(re.escape, known), _HARMLESS])
        self._token = re.compile(rf"(?P<harmless>{harmless})|\d+\.\d+|[^\W_]+", re.MULTILINE)

    def add_records(self, texts: Iterable[bytes] = ()) -> None:
        self.has_records = True
        self._unread.append((texts, True))

    def __call__(self, text: str, is_start_up: bool = False) -> str:
        while self._unread:
            texts, are_records = self._unread.pop()
            for each in texts:
                words = map(bytes.decode, set(_WORD.findall(each)))
                # Records may have millions of other words, which go in any case.
                self._words.update(w.lower() for w in words if not are_records or _is_ordinary(w))
        is_strict = self.has_records and not is_start_up
        return self._token.sub(lambda found: self._masked(found, is_strict), text)

    def _masked(self, found: re.Match[str], is_strict: bool) -> str:
        token = found[0]
        if token.lower() in self._words or not (token.isascii() or found["harmless"]):
            return "…"
        if found["harmless"] or token in protos.stock_ops():
            return token
        if token.isalpha():
            return "…" if is_strict and not _is_ordinary(token) else token
        return "#" if is_strict or _WEIGHT_OR_ID.search(token) else token


def _is_ordinary(word: str) -> bool:
    return all(part.lower() in _ordinary_words() for part in _PART.findall(word))


@functools.cache
def _ordinary_words() -> frozenset[str]:
    """The words of Python's manual and of recqual's own source, which errors are made of too."""
    from pydoc_data.topics import topics

    def texts() -> Iterator[str]:
        yield from (*topics.values(), *protos.stock_ops())
        for folder in "analysis", "worker", "serving":
            for path in (Path(__file__).parents[1] / folder).rglob("*.py"):
                yield path.read_text("utf-8")

    return frozenset(part.lower() for text in texts() for part in set(_PART.findall(text)))


# A process belongs to one run, which sets these. The places that quote are far from its settings.
masks: list[Callable[[str, bool], str]] = []


def quoted(text: object, is_start_up: bool = False) -> str:
    shown = str(text)
    for mask in masks:
        shown = mask(shown, is_start_up)
    return shown


def shortened(text: str, most: int) -> str:
    """On one line, and cut between words. A first word that is too long is data, and is cut."""
    words = textwrap.shorten(text[: 4 * most], most, placeholder=" …", break_on_hyphens=False)
    return f"{text.strip()[: most - 1]}…" if words == "…" else words
