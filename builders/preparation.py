"""All that a run needs before it measures. Each thing is prepared once, and so is each failure."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from recqual.analysis.graph import Graph, read_graph
from recqual.analysis.tsv import Records
from recqual.builders import used_model
from recqual.builders.binaries import prepare_binaries, record_command_files
from recqual.builders.edge_records import edge_records, edges_of_traffic
from recqual.builders.entries import validation_tsv
from recqual.builders.environment import Interpreters, family_interpreters
from recqual.builders.model import Build
from recqual.builders.run_inputs import hold, inputs_folder, model_files, record_files
from recqual.builders.used_records import build_tsv, check_supplied_records, prepare_records
from recqual.builders.variants import build_variants
from recqual.core.config.modes import Mode
from recqual.core.config.variants import BUILT_IN, variant_names
from recqual.core.errors import EXPECTED_ERRORS, InputError, Unavailable
from recqual.core.family import EdgeRecords, Family
from recqual.core.results.entries import DataUsed, InputFile, VariantUsed
from recqual.hosts.host import Host, file_name
from recqual.hosts.machine import describe_interpreter

Method = TypeVar("Method", bound=Callable[..., Any])


def _once(method: Method) -> Method:
    """Keep its result or its failure, for each family, case and variant among its arguments."""

    def remembered(self: "Preparation", *arguments: object) -> object:
        key = (method, *(each for each in arguments if isinstance(each, Family | str)))
        if key not in self._made:
            try:
                self._made[key] = method(self, *arguments)
            except EXPECTED_ERRORS as error:
                self._made[key] = error
        if isinstance(self._made[key], Exception):
            raise self._made[key]
        return self._made[key]

    return cast(Method, remembered)


@dataclass(frozen=True)
class RunInput:
    """The run's own link or copy, with the receipts by which a change would show."""

    path: Path
    files: list[InputFile]


