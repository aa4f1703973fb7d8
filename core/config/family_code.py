"""A family's benchmark.py and reference.py, loaded and called so that an error names its line."""

import difflib
import inspect
import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

import numpy as np

from recqual.analysis.quoting import quoted
from recqual.analysis.records import parse_record
from recqual.analysis.variables import read_weights
from recqual.core.config.workspace import shown
from recqual.core.errors import InputError, is_cut_short, suggestion
from recqual.core.family import Benchmark, Family, defines

FILE = "benchmark.py"
_REFERENCE_FILE = "reference.py"
_NAMES = [name for name in vars(Benchmark) if not name.startswith("_")]
_HOOKS = ("before_", "after_")


@contextmanager
def blamed(family: Family, what: str, file: str = FILE) -> Iterator[None]:
    """Whatever the family's code raises becomes an error, even `sys.exit(0)` or a pytest skip."""
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        if is_cut_short(error):
            raise
        path = family.folder / file
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if _is(f.filename, path)
        ]
        cause = quoted(error)
        if isinstance(error, SyntaxError) and _is(error.filename or "", path):
            lines, cause = [error.lineno], error.msg
        place = f"{shown(path)}:{lines[-1]}" if lines and lines[-1] else shown(path)
        said = f"{type(error).__name__}: {cause}" if cause else type(error).__name__
        raise InputError(f"{place}: {what} failed with {said}") from None


def _is(name: str, path: Path) -> bool:
    return Path(name).absolute() == path.absolute()


def load_benchmark(family: Family) -> Benchmark | None:
    if family.home is None or not (path := family.home / FILE).is_file():
        return None
    with blamed(family, "loading it"):
        source = path.read_bytes()
        if not re.search(rb"recqual.*\bBenchmark\b|\(Benchmark\)", source, re.DOTALL):
            return None  # some other script of this name, which must not be run
        module = family.module(path.stem)
    kind = _only_subclass(module, path)
    _check_methods(kind, path)
    with blamed(family, f"{kind.__name__}(family)"):
        benchmark = kind(family)
        benchmark.family = family
        suffixes, largest = benchmark.suffixes, benchmark.largest_batch
    if not isinstance(suffixes, tuple | list) or not all(isinstance(s, str) for s in suffixes):
        raise InputError(f'{shown(path)}: `suffixes` must be a tuple such as (".txt",).')
    if largest is not None and (type(largest) is not int or largest < 1):
        raise InputError(f"{shown(path)}: `largest_batch` must be a whole number from 1.")
    if defines(benchmark, "generate", "label") and not defines(benchmark, "request"):
        raise InputError(f"{shown(path)}: `generate` and `label` need a `request`. Define it.")
    return benchmark


def _only_subclass(module: ModuleType | None, path: Path) -> type[Benchmark]:
    classes = (each for each in (vars(module) if module else {}).values() if inspect.isclass(each))
    own = [k for k in dict.fromkeys(classes) if issubclass(k, Benchmark) and k is not Benchmark]
    # One that is imported may serve as a base.
    own = [kind for kind in own if module and kind.__module__ == module.__name__]
    if not own:
        raise InputError(
            f"{shown(path)}: no class extends Benchmark. Define one, after `from recqual import "
            "Benchmark`. If the file is for something else, rename it."
        )
    if own[1:]:
        names = " and ".join(kind.__name__ for kind in own)
        raise InputError(f"{shown(path)}: {names} each extend Benchmark. Keep one.")
    return own[0]


def _check_methods(kind: type[Benchmark], path: Path) -> None:
    """A hook that is misspelt, or that only makes a generator, would silently never run."""
    for name, member in inspect.getmembers(kind):
        code = getattr(member, "__code__", None)
        is_here = code and _is(code.co_filename, path)
        place = f"{shown(path)}:{code.co_firstlineno}" if code and is_here else shown(path)
        if name in _NAMES:
            is_put_off = inspect.iscoroutinefunction(member) or inspect.isgeneratorfunction(member)
            if is_put_off and not name.startswith("show_"):
                raise InputError(f"{place}: `{name}` would never run. Remove `async` and `yield`.")
        elif not name.startswith("_") and (
            name.startswith((*_HOOKS, "show_")) or difflib.get_close_matches(name, _NAMES, 1, 0.8)
        ):
            raise InputError(
                f"{place}: Benchmark has no `{name}`. {suggestion(name, _NAMES)} "
                "Begin a name of your own with _."
            )


class _KeptWeights(Mapping[str, np.ndarray]):
    """A reference asks for a table for each record, and mapping it costs more than a lookup."""

    def __init__(self, saved_model: Path) -> None:
        self._stored, self._kept = read_weights(saved_model), dict[str, np.ndarray]()

    def __len__(self) -> int:
        return len(self._stored)

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._kept:
            self._kept[name] = np.asarray(self._stored[name])
            self._kept[name].flags.writeable = False
        return self._kept[name]


@dataclass(frozen=True)
class NumpyReference:
    family: Family
    module: ModuleType
    _weights: dict[Path, _KeptWeights] = field(default_factory=dict)

    def scores(self, saved_model: Path, records: Sequence[bytes]) -> dict[str, np.ndarray]:
        if saved_model not in self._weights:
            self._weights[saved_model] = _KeptWeights(saved_model)
        weights = self._weights[saved_model]
        parsed = [parse_record(record, self.family.features) for record in records]
        with blamed(self.family, "`scores`", _REFERENCE_FILE):
            return dict(self.module.scores(weights, parsed, self.family))


def numpy_reference(family: Family) -> NumpyReference | None:
    with blamed(family, "loading it", _REFERENCE_FILE):
        module = family.module("reference")
    return NumpyReference(family, module) if module else None
