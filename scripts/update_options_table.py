"""Rewrite the table of options in docs/settings.md from their one definition."""

import re
from pathlib import Path

from recqual.core.config.settings import OPTIONS, flag, meaning_and_default
from recqual.core.files import write_text

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"


def updated(page: str) -> str:
    rows = ""
    for name, field in OPTIONS.items():
        usage = f"{flag(name)} {field.title or ''}".strip().replace("|", "\\|")
        meaning, default = meaning_and_default(name)
        rows += f"| `{usage}` | {meaning} | {default} |\n"
    table = r"(\| Option \| Meaning \| Default \|\n.*\n)(?:.+\n)*"
    return re.sub(table, lambda found: found[1] + rows, page)


if __name__ == "__main__":
    write_text(PAGE, updated(PAGE.read_text()))
