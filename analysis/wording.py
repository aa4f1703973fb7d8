"""Phrases that messages share: lists of names, and the values that a command line loses."""

import itertools
from collections.abc import Container, Iterable


def some(names: Iterable[object], most: int = 4) -> str:
    listed = list(map(str, names))
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return (", ".join(listed[:most]) or "none") + more


def dropped_values(arguments: Iterable[str], options: Container[str]) -> list[str]:
    """A sentence for each of `options` that is given twice, and so loses its first value."""
    values: dict[str, list[str]] = {}
    for word, following in itertools.pairwise([*map(str, arguments), ""]):
        name, is_attached, value = word.partition("=")
        if name in options:
            values.setdefault(name, []).append(value if is_attached else following)
    return [
        f"{name} was given more than once. {given[-1]} is used, not {', '.join(lost)}."
        for name, given in values.items()
        if (lost := [each for each in given if each != given[-1]])
    ]
