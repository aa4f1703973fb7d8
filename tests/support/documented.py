"""A simulation builds a row of a page of the manual, which must hold it as it is."""

from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def assert_documented(*cells, page="statistics.md"):
    texts = [f"{cell:.1%}" if isinstance(cell, float) else cell for cell in cells]
    row = f"| {' | '.join(texts)} |"
    if row not in (DOCS / page).read_text():
        pytest.fail(f"docs/{page} lacks the row {row}")
