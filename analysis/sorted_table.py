"""The sorted key-value file, LevelDB's table format, in which TensorFlow keeps variables.index."""

from collections.abc import Iterator

from recqual.worker.brpc.checksum import masked_crc32c

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5
# A key may repeat the start of the one before it, for 16 keys in a row as TensorFlow writes them.
_MOST_KEY_GROWTH = 256


def read_table(data: bytes) -> dict[bytes, bytes]:
    """Every entry. Raises ValueError with the cause if the file is damaged."""
    if len(data) < _FOOTER_BYTES or not data.endswith(_MAGIC):
        raise ValueError("it is cut short, or is no such index")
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

    def fixed(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def varint(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            byte = self.fixed(1)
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
            raise ValueError("its keys grow without end")
        yield key, cursor.take(size)
