"""A simulation builds a row of a page of the manual, which must hold it as it is."""

from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def assert_documented(*cells):
    texts = [f"{cell:.1%}" if isinstance(cell, float) else cell for cell in cells]
    row = f"| {' | '.join(texts)} |"
    if row not in (DOCS / "statistics.md").read_text():
        pytest.fail(f"docs/statistics.md lacks the row {row}")
