"""Text that recqual did not write, such as a log's line or a record's value, and may quote.

Where a run's inputs were supplied, such text may hold their ids, words or weights. A value can come
back rounded, escaped or cut short, so all numbers go, and not only those that the inputs hold.
"""

import bisect
import re
from collections.abc import Callable, Iterable
from functools import cached_property

from recqual.analysis import protos

_WORD = re.compile(rb"[a-z](?<![a-z0-9]{2})[a-z]+(?![a-z0-9])")
_MOST_WORDS = 5_000_000  # with more, every word is taken for one of them
_LEAST_CUT_WORD = 5  # letters
# A log line's time and source, an error code, a version, or the platform.
_HARMLESS = (
    r"^[IWEF]\d{4} [\d:. ]+\w+[\w.]*(:\d+)?( [\w./]+:\d+)?\]|^\d{4}-\d\d-\d\d [\d:.]+: [IWEF] \S+\]"
    r"|\[(E|HTTP )\d{3,4}\]|(?<=TensorFlow )\d\.\d\d?\.\d\b|(?<=\.py\", line )\d+"
    r"|\b(x86_64|aarch64|127\.0\.0\.1|[Pp]ython ?3\.\d\d?(\.\d\d?)?)\b"
)
_TOKEN = re.compile(rf"(?P<harmless>{_HARMLESS})|\d+\.\d+|[^\W_]+", re.MULTILINE)
_TYPE = re.compile(r"(u?int|b?float)(8|16|32|64)")
_WEIGHT_OR_ID = re.compile(r"\d\.\d{3}|\d{5}")


class Mask:
    def __init__(self, texts: Callable[[], Iterable[bytes]], has_records: bool) -> None:
        """`texts` gives all that was supplied as text. Without records, short numbers may stay."""
        self._texts, self._has_records = texts, has_records

    def __call__(self, text: str) -> str:
        return _TOKEN.sub(self._masked, text)

    def _masked(self, found: re.Match[str]) -> str:
        token = found[0]
        if found["harmless"] or token in protos.stock_ops() or _TYPE.fullmatch(token):
            return token
        if not token.isascii() or (token.isalpha() and self._is_supplied(token.lower().encode())):
            return "…"
        is_number = any(map(str.isdigit, token))
        return "#" if is_number and (self._has_records or _WEIGHT_OR_ID.search(token)) else token

    def _is_supplied(self, word: bytes) -> bool:
        if self._words is None:
            return True
        place = bisect.bisect_left(self._words, word)
        nearest = self._words[place] if place < len(self._words) else b""
        return nearest == word or (len(word) >= _LEAST_CUT_WORD and nearest.startswith(word))

    @cached_property
    def _words(self) -> list[bytes] | None:
        words: set[bytes] = set()
        for text in self._texts():
            words.update(_WORD.findall(text.lower()))
            if len(words) > _MOST_WORDS:
                return None
        return sorted(words)


# A process belongs to one run, which sets these. The places that quote are far from its settings.
masks: list[Callable[[str], str]] = []


def quoted(text: object) -> str:
    shown = str(text)
    for mask in masks:
        shown = mask(shown)
    return shown
