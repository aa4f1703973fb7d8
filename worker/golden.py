"""A small fixed sample of what is drawn, since NumPy does not promise the same numbers for ever."""

from __future__ import annotations

import hashlib

from recqual.worker.data.drawing import Purpose, draw_columns, generator
from recqual.worker.data.formatting import format_rows
from recqual.worker.data.labels import planted_labels
from recqual.worker.features import Feature

_FEATURES = (
    Feature("float", "float", "slots", 4),
    Feature("small", "id", "pooled", 4, buckets=7),
    Feature("large", "id", "sequence", 4, buckets=3_000_000),
    Feature("string", "string", "slots", 4, buckets=1000),
    Feature("word", "string", "pooled", 4, vocabulary=("a", "bb", "ccc")),
    Feature("bytes", "bytes", "pooled", 4),
)
_RECORDS = 64


def sample_digest(labelled: bool) -> str:
    """Of records of every type and distribution. Training also draws their labels."""
    summed, rng = hashlib.sha256(), generator(1, Purpose.TSV, 0)
    fill = {feature.key: (1, 4) for feature in _FEATURES}
    for exponent in None, 1.0, 1.2:
        columns = draw_columns(_FEATURES, fill, _RECORDS, rng, exponent)
        summed.update(format_rows(_FEATURES, columns, 0))
        if labelled:
            summed.update(planted_labels(_FEATURES, columns, 1).tobytes())
    return summed.hexdigest()[:12]
