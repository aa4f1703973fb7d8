"""Rewrite the table of options in docs/settings.md from their one definition."""

import re
from pathlib import Path

from recqual.core.config.settings import OPTIONS, flag, meaning_and_default, options_by_job
from recqual.core.files import write_text

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"


def updated(page: str) -> str:
    rows = ""
    for job, names in options_by_job().items():
        rows += f"| **{job}** | | |\n"
        for name in names:
            usage = f"{flag(name)} {OPTIONS[name].title or ''}".strip().replace("|", "\\|")
            meaning, default = meaning_and_default(name)
            rows += f"| `{usage}` | {meaning} | {default} |\n"
    table = r"(\| Option \| Meaning \| Default \|\n.*\n)(?:.+\n)*"
    return re.sub(table, lambda found: found[1] + rows, page)


if __name__ == "__main__":
    write_text(PAGE, updated(PAGE.read_text()))
