"""The variables of a checkpoint or SavedModel, as they lie on disk.

Their index is a sorted key-value file, in LevelDB's table format.
"""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from recqual.analysis import protos
from recqual.analysis.errors import InputError
from recqual.worker.brpc.frames import masked_crc32c

_MOST_DIMENSIONS = 32  # NumPy's limit
_LARGEST_SIZE = 1 << 48


@dataclass(frozen=True)
class Piece:
    """A run of bytes in a data shard: a whole variable, or the partition at `start`."""

    shard: Path
    offset: int
    bytes: int
    start: tuple[int, ...]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class StoredVariable:
    name: str
    dtype: str
    shape: tuple[int, ...]
    pieces: tuple[Piece, ...]

    @property
    def bytes(self) -> int:
        return sum(piece.bytes for piece in self.pieces)


def read_index(prefix_or_saved_model: str | os.PathLike[str]) -> dict[str, StoredVariable]:
    """What variables.index lists, each partitioned variable as a whole. It needs no data shard."""
    prefix = Path(prefix_or_saved_model)
    if prefix.is_dir():
        prefix = prefix / "variables" / "variables"
    path = Path(f"{prefix}.index")
    try:
        return _variables(read_table(path.read_bytes()), prefix)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}): copy it again") from None
    except (ValueError, DecodeError) as error:
        raise InputError(f"{path} is damaged ({error}): export or copy the model again") from None


def shard_sizes(index: Mapping[str, StoredVariable]) -> dict[Path, int]:
    """How long each data shard must be."""
    sizes: dict[Path, int] = {}
    for variable in index.values():
        for piece in variable.pieces:
            sizes[piece.shard] = max(sizes.get(piece.shard, 0), piece.offset + piece.bytes)
    return sizes


def shard_problems(index: Mapping[str, StoredVariable]) -> list[str]:
    """Each data shard that is missing or truncated."""
    problems = []
    for shard, needed in shard_sizes(index).items():
        if not shard.is_file():
            problems.append(f"{shard} is missing")
        elif (size := shard.stat().st_size) < needed:
            problems.append(f"{shard} is truncated: it has {size:,} of {needed:,} bytes")
    return problems


def read_weights(saved_model: str | os.PathLike[str]) -> Mapping[str, np.ndarray[Any, Any]]:
    """The numeric variables by stored name, each mapped into memory when it is asked for."""
    index = read_index(saved_model)
    if problems := shard_problems(index):
        raise InputError(f"{problems[0]}; export or copy the model again")
    return _Weights({name: v for name, v in index.items() if protos.dtype_bytes(v.dtype)})


class _Weights(Mapping[str, np.ndarray[Any, Any]]):
    def __init__(self, index: dict[str, StoredVariable]) -> None:
        self._index = index

    def __len__(self) -> int:
        return len(self._index)

    def __iter__(self) -> Iterator[str]:
        return iter(self._index)

    def __getitem__(self, name: str) -> np.ndarray[Any, Any]:
        variable = self._index[name]
        arrays = [_map(piece, variable.dtype) for piece in variable.pieces]
        if arrays[0].shape == variable.shape:
            return arrays[0]
        whole = np.zeros(variable.shape, arrays[0].dtype)
        for piece, array in zip(variable.pieces, arrays, strict=True):
            place = (slice(at, at + n) for at, n in zip(piece.start, piece.shape, strict=True))
            whole[tuple(place)] = array
        return whole


def _map(piece: Piece, dtype: str) -> np.ndarray[Any, Any]:
    if dtype == "bfloat16":  # NumPy lacks it; it is the upper half of a float32
        return np.asarray(_map(piece, "uint16").astype(np.uint32) << 16).view(np.float32)
    try:
        element = np.dtype(dtype.removeprefix("q")).newbyteorder("<")
    except TypeError:
        raise InputError(f"{piece.shard} holds {dtype} values, which NumPy cannot read") from None
    if not (count := math.prod(piece.shape)):
        return np.empty(piece.shape, element)
    mapped = np.memmap(piece.shard, element, "r", piece.offset, count)
    return np.asarray(mapped).reshape(piece.shape)


