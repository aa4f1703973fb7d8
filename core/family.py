"""A model family as its own code sees it: `Family`, and the `Benchmark` that it may extend.

Every name in `Benchmark` and `DataEntry` is public.
"""

import importlib.util
import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from recqual.core.config.declaration import Declaration
from recqual.core.config.workspace import shown
from recqual.core.errors import InputError, suggestion
from recqual.worker.features import Feature, Fill
from recqual.worker.model.stored.marks import ANY_INTEGER
from recqual.worker.named_inputs import NamedInputs

GRAPH_FILE = "graph.pb"  # of a twin


@dataclass(frozen=True)
class Converted:
    """A file of requests, as TSVs in the workspace."""

    source: Path
    records: Path
    labelled: Path
    inputs: NamedInputs  # with the sizes that the traffic settled
    unit: str  # by which the source counts its records: line or row
    is_cut: bool  # only its first rows were taken
    no_labels: str | None  # why it gives no AUC


@dataclass(eq=False)
class Family:
    name: str
    home: Path | None = field(repr=False)  # None for a model that was brought without a family
    declaration: Declaration = field(repr=False)
    # What `--set` changed, as it was typed.
    overrides: tuple[str, ...] = ()
    benchmark: "Benchmark | None" = field(default=None, repr=False)  # from its benchmark.py
    # The cases whose `rows` the user did not state. A high load may be given more of those.
    extendable_cases: frozenset[str] = frozenset()
    requests: Path | None = None  # the user's traffic, if it is no TSV of records
    converted: Converted | None = field(default=None, repr=False)
    columns: NamedInputs | None = field(default=None, repr=False)  # that such traffic must have
    # With these its requests are tensors, and its graph has no parser of recqual's.
    inputs: NamedInputs | None = field(default=None, repr=False)

    @property
    def is_declared(self) -> bool:
        return self.home is not None

    @property
    def folder(self) -> Path:
        if self.home is None:
            raise InputError(f"{self.name} has no family. Name one with --model.")
        return self.home

    @property
    def is_twin(self) -> bool:
        return self.home is not None and self.graph_file.is_file()

    @property
    def graph_file(self) -> Path:
        return self.folder / GRAPH_FILE

    @cached_property
    def features(self) -> list[Feature]:
        return self.declaration.feature_list()

    @property
    def features_of_traffic(self) -> list[Feature]:
        """What real records must fit. Tensors pass no parser, which takes only ids in range."""
        free = self.declaration.network.get(ANY_INTEGER, ())
        return [replace(f, type="float") if f.key in free else f for f in self.features]

    @property
    def features_of_records(self) -> list[Feature]:
        """What the records of this run must fit."""
        return self.features_of_traffic if self.converted and self.inputs else self.features

    @property
    def reads_files(self) -> bool:
        """Whether its records are made of files, by its benchmark.py."""
        return defines(self.benchmark, "request")

    @property
    def cases(self) -> list[str]:
        """The names of the data cases. The first is the default."""
        return list(self.declaration.cases)

    def fill(self, case: str) -> Fill:
        """The least and most values of each feature in a record of `case`."""
        if case not in self.cases:
            raise InputError(f"{self.name} has no case `{case}`. {suggestion(case, self.cases)}")
        return self.declaration.fill(self.declaration.cases[case].fill)

    def place(self, key: str) -> str:
        """Where `key` is declared, for a message."""
        return f"{shown(self.folder / 'model.toml')}: {key}"

    def command(self, subcommand: str, *more: str) -> str:
        """A line that runs `recqual` on this family, as `--set` has changed it."""
        overrides = [word for each in self.overrides for word in ("--set", each)]
        return shlex.join(["recqual", subcommand, "--model", self.name, *overrides, *more])

    def module(self, name: str) -> ModuleType | None:
        """One of the family's optional Python files, or None if it has no such file."""
        if self.home is None:
            return None
        path = self.home / f"{name}.py"
        spec = importlib.util.spec_from_file_location(f"recqual_family_{self.name}_{name}", path)
        if not path.is_file() or spec is None or spec.loader is None:
            return None
        module = importlib.util.module_from_spec(spec)
        sys.modules[spec.name] = module  # dataclasses look their module up there
        spec.loader.exec_module(module)
        return module


@dataclass(frozen=True)
class DataEntry:
    """One file, and the record that it became."""

    name: str  # its path below the data folder, with / between the parts
    raw: bytes = field(repr=False)
    request: bytes = field(repr=False)


@dataclass(frozen=True)
class EdgeRecords:
    """What a search for wrong scores sends beside the TSV's rows."""

    named: Mapping[bytes, str] = field(default_factory=dict)  # each with what it is
    drawn: Mapping[str, list[bytes]] = field(default_factory=dict)  # by their kind
    extreme: frozenset[bytes] = frozenset()  # those with floats that magnify rounding
    huge: frozenset[bytes] = frozenset()  # of those, the ones that float32 itself may fail on


class Benchmark:
    """Define only what you need."""

    # The endings of the files to read, in any letter case. With none, every file is read.
    suffixes: tuple[str, ...] = ()
    # The most records that callers of such a model put in a request. It caps the default batches.
    largest_batch: int | None = None

    def __init__(self, family: Family) -> None:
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


def defines(benchmark: Benchmark | None, *methods: str) -> bool:
    """Whether it has any of these methods of its own."""
    return benchmark is not None and any(
        getattr(type(benchmark), name) is not getattr(Benchmark, name) for name in methods
    )
