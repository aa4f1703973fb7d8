"""A TSV's records as tensors, by column, so that a load's request is only a few slices."""

import itertools
import json
import mmap
from bisect import bisect_right
from pathlib import Path

import numpy as np

from recqual.analysis.errors import InputError
from recqual.analysis.tsv import Records, in_chunks
from recqual.core.files import replacing
from recqual.worker.brpc.tensors import Tensor, pack_tensors
from recqual.worker.named_inputs import Cells, NamedInputs, Unfit

# A block holds each record's offset in each column, each list's length, and then the columns.
# After the blocks come a line of JSON that lists them, and its own offset.
_OFFSET_BYTES = 8


def beside(records: Records, inputs: NamedInputs) -> Path:
    """The file for a run's own TSV. It is written when it is first asked for."""
    path = records.path.with_suffix(".tensors")
    if path.exists():
        return path
    with replacing(path) as file:
        blocks, first_row = [], 0
        for block in in_chunks(records):
            try:
                columns = inputs.cells(block)
            except Unfit as error:
                raise InputError(f"from {records.place(first_row)} on, {error}") from None
            sizes = np.array([np.append(0, each.sizes) for each in columns.values()], np.int64)
            blocks.append([first_row, file.tell()])
            file.write(np.cumsum(sizes).reshape(sizes.shape).T.astype(np.uint32).tobytes())
            file.write(np.array([each.lengths for each in columns.values()], np.int32).T.tobytes())
            file.writelines(each.data for each in columns.values())
            first_row += len(block)
        listed = {
            "inputs": inputs.to_json(),
            "keys": [*columns],
            "blocks": [*blocks, [first_row, 0]],
        }
        offset = file.tell().to_bytes(_OFFSET_BYTES)
        file.write(json.dumps(listed).encode() + offset)
    return path


class TensorFile:
    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                self._data = data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            listed = json.loads(data[int.from_bytes(data[-_OFFSET_BYTES:]) : -_OFFSET_BYTES])
        except (OSError, ValueError) as error:
            raise InputError(f"{path} is not a tensor file that a run made: {error}") from None
        self.inputs, self._keys = NamedInputs.from_json(listed["inputs"]), listed["keys"]
        self._first_rows, self._blocks = [row for row, _ in listed["blocks"]], []
        for (first, at), (stop, _) in itertools.pairwise(listed["blocks"]):
            offsets = np.ndarray((stop - first + 1, len(self._keys)), np.uint32, data, at)
            lengths = np.ndarray(offsets[1:].shape, np.int32, data, at + offsets.nbytes)
            self._blocks.append((offsets, lengths, at + offsets.nbytes + lengths.nbytes))

    def message(self, first_row: int, size: int) -> bytes:
        return pack_tensors(self.tensors(first_row, size))

    def tensors(self, first_row: int, size: int) -> dict[str, Tensor]:
        """Of so many records, wrapping round at the end of the file."""
        pieces, row, left = [], first_row, size
        while left:
            row %= self._first_rows[-1]
            number = bisect_right(self._first_rows, row) - 1
            offsets, lengths, base = self._blocks[number]
            start = row - self._first_rows[number]
            stop = min(start + left, len(lengths))
            spans = zip(offsets[start].tolist(), offsets[stop].tolist(), strict=True)
            pieces.append(
                ([self._data[base + a : base + b] for a, b in spans], lengths[start:stop])
            )
            row, left = row + stop - start, left - stop + start
        columns, lengths = pieces[0]
        if pieces[1:]:
            columns = list(map(b"".join, zip(*(each for each, _ in pieces), strict=True)))
            lengths = np.concatenate([each for _, each in pieces])
        cells = dict(zip(self._keys, map(Cells, columns, lengths.T), strict=True))
        return self.inputs.assemble(cells, size)
