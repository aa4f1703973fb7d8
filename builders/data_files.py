"""Finding the files of a data folder, and turning one into a record."""

import dataclasses
import functools
import os
import tempfile
from pathlib import Path

from recqual.analysis.records import RecordError, parse_record
from recqual.analysis.tsv_text import MAX_LINE_BYTES
from recqual.core.config.benchmark import Benchmark
from recqual.core.config.benchmark_file import FILE, blamed, defines
from recqual.core.config.family import Family
from recqual.core.config.workspace import shown
from recqual.core.errors import InputError
from recqual.worker.features import Feature

_MOST_RECORD_BYTES = MAX_LINE_BYTES - 64  # its line has an id and a label too
_SAMPLE_FILES = 8


def find_files(benchmark: Benchmark, folder: Path) -> tuple[list[str], list[str]]:
    """The names of the files to read, and of those with another ending. Hidden ones are neither."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.")

    endings = tuple(suffix.lower() for suffix in benchmark.suffixes) or ("",)
    names, seen = [], set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link may lead in a circle
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        below = Path(parent).relative_to(folder)
        names += [(below / name).as_posix() for name in files if not name.startswith(".")]
    wanted = sorted(name for name in names if name.lower().endswith(endings))
    if not wanted:
        kinds = f" that ends in {' or '.join(endings)}" if benchmark.suffixes else ""
        raise InputError(f"{shown(folder)} holds no file{kinds}. Add some, or name another folder.")
    return wanted, sorted(set(names) - set(wanted))


def read_file(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{shown(path)} is a broken link, or no plain file. Remove it.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be read: {error.strerror}.") from None


def request_of(benchmark: Benchmark, raw: bytes, place: str) -> bytes:
    family = benchmark.family
    try:
        with blamed(family, "request"):
            made = benchmark.request(raw)
            if not isinstance(made, str | bytes):
                raise TypeError(f"it gave a {type(made).__name__}, not a record as str or bytes")
            record = made.encode() if isinstance(made, str) else made
    except InputError as error:
        raise InputError(
            f"{place} cannot become a request. Mend or remove it.\n  {error}"
        ) from None
    try:
        if len(record) > _MOST_RECORD_BYTES:
            raise RecordError(f"it has {len(record):,} bytes, of at most {_MOST_RECORD_BYTES:,}")
        if not record or record != record.strip() or b"\t" in record or b"\r" in record:
            raise RecordError("it is empty, or has a tab, a line break or blanks around it")
        parse_record(record, family.features)
    except RecordError as error:
        maker = shown(family.folder / FILE)
        raise InputError(
            f"{place}: the record that {maker} makes of it is unfit: {error}"
        ) from None
    return record


def label_of(benchmark: Benchmark, name: str, raw: bytes, place: str) -> int | None:
    with blamed(benchmark.family, f"label of {place}"):
        label = benchmark.label(name, raw)
        if label is not None and not (hasattr(label, "__index__") and label >= 0):
            raise ValueError(f"it gave {label!r}, not a whole number from 0 or None")
    return None if label is None else int(label)


def generate_files(benchmark: Benchmark, folder: Path, count: int, seed: int) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    with blamed(benchmark.family, "generate"):
        benchmark.generate(folder, count, seed)
        return find_files(benchmark, folder)[0]


@functools.cache
def sound_features(family: Family) -> list[Feature]:
    """The features. The vocabulary of a `bytes` one comes from files that the family generates."""
    benchmark = family.benchmark
    found: dict[str, list[str]] = {f.key: [] for f in family.features if f.type == "bytes"}
    if not (found and benchmark and defines(benchmark, "generate")):
        return family.features
    with tempfile.TemporaryDirectory() as scratch:
        folder, seed = Path(scratch), family.declaration.seed
        for name in generate_files(benchmark, folder, _SAMPLE_FILES, seed):
            record = request_of(benchmark, (folder / name).read_bytes(), f"the generated {name}")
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
