"""Kinds of setting that read the same from an option's text and from TOML."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value if isinstance(value, list) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("is empty. Give a value, or leave it out.")
    return list(dict.fromkeys(values))


CommaList = BeforeValidator(_split)
Distinct = AfterValidator(_distinct)
Names = Annotated[list[str], CommaList, Distinct]


def batch_range(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)(?:-(\d+))?", text.replace(" ", ""))
    low, high = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if not 1 <= low <= high:
        raise ValueError(f"must be a size such as 40 or a range such as 1-100, not {text!r}.")
    return low, high


def _batch(value: Any) -> str:
    low, high = batch_range(str(value))
    return f"{low}-{high}" if low < high else str(low)


def _endpoint(url: str) -> str:
    found = re.fullmatch(r"brpc://([\w.-]+|\[[\da-fA-F:]+\]):(\d+)/?", url)
    if not found or not 0 < int(found[2]) < 65536:
        raise ValueError(f"must look like brpc://HOST:PORT, not {url!r}.")
    return url.rstrip("/")


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist. Check the path.")
    return path


Batch = Annotated[str, BeforeValidator(_batch)]
Endpoint = Annotated[str, AfterValidator(_endpoint)]
ExistingPath = Annotated[Path, AfterValidator(_existing)]
