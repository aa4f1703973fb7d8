"""baidu_std's checksum: a masked CRC32C."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

_BLOCK = 256
_CHUNK = 1024 * _BLOCK


def masked_crc32c(data: bytes) -> bytes:
    crc = _crc32c(data)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "big")


def _crc32c(data: bytes) -> int:
    """A CRC is linear, so NumPy sums whole blocks and Python only chains them."""
    table, (first, second, third, fourth, last) = _tables()
    crc = 0xFFFFFFFF
    head = len(data) % _BLOCK
    for byte in data[:head]:
        crc = last[(crc ^ byte) & 255] ^ crc >> 8
    row_starts = np.arange(_BLOCK) * 256
    for start in range(head, len(data), _CHUNK):
        blocks = np.frombuffer(data[start : start + _CHUNK], np.uint8).reshape(-1, _BLOCK)
        for block in np.bitwise_xor.reduce(table.take(blocks + row_starts), axis=1).tolist():
            low = first[crc & 255] ^ second[crc >> 8 & 255]
            crc = block ^ low ^ third[crc >> 16 & 255] ^ fourth[crc >> 24]
    return crc ^ 0xFFFFFFFF


@functools.lru_cache(maxsize=1)
def _tables() -> tuple[Any, list[list[int]]]:
    """What each byte value adds to a block's CRC from each position; five rows also as lists."""
    table = np.empty((_BLOCK, 256), np.uint32)
    row: Any = np.arange(256, dtype=np.uint32)
    for position in reversed(range(_BLOCK)):
        for _ in range(8):
            row = row >> 1 ^ (row & 1) * np.uint32(0x82F63B78)
        table[position] = row
    return table, table[[0, 1, 2, 3, -1]].tolist()
