"""What is being measured, one family's model on one case's records, and the steps taken on it."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from recqual.analysis.labelled import HeldOut
from recqual.analysis.tsv import Records
from recqual.core.config.family_code import blamed
from recqual.core.config.modes import Mode
from recqual.core.config.selection import capped_batches
from recqual.core.errors import CutShort, InputError, ProcessError, Unavailable
from recqual.core.family import EdgeRecords, Family, defines
from recqual.core.results.entries import Entry, InputFile
from recqual.core.results.entries.run import StepEnded
from recqual.core.results.input_files import changes
from recqual.hosts.host import Host, file_name, progress
from recqual.serving.engines import engine_of
from recqual.serving.engines.base import Engine, Starting
from recqual.serving.engines.server import Server

Kind = TypeVar("Kind", bound=Entry)
_RAISED = {"failed": ProcessError, "error": InputError, "cut short": CutShort}


@dataclass(frozen=True)
class ModelUnderTest:
    host: Host
    family: Family
    case: str
    records: Records
    # A function, since an endpoint needs no model unless it returns scores to compare.
    saved_model: Callable[[], Path]
    inputs: Sequence[InputFile] = ()  # the provenance of both
    build_python: str | None = None
    reference_python: str | None = None  # if the family has one for that purpose
    build_container: str | None = None  # that of `build_python`
    validation: Path | None = None  # the TSV of validation data, if the family reads files
    modes: Sequence[Mode] = ()  # all that will be checked
    is_fetched: bool = False  # its model came from a store, and may have been made in any way
    # Gives so many records, which begin with `records`. None if there can be no more.
    more_records: Callable[[int], Records] | None = None
    is_supplied: bool = False  # its records are the user's, and not generated
    rows_sent: Sequence[range] = ()  # by the loads that are about to run. They may wrap round
    edge_records: Callable[[], EdgeRecords] = EdgeRecords
    held_out: Callable[[], HeldOut | None] = lambda: None

    def __post_init__(self) -> None:
        """`host.settings` has the batch sizes that hold for this family."""
        if capped := capped_batches(self.host.configuration, self.family):
            host = copy.copy(self.host)
            host.settings = host.settings.model_copy(update=capped)
            object.__setattr__(self, "host", host)

    def within(self, scope: str, **settings: Any) -> "ModelUnderTest":
        """For a trial, whose failures and figures are not the run's results."""
        inner = copy.copy(self)
        object.__setattr__(inner, "host", self.host.within(scope))
        inner.host.settings = self.host.settings.model_copy(update=settings)
        return inner

    def key(self, mode: Mode | None = None) -> dict[str, Any]:
        """The fields by which the record knows it."""
        own = {"host": self.host.name, "model": self.family.name, "case": self.case}
        return own | ({"mode": mode.name, "threads": mode.threads} if mode else {})

    @property
    def has_reference(self) -> bool:
        """Whether there is a local model to check a server's scores against."""
        return self.family.is_declared or self.host.settings.saved_model is not None

    @property
    def rows_to_check(self) -> np.ndarray:
        """For each row, whether every mode must have scored it before it is timed."""
        wanted = np.full(len(self.records), self.is_supplied)
        for rows in self.rows_sent:
            wanted[np.array(rows[: len(wanted)], int) % len(wanted)] = True
        return wanted

    @property
    def uses_brpc_client(self) -> bool:
        """Its failures show only in the server's log, which an endpoint does not give."""
        return bool(self.host.settings.client) and not self.host.settings.endpoint

    @property
    def folder(self) -> Path:
        return self.host.folder / file_name(self.family.name) / file_name(self.case)

    def new_folder(self, *parts: str) -> Path:
        return self.host.new_folder(self.family.name, self.case, *parts)

    def say(self, label: str, text: str) -> None:
        progress.info("%s, %s: %s", self.family.name, label, text)

    def note(self, text: str, about: str | None = None) -> None:
        self.host.note(text, self.family.name, about)

    def engine(self, mode: Mode) -> Engine:
        return engine_of(self.host, mode)

    @contextlib.contextmanager
    def serve(self, mode: Mode, folder: Path) -> Iterator[list[Server]]:
        with self.launch(mode, folder) as ready:
            yield ready()

    def launch(self, mode: Mode, folder: Path) -> contextlib.AbstractContextManager[Starting]:
        """A fresh server for each of the mode's instances."""
        placed = self.engine(mode).instances()
        by_folder = {
            folder / f"instance-{number}" if len(placed) > 1 else folder: own
            for number, own in enumerate(placed, 1)
        }
        return self.engine(mode).launch(self.family.name, self.saved_model, by_folder)

    def recorded(self, kind: type[Kind], mode: Mode | None = None) -> list[Kind]:
        """What the record holds of this model and case, or of one mode."""
        key = self.key(mode).items()
        entries = self.host.recorded().all(kind)
        return [each for each in entries if all(getattr(each, k) == v for k, v in key)]

    def once(self, step: str, mode: Mode | None, run: Callable[[], object]) -> None:
        """The first test that needs a step runs it, on whichever worker. The rest get its outcome.

        Those tests have the machine to themselves, so no further lock is needed. `run` records its
        results, and goes on from those that it finds, so that no stop can wipe one out.
        """
        if self.has_ended(step, mode):
            return
        try:
            run()
        except (ProcessError, CutShort) as error:
            self.end(step, mode, error)
            raise
        if changed := changes([*self.inputs, *self._files_of_modes()], self.host.kept):
            spoilt = InputError(f"an input changed during the run: {changed[0]}. Start a new run.")
            self.end(step, mode, spoilt)
            raise spoilt
        self.end(step, mode)

    def _files_of_modes(self) -> Iterator[InputFile]:
        """Such as a library that is rebuilt meanwhile. Only a touched one is hashed again."""
        for each in self.host.recorded().all(InputFile):
            if each.host == self.host.name and each.is_loaded:
                yield each.model_copy(update={"sha256": each.digest, "digest": None})

    def has_ended(self, step: str, mode: Mode | None = None) -> bool:
        """Raises the error with which it ended."""
        for ended in self.recorded(StepEnded, mode):
            if ended.step == step and (mode or ended.mode is None):
                if ended.outcome != "done":
                    raise _RAISED[ended.outcome](ended.reason)
                return True
        return False

    def end(self, step: str, mode: Mode | None, error: Exception | None = None) -> None:
        outcome = next((name for name, kind in _RAISED.items() if isinstance(error, kind)), "done")
        if outcome == "failed" and mode is None:
            outcome = "error"  # only a mode can fail; the rest is worth another try
        fields = self.key(mode) | {"step": step, "outcome": outcome, "reason": str(error or "")}
        self.host.record(StepEnded(**fields))


Stage = Literal["benchmarking", "profiling", "validation"]


def has_hooks(subject: ModelUnderTest, name: Stage) -> bool:
    return defines(subject.family.benchmark, f"before_{name}", f"after_{name}")


@contextlib.contextmanager
def stage(subject: ModelUnderTest, name: Stage) -> Iterator[None]:
    if not has_hooks(subject, name):
        yield
        return
    # Each later test that needs the stage gets the error, without running the hooks again.
    step, errors = f"the hooks of {name}", []
    subject.has_ended(step)

    def call(hook: str) -> None:
        try:
            with blamed(subject.family, hook):
                getattr(subject.family.benchmark, hook)()
        except InputError as error:
            errors.append(error)
            subject.end(step, None, errors[0])
            raise

    try:
        call(f"before_{name}")
        yield
    except Unavailable:  # a skip, behind which the hook's error must not vanish
        call(f"after_{name}")
        raise
    except BaseException:
        try:
            call(f"after_{name}")
        except Exception as second:
            subject.note(f"After an earlier error, {second}")
        raise
    call(f"after_{name}")
