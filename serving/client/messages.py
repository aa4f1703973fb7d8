"""A TSV's batches as baidu_std carries them, one record a line."""

from array import array

from recqual.analysis.tsv import Records

_HELD_BYTES = 64 << 20
_HELD_ROWS = 200_000  # short records would slow the start


class Messages:
    """The first 64 MiB are held ready: reading and joining a batch costs as much as sending it."""

    def __init__(self, records: Records) -> None:
        self._records = records
        text, self._starts = bytearray(), array("q", [0])
        for record in records:
            if len(text) + len(record) >= _HELD_BYTES or len(self._starts) > _HELD_ROWS:
                break
            text += record
            text += b"\n"
            self._starts.append(len(text))
        self._text = memoryview(text)

    def of(self, first_row: int, size: int) -> bytes | memoryview:
        starts = self._starts
        if first_row + size < len(starts):
            return self._text[starts[first_row] : starts[first_row + size] - 1]
        return b"\n".join(self._records.batch(first_row, size))
