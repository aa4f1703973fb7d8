"""Keeping the store's token out of settings, and so out of records and reports."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from recqual.core.errors import InputError

TOKEN_VARIABLE = "ATOMGIT_TOKEN"
_SECRET_KEY = re.compile(r"(.*[_-])?(token|password|secret|api[_-]?key)", re.IGNORECASE)
_LOGIN_IN_URL = re.compile(r"https?://[^/]*@|.*[?&](access_|private_)?token=")
_SHORTEST_TOKEN = 10  # AtomGit's own client takes none shorter


def refuse_tokens(values: Mapping[str, Any], place: str) -> None:
    """Before anything else looks at the values, since other messages quote them."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    for keys, text in _texts(values, ()):
        # Another program's variable is that program's business.
        is_named = keys[-1] == TOKEN_VARIABLE or (
            "env" not in keys and _SECRET_KEY.fullmatch(keys[-1])
        )
        is_known = len(token) >= _SHORTEST_TOKEN and token in text
        if is_named or is_known or ("store" in keys and _LOGIN_IN_URL.match(text)):
            raise InputError(
                f"{place}: {'.'.join(keys)} holds a token, which others may have seen by now. "
                f"Remove it and rotate it. Then set {TOKEN_VARIABLE}, or run `atomgit login`."
            )


def _texts(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _texts(inner, (*keys, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, keys)
    elif isinstance(value, str):
        yield keys, value
