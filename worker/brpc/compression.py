"""Undo baidu_std's compression, never beyond the size of a frame."""

from __future__ import annotations

import zlib

from recqual.worker.brpc.frames import MAX_BODY_BYTES

COMPRESSION_NAMES = {0: "none", 1: "snappy", 2: "gzip", 3: "zlib"}


def decompress(compress_type: int, data: bytes) -> bytes:
    """Raises ValueError for an unknown type, damaged data or a result over 64 MiB."""
    name = COMPRESSION_NAMES.get(compress_type)
    if name is None:
        raise ValueError(f"unknown compression {compress_type}")
    if name == "none":
        return data
    try:
        return _unsnappy(data) if name == "snappy" else _inflate(data, gzip=name == "gzip")
    except (IndexError, zlib.error):
        raise ValueError(f"damaged {name} data") from None


def _inflate(data: bytes, gzip: bool) -> bytes:
    stream = zlib.decompressobj(zlib.MAX_WBITS + (16 if gzip else 0))
    result = stream.decompress(data, MAX_BODY_BYTES)
    if not stream.eof:
        raise ValueError("compressed data is cut short, or inflates to over 64 MiB")
    return result


def _unsnappy(data: bytes) -> bytes:
    size = at = 0
    for at in range(1, 6):
        size |= (data[at - 1] & 127) << 7 * (at - 1)
        if data[at - 1] < 128:
            break
    if size > MAX_BODY_BYTES:
        raise ValueError("snappy data inflates to over 64 MiB")
    result = bytearray()
    while at < len(data) and len(result) <= size:
        kind, upper = data[at] & 3, data[at] >> 2
        width = (max(upper - 59, 0), 1, 2, 4)[kind]
        operand = int.from_bytes(data[at + 1 : at + 1 + width], "little")
        at += 1 + width
        if kind == 0:  # a literal
            length = (operand if width else upper) + 1
            result += data[at : at + length]
            at += length
            continue
        length = (upper & 7) + 4 if kind == 1 else upper + 1
        distance = upper >> 3 << 8 | operand if kind == 1 else operand
        if not 0 < distance <= len(result):
            raise ValueError("damaged snappy data")
        start = len(result) - distance
        # A copy may overlap its own output, which repeats it.
        result += (result[start : start + length] * (length // distance + 1))[:length]
    if len(result) != size or at != len(data):
        raise ValueError("damaged snappy data")
    return bytes(result)