def _variables(table: dict[bytes, bytes], prefix: Path) -> dict[str, StoredVariable]:
    shards = protos.BundleHeaderProto.FromString(table.get(b"", b"")).num_shards
    if not shards:
        raise ValueError("it has no header")

    def piece(key: bytes, start: tuple[int, ...]) -> Piece:
        if key not in table:
            raise ValueError("a partition is missing")
        entry = protos.BundleEntryProto.FromString(table[key])
        shard = Path(f"{prefix}.data-{entry.shard_id:05d}-of-{shards:05d}")
        return Piece(shard, entry.offset, entry.size, start, protos.shape_of(entry.shape) or ())

    variables = {}
    for key, value in table.items():
        if key[:1] in (b"", b"\0"):  # the header, or a partition
            continue
        entry = protos.BundleEntryProto.FromString(value)
        shape = protos.shape_of(entry.shape) or ()
        pieces = tuple(
            piece(_partition_key(key, part.extent), tuple(extent.start for extent in part.extent))
            for part in entry.slices
        ) or (piece(key, (0,) * len(shape)),)
        name = key.decode()
        variables[name] = StoredVariable(name, protos.dtype_name(entry.dtype), shape, pieces)
        if not _adds_up(variables[name]):
            raise ValueError(f"the shape, type and size of {name} do not agree")
    return variables


def _adds_up(variable: StoredVariable) -> bool:
    element = protos.dtype_bytes(variable.dtype)
    for piece in variable.pieces:
        if not len(piece.start) == len(piece.shape) == len(variable.shape) <= _MOST_DIMENSIONS:
            return False
        places = zip(piece.start, piece.shape, variable.shape, strict=True)
        if min(piece.offset, piece.bytes) < 0 or any(
            not 0 <= start <= start + size <= whole <= _LARGEST_SIZE
            for start, size, whole in places
        ):
            return False
        if element and piece.bytes != element * math.prod(piece.shape):
            return False
    return sum(math.prod(piece.shape) for piece in variable.pieces) == math.prod(variable.shape)


def _partition_key(name: bytes, extents: Any) -> bytes:
    """The key of a partition, in TensorFlow's order-preserving code."""
    key = b"\0" + name + b"\0\1" + (bytes([1, len(extents)]) if extents else b"\0")
    for extent in extents:
        for number in extent.start, extent.length if extent.HasField("length") else -1:
            size = number.bit_length() // 7 + 1  # as many leading ones as bytes, then the number
            key += (number % (1 << 8 * size) ^ ((1 << size) - 1) << 7 * size).to_bytes(size)
    return key


_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5
# A key may repeat the start of the one before it, for 16 keys in a row as TensorFlow writes them.
_MOST_KEY_GROWTH = 256


def read_table(data: bytes) -> dict[bytes, bytes]:
    """Every entry. Raises ValueError with the cause if the file is damaged."""
    if len(data) < _FOOTER_BYTES or not data.endswith(_MAGIC):
        raise ValueError("it is cut short, or is not a variables index")
    footer = _Cursor(data[-_FOOTER_BYTES:])
    footer.place()  # of a block of filters, which TensorFlow leaves empty
    table: dict[bytes, bytes] = {}
    end = 0
    for _, handle in _entries(_block(data, *footer.place())):
        offset, size = _Cursor(handle).place()
        if offset < end:
            raise ValueError("its blocks overlap")
        table.update(_entries(_block(data, offset, size)))
        end = offset + size + _TRAILER_BYTES
    return table


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def has_more(self) -> bool:
        return self._at < len(self._data)

    def take(self, size: int) -> bytes:
        self._at += size
        if self._at > len(self._data):
            raise ValueError("an entry runs past its block")
        return self._data[self._at - size : self._at]

    def varint(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            byte = self.take(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError("a number has no end")

    def place(self) -> tuple[int, int]:
        """A block's offset and size."""
        return self.varint(), self.varint()


def _block(data: bytes, offset: int, size: int) -> bytes:
    stored = _Cursor(data[offset : offset + size + _TRAILER_BYTES])
    block = stored.take(size + 1)
    if stored.take(4)[::-1] != masked_crc32c(block):
        raise ValueError(f"the block at byte {offset} fails its checksum")
    if block[-1]:
        raise ValueError("it has a compressed block, which TensorFlow's savers do not write")
    return block[:-1]


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    restarts = int.from_bytes(block[-4:], "little")
    cursor, key = _Cursor(block[: -4 * (restarts + 1)]), b""
    room = _MOST_KEY_GROWTH * len(block)
    while cursor.has_more():
        shared, fresh, size = cursor.varint(), cursor.varint(), cursor.varint()
        key = key[:shared] + cursor.take(fresh)
        if (room := room - len(key)) < 0:
            raise ValueError("its keys are too long")
        yield key, cursor.take(size)
