"""What is being measured: one family's model on one case's records."""

import contextlib
import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from recqual.analysis.tsv import Records
from recqual.core.config.family import Family
from recqual.core.config.modes import Mode
from recqual.core.config.selected_families import capped_batches
from recqual.core.errors import CutShort, InputError
from recqual.core.files import write_text
from recqual.core.results.entries import Data, InputFile
from recqual.core.results.input_files import changes
from recqual.hosts.host import Host, file_name, progress

Result = TypeVar("Result", bound=Data)
_CUT_SHORT = ".cut-short"


@dataclass(frozen=True)
class Subject:
    host: Host
    family: Family
    case: str
    records: Records
    # A function, since an endpoint needs no model unless it returns scores to compare.
    saved_model: Callable[[], Path]
    inputs: Sequence[InputFile] = ()  # the receipts of both
    build_python: str | None = None
    reference_python: str | None = None  # if the family has one for that purpose
    build_container: str | None = None  # that of `build_python`
    validation: Path | None = None  # the TSV of validation data, if the family reads files
    modes: Sequence[Mode] = ()  # all that will be vetted
    is_fetched: bool = False  # its model came from a store, and may have been made in any way

    def __post_init__(self) -> None:
        """`host.settings` has the batch sizes that hold for this family."""
        if capped := capped_batches(self.host.configuration, self.family):
            host = copy.copy(self.host)
            host.settings = host.settings.model_copy(update=capped)
            object.__setattr__(self, "host", host)

    def key(self, mode: Mode | None = None) -> dict[str, Any]:
        """The fields by which the record knows it."""
        own = {"host": self.host.name, "model": self.family.name, "case": self.case}
        return own | ({"mode": mode.name, "threads": mode.threads} if mode else {})

    @property
    def has_reference(self) -> bool:
        """Whether there is a local model to check a server's scores against."""
        return self.family.is_declared or self.host.settings.saved_model is not None

    @property
    def uses_brpc_client(self) -> bool:
        """Its failures show only in the server's log, which an endpoint does not give."""
        return bool(self.host.settings.client) and not self.host.settings.endpoint

    @property
    def folder(self) -> Path:
        return self.host.folder / file_name(self.family.name) / file_name(self.case)

    def new_folder(self, *parts: str) -> Path:
        return self.host.new_folder(self.family.name, self.case, *parts)

    def say(self, mode: Mode | None, text: str) -> None:
        progress.info("%s%s: %s", self.family.name, f", {mode.label}" if mode else "", text)

    def note(self, text: str) -> None:
        self.host.note(text, self.family.name)

    def once(self, step: str, kind: type[Result], run: Callable[[], Result]) -> Result:
        """A step's stored result. The first test that needs it runs it, on whichever worker.

        Those tests have the machine to themselves, so no further lock is needed.
        """
        if result := self.load(step, kind):
            return result
        cut_short = self.marker(step)
        if cut_short.is_file():  # the step's other tests need not wait for it again
            raise CutShort(cut_short.read_text())
        try:
            result = run()
        except CutShort as error:
            with contextlib.suppress(OSError):
                write_text(cut_short, str(error))
            raise
        if changed := changes(self.inputs, self.host.folder):
            raise InputError(f"an input changed during the run: {changed[0]}. Start a new run.")
        self.store(step, result)
        return result

    def load(self, step: str, kind: type[Result]) -> Result | None:
        stored = self._stored(step)
        return kind.model_validate_json(stored.read_bytes()) if stored.is_file() else None

    def store(self, step: str, result: Data) -> None:
        write_text(self._stored(step), result.model_dump_json())

    def marker(self, step: str) -> Path:
        """A file for why a step broke off. A resumed run removes it, and tries again."""
        return self._stored(step).with_suffix(_CUT_SHORT)

    def _stored(self, step: str) -> Path:
        return self.folder / "steps" / f"{file_name(step)}.json"


def forget_cut_short_steps(run_folder: Path) -> None:
    for marker in run_folder.glob(f"*/*/steps/*{_CUT_SHORT}"):
        marker.unlink()
