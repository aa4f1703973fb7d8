"""Columns as `key=values;key=values` text, with no Python loop over records or values.

Every value gets a cell of fixed width, padded with NUL bytes that one pass then deletes.
"""

from __future__ import annotations

import functools
import string
from typing import Sequence

import numpy as np

from recqual.worker.data.drawing import BYTES_BITS, FLOAT_STEPS, Column, Columns, vocabulary
from recqual.worker.features import Feature

_BASE64 = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
# The most digits for which every number's cell is kept in a table (8 MB).
_TABLE_DIGITS = 6


def format_records(features: Sequence[Feature], columns: Columns) -> list[bytes]:
    return _lines(_fields(features, columns)).splitlines()


def format_rows(features: Sequence[Feature], columns: Columns, first_id: int) -> bytes:
    """Lines of a TSV: an id, a tab and a record."""
    fields = _fields(features, columns)
    count = len(fields[0])
    ids = _decimal_cells(np.arange(first_id, first_id + count), len(str(first_id + count)))
    return _lines([ids[:, 1:], _repeated("\t", count), *fields])


def _fields(features: Sequence[Feature], columns: Columns) -> list[np.ndarray]:
    blocks: list[np.ndarray] = []
    for feature in features:
        column = columns[feature.key]
        label = f"{';' if blocks else ''}{feature.key}="
        blocks += [_repeated(label, len(column.counts)), _values(feature, column)]
    return blocks


def _lines(blocks: list[np.ndarray]) -> bytes:
    padded = np.concatenate([*blocks, _repeated("\n", len(blocks[0]))], axis=1)
    return padded.tobytes().translate(None, b"\0")


def _repeated(text: str, count: int) -> np.ndarray:
    row = np.frombuffer(text.encode(), np.uint8)
    return np.broadcast_to(row, (count, row.size))


def _values(feature: Feature, column: Column) -> np.ndarray:
    cells = _cells(feature, column.codes)
    count, most, width = cells.shape
    if (column.counts < most).any():
        cells *= column.filled()[:, :, None]
    # Each cell begins with a comma, which the first does not need.
    return cells.reshape(count, most * width)[:, 1:]


def _cells(feature: Feature, codes: np.ndarray) -> np.ndarray:
    if feature.vocabulary:
        return _word_table(tuple(feature.vocabulary)).take(codes, axis=0)
    if feature.type == "float":
        return _float_table().take(codes, axis=0)
    if feature.type == "bytes":
        sextets = codes[:, :, None] >> np.arange(BYTES_BITS, -1, -6) & 63
        cells: np.ndarray = np.frombuffer(_BASE64.encode(), np.uint8)[sextets]
        cells[:, :, 0] = ord(",")
        return cells
    digits = len(str(vocabulary(feature) - 1))
    if feature.characters:
        cells = _decimal_cells(codes, digits, 1 + max(digits, feature.characters))
        text = cells[..., -feature.characters :]
        text[text == 0] = ord("x")
        return cells
    if digits > _TABLE_DIGITS:
        return _decimal_cells(codes, digits)
    return _decimal_table(digits).take(codes, axis=0)


def _decimal_cells(numbers: np.ndarray, digits: int, width: int | None = None) -> np.ndarray:
    cells = np.zeros((*numbers.shape, width or digits + 1), np.uint8)
    cells[..., 0] = ord(",")
    for place in range(1, digits + 1):
        higher = numbers // 10
        characters = numbers - higher * 10 + ord("0")
        cells[..., -place] = characters if place == 1 else characters * (numbers > 0)
        numbers = higher
    return cells


@functools.lru_cache(maxsize=None)
def _decimal_table(digits: int) -> np.ndarray:
    # NumPy copies rows of 4 or 8 bytes much faster than others.
    return _decimal_cells(np.arange(10**digits, dtype=np.int32), digits, 4 if digits < 4 else 8)


@functools.lru_cache(maxsize=None)
def _word_table(words: tuple[str, ...]) -> np.ndarray:
    cells = np.array([f",{word}".encode() for word in words])
    return cells.view(np.uint8).reshape(len(words), -1)


@functools.lru_cache(maxsize=None)
def _float_table() -> np.ndarray:
    text = "".join(f",{code / FLOAT_STEPS:.4f}\0" for code in range(FLOAT_STEPS))
    return np.frombuffer(text.encode(), np.uint8).reshape(FLOAT_STEPS, -1)
