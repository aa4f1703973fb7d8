"""Scores that were given once, by a digest of the record or request that they belong to."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from recqual.core.errors import ProcessError
from recqual.core.files import replacing
from recqual.serving.client.result import Outputs
from recqual.serving.parity.comparing import stacked
from recqual.worker.brpc.scores import pack_outputs, unpack_outputs

_KEYS, _SIZES = "recqual:keys", "recqual:sizes"


def key_of(*records: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(b"\n".join(records), digest_size=8).digest())


class ScoreStore:
    def __init__(self, path: Path | None = None) -> None:
        """It begins with what `save` wrote to that file, if it exists."""
        self.places: dict[int, range] = {}  # each key's rows; none if it was refused
        self._parts: list[Outputs] = []
        self._rows = 0
        stored = unpack_outputs(path.read_bytes()) if path and path.is_file() else None
        if stored and _KEYS in stored:
            self.add(stored.pop(_KEYS).tolist(), stored.pop(_SIZES).tolist(), stored)

    def add(self, keys: Sequence[int], sizes: Sequence[int], outputs: Outputs) -> None:
        """The keys are new. `outputs` has `sizes` rows for each in turn."""
        for key, size in zip(keys, sizes, strict=True):
            self.places[key] = range(self._rows, self._rows + size)
            self._rows += size
        if outputs:
            self._parts.append(outputs)

    def fits(self, outputs: Outputs) -> bool:
        """Whether they are outputs like those that it has."""
        usual = self._parts[0] if self._parts else outputs
        shapes = [{k: v.shape[1:] for k, v in each.items()} for each in (usual, outputs)]
        return bool(outputs) and shapes[0] == shapes[1]

    @property
    def outputs(self) -> Outputs:
        if self._parts[1:]:
            try:
                self._parts = [stacked(self._parts)]
            except (KeyError, ValueError):
                raise ProcessError("the outputs change their shape between requests") from None
        return self._parts[0] if self._parts else {}

    def get(self, keys: Sequence[int]) -> Outputs | None:
        """None if any is unknown or was refused."""
        if not all(places := [self.places.get(key, range(0)) for key in keys]):
            return None
        rows = [row for place in places for row in place]
        return {name: values[rows] for name, values in self.outputs.items()}

    def save(self, path: Path) -> None:
        index: Outputs = {
            _KEYS: np.array(list(self.places), np.uint64),
            _SIZES: np.array(list(map(len, self.places.values())), np.int32),
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(pack_outputs(self.outputs | index))
