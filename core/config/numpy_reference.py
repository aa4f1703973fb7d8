"""A family's reference.py, called so that an error names its line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

from recqual.analysis.records import parse_record
from recqual.analysis.variables import read_weights
from recqual.core.config.benchmark_file import blamed
from recqual.core.family import Family

FILE = "reference.py"


@dataclass(frozen=True)
class NumpyReference:
    family: Family
    module: ModuleType

    def scores(self, saved_model: Path, records: Sequence[bytes]) -> dict[str, np.ndarray]:
        weights = read_weights(saved_model)
        parsed = [parse_record(record, self.family.features) for record in records]
        with blamed(self.family, "`scores`", FILE):
            return dict(self.module.scores(weights, parsed, self.family))


def numpy_reference(family: Family) -> NumpyReference | None:
    with blamed(family, "loading it", FILE):
        module = family.module("reference")
    return NumpyReference(family, module) if module else None
