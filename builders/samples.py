"""Sound values for features of opaque bytes, which no model could decode if drawn at random."""

import dataclasses
import functools
import tempfile
from pathlib import Path

from recqual.builders.data_files import generate_files, request_of
from recqual.core.config.benchmark_file import defines
from recqual.core.config.family import Family
from recqual.worker.features import Feature

_FILES = 8


@functools.cache
def sound_features(family: Family) -> list[Feature]:
    """The features. The vocabulary of a `bytes` one comes from files that the family generates."""
    benchmark = family.benchmark
    found: dict[str, list[str]] = {f.key: [] for f in family.features if f.type == "bytes"}
    if not (found and benchmark and defines(benchmark, "generate")):
        return family.features
    with tempfile.TemporaryDirectory() as scratch:
        for name in generate_files(benchmark, Path(scratch), _FILES, family.declaration.seed):
            record = request_of(
                benchmark, Path(scratch, name).read_bytes(), f"the generated {name}"
            )
            for field in record.decode(errors="replace").split(";"):
                key, _, values = field.partition("=")
                if key in found and values:
                    found[key] += values.split(",")
    return [
        dataclasses.replace(each, vocabulary=tuple(found[each.key]))
        if found.get(each.key)
        else each
        for each in family.features
    ]
