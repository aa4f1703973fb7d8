"""What a family's benchmark.py extends. Every name in `Benchmark` and `DataEntry` is public."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recqual.core.config.family import Family


@dataclass(frozen=True)
class DataEntry:
    """One file, and the record that it became."""

    name: str  # its path below the data folder, with / between the parts
    raw: bytes = field(repr=False)
    request: bytes = field(repr=False)


class Benchmark:
    """Define only what you need."""

    # The endings of the files to read, in any letter case. With none, every file is read.
    suffixes: tuple[str, ...] = ()
    # The most records that callers of such a model put in a request. It caps the default batches.
    largest_batch: int | None = None

    def __init__(self, family: "Family") -> None:
        self.family = family

    def request(self, raw: bytes) -> str | bytes:
        """The record that a file's bytes become. Raise an error if they are unfit."""
        raise NotImplementedError

    def label(self, name: str, raw: bytes) -> int | None:
        """The right answer for a validation file: 0 or 1, or a class number."""
        return None

    def generate(self, folder: Path, count: int, seed: int) -> None:
        """Write `count` files into `folder`. They stand in when no data folder is given."""
        raise NotImplementedError

    def show_data(self, entry: DataEntry) -> Iterable[str | bytes]:
        """For the report: text as `str`, and pictures as the bytes of their files."""
        return ()

    def show_response(self, entry: DataEntry, response: Mapping[str, Any]) -> Iterable[str | bytes]:
        """The same for a validation entry. `response` has its row of each output."""
        return ()

    def before_benchmarking(self) -> None:
        """Before the first server that takes a measured load."""

    def after_benchmarking(self) -> None:
        """After the last, even on failure."""

    def before_profiling(self) -> None:
        """Before the model is timed alone."""

    def after_profiling(self) -> None:
        """After that, even on failure."""

    def before_validation(self) -> None:
        """Before responses are checked."""

    def after_validation(self) -> None:
        """After that, even on failure."""
