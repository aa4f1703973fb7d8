"""Misspelt fields in a text graph.

A field of a later TensorFlow is skipped. But so would `inputs:` be, and an edge with it.
"""

import re
from difflib import get_close_matches
from functools import cache
from typing import Any

_TOKEN = re.compile(
    r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|#.*+|(\w++)(?:\s*+(?=[:{<])|())|([{}<>])"""
)
_LATER_FIELD = re.compile(r"experimental_\w+|(?:float|int|uint)\d+\w*_val")


def check_field_names(text: str, descriptor: Any) -> None:
    """Raises ValueError for an unknown field whose name is nearly that of a known one."""
    within, opens = [descriptor], None
    for token in _TOKEN.finditer(text):
        name, is_value, bracket = token[1], token[2] is not None, token[3]
        if bracket in ("{", "<"):
            within.append(opens)
        elif bracket and len(within) > 1:
            opens = within.pop()  # the next of a list is of the same type
        elif name and not is_value:
            field = within[-1].fields_by_name.get(name) if within[-1] else None
            opens = field.message_type if field else None
            if within[-1] and not field and (meant := _meant(name[:100], within[-1])):
                line = text.count("\n", 0, token.start()) + 1
                raise ValueError(f"line {line} has the field `{name}`: did you mean `{meant}`?")


@cache
def _meant(name: str, descriptor: Any) -> str | None:
    known = [] if _LATER_FIELD.fullmatch(name) else list(descriptor.fields_by_name)
    return next(iter(get_close_matches(name.lower(), known, n=1, cutoff=0.75)), None)
