"""A command line in gflags spelling, declared as a dataclass, and the `host:port` of its flags."""

from __future__ import annotations

import dataclasses
import difflib
import math
import sys
from typing import Any, Sequence, TypeVar

T = TypeVar("T")

BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


class FlagError(Exception):
    """A flag is unknown or its value is unusable."""


def flag(default: T, text: str, low: float = -math.inf, high: float = math.inf) -> T:
    """Declare a flag. The default's type is the flag's; `low` and `high` bound a number."""
    return dataclasses.field(default=default, metadata={"help": text, "range": (low, high)})


def parse_flags(declaration: type[T], argv: Sequence[str]) -> tuple[T, frozenset[str]]:
    """The flags' values, and the names of those that were given. `--help` prints and exits."""
    fields = {field.name: field for field in dataclasses.fields(declaration)}  # type: ignore[arg-type]
    switches = {name for name, field in fields.items() if isinstance(field.default, bool)}
    values = {}
    words = iter(argv)
    for word in words:
        if not word.startswith("-"):
            raise FlagError(f"unexpected argument '{word}'; write flags as --name=value")
        name, has_value, text = word.lstrip("-").partition("=")
        name = name.replace("-", "_")
        if name in ("help", "h"):
            sys.stdout.write(_usage(declaration.__doc__ or "", list(fields.values())))
            raise SystemExit(0)
        if not has_value and name.startswith("no") and name[2:] in switches:
            name, text = name[2:], "false"
        elif name not in fields:
            close = difflib.get_close_matches(name, fields, n=1, cutoff=0.75)
            hint = f"; did you mean --{close[0]}?" if close else ""
            raise FlagError(f"unknown command line flag '{name}'{hint}")
        elif not has_value:
            following = "true" if name in switches else next(words, None)
            if following is None:
                raise FlagError(f"flag '--{name}' is missing its argument")
            text = following
        values[name] = _convert(fields[name], text)
    return declaration(**values), frozenset(values)


def _convert(field: dataclasses.Field[Any], text: str) -> Any:
    kind: Any = type(field.default)
    if kind is str:
        return text
    illegal = f"illegal value '{text}' specified for {kind.__name__} flag '{field.name}'"
    try:
        value = BOOLEANS[text.lower()] if kind is bool else kind(text)
        finite = math.isfinite(value)
    except (KeyError, ValueError, OverflowError):
        raise FlagError(illegal) from None
    low, high = field.metadata["range"]
    if not finite:
        raise FlagError(f"{illegal}: it must be finite")
    if value < low:
        raise FlagError(f"{illegal}: the least is {low}")
    if value > high:
        raise FlagError(f"{illegal}: the most is {high}")
    return value


def _usage(title: str, fields: list[dataclasses.Field[Any]]) -> str:
    lines = [title, ""]
    for field in fields:
        default = str(field.default).lower() if isinstance(field.default, bool) else field.default
        lines.append(f"  {f'--{field.name}={default}':<34} {field.metadata['help']}")
    return "\n".join(lines) + "\n"


LOOPBACK = "127.0.0.1"


def split_address(address: str) -> tuple[str, int]:
    """Raises ValueError. An IPv6 host stands in brackets."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    try:
        usable = bool(host.encode("idna")) and "/" not in host and 0 <= int(port) <= 65535
    except ValueError:
        usable = False
    if not usable:
        raise ValueError(f"'{address}' is not an address: write HOST:PORT, as in {LOOPBACK}:8000")
    return host, int(port)
