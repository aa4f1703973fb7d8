"""A setting as the words that would be typed for it."""

from pathlib import Path

from recqual.core.settings import flag
from recqual.core.workspace import shown


def option_words(name: str, value: object) -> list[str]:
    if value is None or isinstance(value, bool):
        return [flag(name)] * bool(value)
    texts = list(map(_text, value if isinstance(value, list) else [value]))
    if name != "set":  # which is repeated, since its values hold commas
        texts = [",".join(texts)]
    return [word for text in texts for word in (flag(name), text)]


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return shown(value) if isinstance(value, Path) else str(value)
