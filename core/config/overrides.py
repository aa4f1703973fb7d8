"""`--set KEY=VALUE`: changing a declared value for one run."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from recqual.core.errors import InputError

Key = tuple[str, ...]


class UnknownKey(InputError):
    def __init__(self, assignment: str, message: str) -> None:
        super().__init__(f"--set {assignment}: {message}")
        self.assignment = assignment


def apply_override(values: dict[str, Any], assignment: str, model: str) -> list[str]:
    """Change `values` in place, and return the dotted keys that were set.

    KEY is a dotted path, or its end if only one path ends so. With `*` it sets all that match.
    """
    typed, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals or not typed:
        raise InputError(f"--set {assignment}: write KEY=VALUE, such as --set training.steps=50.")
    keys = _resolve(values, typed, assignment, model)
    for *parents, last in keys:
        table = values
        for parent in parents:
            table = table[parent]
        table[last] = _parse(text, table.get(last))
    return [".".join(key) for key in keys]


def _resolve(values: Mapping[str, Any], typed: str, assignment: str, model: str) -> list[Key]:
    wanted = tuple(typed.split("."))
    known = dict(_walk(values))
    if wanted in known:
        return [wanted]
    matches = [key for key, value in known.items() if value is not None and _ends(key, wanted)]
    if len(matches) > 1 and "*" not in typed:
        raise InputError(
            f"--set {assignment}: `{typed}` could be any of {', '.join(map('.'.join, matches))}. "
            f"Name one, or set them all with '*.{typed}'."
        )
    if matches:
        return matches
    # A key that the file leaves out, in a table that is open to more: a fill or an op count.
    tables = [key for key in known if key[-1] in ("fill", "ops") and _ends(key, wanted[:-1])]
    if len(wanted) > 1 and (len(tables) == 1 or (tables and "*" in typed)):
        return [(*table, wanted[-1]) for table in tables]
    endings = {".".join(key[-len(wanted) :]): ".".join(key) for key in known}
    nearest = [endings[each] for each in difflib.get_close_matches(typed, endings)]
    remedy = f"Did you mean {' or '.join(nearest)}?" if nearest else "Name a key of its model.toml."
    raise UnknownKey(assignment, f"{model} declares no `{typed}`. {remedy}")


def _ends(key: Key, wanted: Key) -> bool:
    return 0 < len(wanted) <= len(key) and all(map(fnmatchcase, key[-len(wanted) :], wanted))


def _walk(table: Mapping[str, Any], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        yield (*above, name), value
        if isinstance(value, dict):
            yield from _walk(value, (*above, name))


def _parse(text: str, old: Any) -> Any:
    """A TOML value; a list needs no brackets and a string no quotes."""
    if not text.startswith(("[", "{", '"')) and ("," in text or isinstance(old, list)):
        text = text if isinstance(old, str) else f"[{text}]"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
