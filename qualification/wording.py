"""Pieces of failure messages."""

from collections import Counter
from collections.abc import Iterable, Sequence

from recqual.analysis.wording import some

Shape = tuple[int, ...]


def shape(sizes: Sequence[int] | None) -> str:
    return "of unknown rank" if sizes is None else str(list(sizes))


def shape_differences(found: Iterable[Shape], wanted: Iterable[Shape]) -> str:
    """Empty if both hold the same shapes as often, in any order."""
    have, want = Counter(found), Counter(wanted)
    sides = {"missing": want - have, "not declared": have - want}
    return "; ".join(
        f"{side}: {some(map(shape, shapes.elements()))}" for side, shapes in sides.items() if shapes
    )


def excerpt(record: bytes, most: int = 100) -> str:
    text = repr(record)[2:-1]
    return f"`{text}`" if len(text) <= most else f"`{text[: most // 2]} … {text[-most // 2 :]}`"
