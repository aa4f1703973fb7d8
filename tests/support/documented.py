"""A simulation builds a row of error_rates.md, which must hold it as it is."""

from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "analysis/error_rates.md"


def assert_documented(*cells):
    texts = [f"{cell:.1%}" if isinstance(cell, float) else cell for cell in cells]
    row = f"| {' | '.join(texts)} |"
    if row not in PAGE.read_text():
        pytest.fail(f"{PAGE.name} lacks the row {row}")