class Preparation:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._made: dict[Hashable, Any] = {}

    @_once
    def interpreters(self, family: Family) -> Interpreters:
        own = sorted(family.folder.iterdir()) if family.is_declared else []
        sources = [path for path in own if path.suffix in (".toml", ".py", ".pb")]
        # A test that broke may be mended before the run is resumed.
        sources = [path for path in sources if not path.match("test_*.py")]
        record_files(self._host, family.name, "family", sources)
        return family_interpreters(self._host, family)

    def graph(self, family: Family) -> Graph:
        """What is being qualified: the original, or with --variant that variant."""
        return self.model(family).graph

    @_once
    def model(self, family: Family) -> used_model.UsedModel:
        name = self._host.settings.variant
        used = self._in_place(family, name) if name else self._original(family)
        self._host.record(used.entry)
        if used.entry.variant:
            what = f"{used.entry.variant} ({used.entry.variant_description})"
            self._host.note(f"This is the variant {what}, not the original.", family.name)
        return used

    @_once
    def variant(self, family: Family, name: str) -> RunInput:
        """Raises Unavailable if it does not apply to this model."""
        used = self.variant_used(family, name)
        own = inputs_folder(self._host, family) / "variants" / file_name(name) / "1"
        return self._hold_model(family, Path(used.path), own, used.origin == "supplied")

    @_once
    def variant_graph(self, family: Family, name: str) -> Graph:
        return read_graph(self.variant_used(family, name).path)

    @_once
    def variant_used(self, family: Family, name: str) -> VariantUsed:
        if name not in BUILT_IN:
            used = used_model.own_variant(self._host, family, name)
        elif isinstance(build := self._built_variants(family)[name], Exception):
            raise build
        else:
            used = used_model.built_variant(family, self._original(family).entry, build)
        self._host.record(used)
        for left, why in used.left.items():
            self._host.note(f"The variant {name} leaves {left} as it is: {why}.", family.name)
        return used

    @_once
    def records(self, family: Family, case: str) -> Records:
        return prepare_records(self._host, family, case)

    @_once
    def run_model(self, family: Family) -> RunInput:
        used, own = self.model(family), inputs_folder(self._host, family) / "saved_model" / "1"
        if used.read is None:  # each of its modes has it as its own export, which is hashed
            return RunInput(used.path, [])
        return self._hold_model(family, used.path, own, used.entry.origin == "supplied")

    @_once
    def run_tsv(self, family: Family, case: str) -> RunInput:
        tsv = self.records(family, case).path
        own = inputs_folder(self._host, family) / file_name(case)
        files = hold([tsv], tsv.parent, own, bool(self._host.settings.tsv))
        return RunInput(files[0], record_files(self._host, family.name, "data", files))

    @_once
    def run_records(self, family: Family, case: str) -> Records:
        records = self.records(family, case)
        if self._host.settings.tsv:
            check_supplied_records(self._host, family, records)
        return records.reopened(self.run_tsv(family, case).path)

    def is_generated(self, family: Family, case: str) -> bool:
        self.records(family, case)
        own = self._host.name, family.name, case, "built"
        used = self._host.recorded().all(DataUsed)
        return any((each.host, each.model, each.case, each.origin) == own for each in used)

    def can_extend(self, family: Family, case: str) -> bool:
        """Whether the case's records are generated here, and the user did not say how many."""
        is_free = not family.reads_files and case in family.extendable_cases
        return self.is_generated(family, case) and is_free

    @_once
    def edge_records(self, family: Family, case: str) -> EdgeRecords:
        if family.is_declared or not family.inputs:
            return edge_records(family)
        has_model = self._host.settings.saved_model
        graph = self.model(family).read if has_model else None
        return edges_of_traffic(family, self.records(family, case), graph)

    def more_records(self, family: Family, case: str, rows: int) -> Records:
        """The run's own longer TSV, which begins with the case's usual records."""
        tsv = build_tsv(self._host.workspace, family, case, rows=rows)
        own = inputs_folder(self._host, family) / file_name(case) / f"{rows}-rows"
        files = hold([tsv], tsv.parent, own, is_supplied=False)
        record_files(self._host, family.name, "data", files)
        return Records(files[0])

    @_once
    def validation_tsv(self, family: Family) -> Path | None:
        return validation_tsv(self._host, family)

    @_once
    def binaries(self, modes: Sequence[Mode]) -> None:
        prepare_binaries(self._host, modes)

    def record_modes(self, modes: Sequence[Mode]) -> None:
        """Receipts for each mode's programs or interpreter."""
        host, described = self._host, set()
        record_command_files(host, modes)
        for mode in modes:
            # A mode that cannot be described cannot start either, and its checks then say why.
            with contextlib.suppress(*EXPECTED_ERRORS):
                if not mode.server and (mode.python, mode.container) not in described:
                    described.add((mode.python, mode.container))
                    where = mode.python, mode.env, mode.container
                    host.record(describe_interpreter(host, *where, mode.runtime))

    @_once
    def _original(self, family: Family) -> used_model.UsedModel:
        return used_model.original_model(self._host, family, self.interpreters(family))

    @_once
    def _built_variants(self, family: Family) -> dict[str, Build | Exception]:
        settings, original = self._host.settings, self._original(family).graph
        wanted = [settings.variant] if settings.variant else variant_names(settings)
        names = [name for name in wanted if name in BUILT_IN]
        builder = self.interpreters(family)
        return build_variants(self._host, family.name, original, names, builder)

    def _in_place(self, family: Family, name: str) -> used_model.UsedModel:
        try:
            variant, graph = self.variant_used(family, name), self.variant_graph(family, name)
        except Unavailable as error:  # skipping every check would hide the mistake
            raise InputError(f"{error}. Drop --variant, or name another.") from None
        original = self._original(family).entry if name in BUILT_IN else None
        return used_model.in_place_of_original(self._host, family, original, variant, graph)

    def _hold_model(self, family: Family, origin: Path, own: Path, is_supplied: bool) -> RunInput:
        files = hold(model_files(origin), origin, own, is_supplied)
        return RunInput(own, record_files(self._host, family.name, "model", files))
