"""The least that a peer needs of baidu_std: ready requests, and the bounds of frames."""

import struct
from collections.abc import Iterator

from recqual.analysis.tsv import Records
from recqual.worker.brpc.echo import encode_request

HEADER = struct.Struct(">4sII")
_MOST_BATCHES = 5_000


def batches(tsv: str, size: int) -> list[list[bytes]]:
    """Successive records from the first on, as recqual-client takes them."""
    records = Records(tsv)
    count = min(len(records) // size, _MOST_BATCHES)
    return [records.batch(number * size, size) for number in range(count)]


def ready_frames(tsv: str, size: int) -> list[bytes]:
    """Each has its index for a correlation id."""
    return [encode_request(n, b"\n".join(batch)) for n, batch in enumerate(batches(tsv, size))]


class Inbox:
    """A buffer that a socket reads into, and whose frames are looked at where they lie."""

    def __init__(self) -> None:
        self.view = memoryview(bytearray(1 << 20))
        self._filled = 0

    def room(self) -> memoryview:
        return self.view[self._filled :]

    def frames(self, received: int) -> Iterator[tuple[int, int, int]]:
        """Where each whole frame's meta starts, its payload starts, and it ends."""
        view, at, filled = self.view, 0, self._filled + received
        while filled - at >= HEADER.size:
            _, body_size, meta_size = HEADER.unpack_from(view, at)
            start = at + HEADER.size
            if start + body_size > filled:
                break
            at = start + body_size
            yield start, start + meta_size, at
        view[: filled - at] = view[at:filled]
        self._filled = filled - at
