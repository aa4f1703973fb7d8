"""The file by which a built variant says what it is, wherever it is copied to."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from recqual.core.config.workspace import shown
from recqual.core.errors import InputError
from recqual.core.results.entries import Data

_FILE = Path("assets.extra", "recqual_variant.json")


class Label(Data):
    format: Literal[1] = 1
    name: Literal["fp16", "int8", "pruned"]
    prune_pct: float | None = None
    left: list[str] = []  # what could not be rewritten


def write_label(saved_model: Path, name: str, prune_pct: float | None, left: list[str]) -> None:
    label = Label.model_validate({"name": name, "prune_pct": prune_pct, "left": left})
    (saved_model / _FILE).parent.mkdir(exist_ok=True)
    (saved_model / _FILE).write_text(label.model_dump_json() + "\n")


def read_label(saved_model: Path) -> Label | None:
    if not (path := saved_model / _FILE).is_file():
        return None
    try:
        label = Label.model_validate_json(path.read_bytes())
    except ValidationError:
        label = None
    if label is None or (label.name == "pruned") != (label.prune_pct is not None):
        raise InputError(f"{shown(path)} is damaged. Build the variant again, or delete that file.")
    return label
