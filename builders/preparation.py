"""All that a run needs before it measures. Each thing is prepared once, and so is each failure."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from recqual.analysis.graph import Graph
from recqual.analysis.tsv import Records
from recqual.builders.artifacts import prepare_model, prepare_records
from recqual.builders.binaries import local_file, prepare_binaries, programs_of
from recqual.builders.environment import Interpreters, family_interpreters
from recqual.builders.holding import hold, model_files, record_files
from recqual.core.entries import InputFile
from recqual.core.errors import EXPECTED_ERRORS
from recqual.core.family import Family
from recqual.core.modes import Mode
from recqual.hosts.host import Host, file_name
from recqual.hosts.interpreters import describe_interpreter

Made = TypeVar("Made")


@dataclass(frozen=True)
class Held:
    """The run's own link or copy, with the receipts by which a change would show."""

    path: Path
    files: list[InputFile]


class Preparation:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._made: dict[Hashable, Any] = {}

    def interpreters(self, family: Family) -> Interpreters:
        def make() -> Interpreters:
            own = sorted(family.folder.iterdir()) if family.is_declared else []
            sources = [path for path in own if path.suffix in (".toml", ".py", ".pb")]
            # A test that broke may be mended before the run is resumed.
            sources = [path for path in sources if not path.match("test_*.py")]
            record_files(self._host, family.name, "family", sources)
            return family_interpreters(self._host, family)

        return self._once(("interpreters", family), make)

    def graph(self, family: Family) -> Graph:
        def make() -> Graph:
            builder = self.interpreters(family)
            return prepare_model(self._host, family, builder.build, builder.build_container)

        return self._once(("graph", family), make)

    def records(self, family: Family, case: str) -> Records:
        return self._once(
            ("records", family, case), lambda: prepare_records(self._host, family, case)
        )

    def held_model(self, family: Family) -> Held:
        def make() -> Held:
            origin, own = self.graph(family).path, self._inputs(family) / "saved_model" / "1"
            files = hold(model_files(origin), origin, own, bool(self._host.settings.saved_model))
            return Held(own, record_files(self._host, family.name, "model", files))

        return self._once(("held model", family), make)

    def held_tsv(self, family: Family, case: str) -> Held:
        def make() -> Held:
            tsv, own = self.records(family, case).path, self._inputs(family) / file_name(case)
            files = hold([tsv], tsv.parent, own, bool(self._host.settings.tsv))
            return Held(files[0], record_files(self._host, family.name, "data", files))

        return self._once(("held tsv", family, case), make)

    def held_records(self, family: Family, case: str) -> Records:
        """Indexing a large TSV takes seconds, so it too is done once."""
        return self._once(
            ("held records", family, case), lambda: Records(self.held_tsv(family, case).path)
        )

    def binaries(self, modes: Sequence[Mode]) -> None:
        self._once("binaries", lambda: prepare_binaries(self._host, modes))

    def record_modes(self, modes: Sequence[Mode]) -> None:
        """Receipts for each mode's programs or interpreter."""
        host, described = self._host, set()
        for mode in modes:
            # A mode that cannot be described cannot start either, and its checks then say why.
            with contextlib.suppress(*EXPECTED_ERRORS):
                files = (local_file(host, mode, each) for each in programs_of(host, mode))
                record_files(host, None, "server", list(filter(None, files)))
                if not mode.server and (mode.python, mode.container) not in described:
                    described.add((mode.python, mode.container))
                    host.record(describe_interpreter(host, mode.python, mode.env, mode.container))

    def _inputs(self, family: Family) -> Path:
        return self._host.folder / "inputs" / file_name(family.name)

    def _once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        if key not in self._made:
            try:
                self._made[key] = make()
            except EXPECTED_ERRORS as error:
                self._made[key] = error
        if isinstance(self._made[key], Exception):
            raise self._made[key]
        made: Made = self._made[key]
        return made
