"""A folder of entries: a TSV of requests, the raw files, and a list that pairs them by row."""

import json
from collections.abc import Callable

from recqual.analysis.tsv import Records
from recqual.core.benchmark import DataEntry

RAW = "raw"
NAMES = "files.json"


def entry_reader(records: Records) -> Callable[[int], DataEntry]:
    """A function that gives the entry of a row."""
    folder = records.path.parent
    names = json.loads((folder / NAMES).read_text())
    return lambda row: DataEntry(names[row], (folder / RAW / names[row]).read_bytes(), records[row])


def record_entry(row: int, record: bytes) -> DataEntry:
    """A record that came from no file is its own raw data."""
    return DataEntry(f"record {row}", record, record)
