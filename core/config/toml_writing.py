"""TOML for people to read and edit, with long lists in full lines and room for comments."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

_WIDTH = 100


def toml_pairs(table: Mapping[str, Any]) -> Iterator[str]:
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
