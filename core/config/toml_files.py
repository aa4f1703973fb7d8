"""The TOML files that users edit: writing them, and reading them with errors that name the key."""

import json
import re
import textwrap
import tomllib
import typing
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from recqual.analysis.text import decode
from recqual.core.errors import InputError, suggestion, wrong_format

_WIDTH = 100


class Strict(BaseModel):
    """A table in which a mistyped key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


Table = TypeVar("Table", bound=Strict)


def read_toml(path: Path, newest_format: int) -> dict[str, Any]:
    """The file's keys, without `format`, which must be one that this release knows."""
    try:
        raw = path.read_bytes()
        text = decode(raw)
        values = tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8. Save it as UTF-8.") from None
    except ValueError as error:  # also a number of thousands of digits
        raise InputError(f"{path}: not valid TOML: {error}. {_remedy(text, error)}") from None
    except RecursionError:
        raise InputError(f"{path}: its brackets nest too deep. Write it flatter.") from None
    version = values.pop("format", 1)
    if version not in range(1, newest_format + 1):
        raise InputError(f"{path}: format: {wrong_format(version, newest_format)}")
    return values


def _remedy(text: str, error: ValueError) -> str:
    """Name the slips that cannot be seen in an editor, or that tomllib does not explain."""
    at = re.search(r"at line (\d+), column (\d+)", str(error))
    if at is None:
        return "Fix that line."
    line, column = text.split("\n")[int(at[1]) - 1], int(at[2]) - 1
    before, after = line[:column], line[column:]
    if not after[:1].isascii():
        name = unicodedata.name(after[0], f"U+{ord(after[0]):04X}").lower()
        return f"It has a {name} there: type it again in ASCII, or put the text in quotes."
    if re.search(r"=\s*[+-]?\d+$", before) and re.match(r",\d", after):
        return "Write a decimal point in place of the comma, or a list in [brackets]."
    if "\\" in before and ("Unescaped" in str(error) or "hex" in str(error)):
        return "Put text with backslashes in 'single quotes'."
    return "Fix that line."


def validate(kind: type[Table], values: Mapping[str, Any], place: Callable[[str], str]) -> Table:
    """Check `values`. `place` turns a dotted key into where the user wrote it."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A mistyped key also shows up as a missing one; the typo is the cause, so it goes first.
        problems = sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        lines = (f"{place(_dotted(each['loc']))}: {_explain(kind, each)}" for each in problems)
        raise InputError("\n".join(dict.fromkeys(lines))) from None


def _dotted(location: Sequence[int | str]) -> str:
    return ".".join(part for part in location if isinstance(part, str) and part != "[key]")


def _explain(kind: type[Strict], problem: ErrorDetails) -> str:
    if problem["type"] == "extra_forbidden":
        *parents, typed = problem["loc"]
        return f"unknown key. {suggestion(str(typed), _keys_at(kind, parents))}"
    if problem["type"] == "missing":
        return "this key is required. Add it."
    if problem["type"] == "value_error":
        return problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "list_type":
        return f"must be a list, such as [{json.dumps(problem['input'], default=str)}]."
    if problem["type"] == "model_type":
        keys = ", ".join(_keys_at(kind, problem["loc"]))
        return f"must be a table, {{ key = value }}, not {problem['input']!r}. Its keys: {keys}."
    return f"{problem['msg'].replace('Input should', 'must')}, not {problem['input']!r}."


def _keys_at(kind: type[Strict], location: Sequence[int | str]) -> list[str]:
    annotation: Any = kind
    for part in location:
        if typing.get_origin(annotation) is dict:
            annotation = typing.get_args(annotation)[1]
        else:
            annotation = next(_tables_in(annotation)).model_fields[str(part)].annotation
    return list(next(_tables_in(annotation)).model_fields)


def _tables_in(annotation: Any) -> Iterator[type[Strict]]:
    if isinstance(annotation, type) and issubclass(annotation, Strict):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _tables_in(argument)


def toml_pairs(table: Mapping[str, Any]) -> Iterator[str]:
    """For people to read and edit, with long lists in full lines and room for comments."""
    for key, value in table.items():
        line = f"{toml_key(key)} = {toml_value(value)}"
        if len(line) > _WIDTH and isinstance(value, list):
            rows = [""]
            for item in map(toml_value, value):
                if rows[-1] and len(rows[-1]) + len(item) > _WIDTH - 6:
                    rows.append("")
                rows[-1] += f"{item}, "
            body = textwrap.indent("\n".join(row.rstrip() for row in rows), "    ")
            line = f"{toml_key(key)} = [\n{body}\n]"
        yield line


def toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml_value(key)


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{toml_key(k)} = {toml_value(v)}' for k, v in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    # TOML takes JSON's scalars, but wants these escaped too.
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
    return re.sub("[\x7f\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)
