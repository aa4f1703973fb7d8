"""What is being measured: one family's model on one case's records."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from recqual.analysis.tsv import Records
from recqual.core.entries import Data
from recqual.core.family import Family
from recqual.core.files import write_text
from recqual.core.modes import Mode
from recqual.hosts.host import Host, file_name, progress

Result = TypeVar("Result", bound=Data)


@dataclass(frozen=True)
class Subject:
    host: Host
    family: Family
    case: str
    records: Records
    # A function, since an endpoint needs no model unless it returns scores to compare.
    saved_model: Callable[[], Path]

    def key(self, mode: Mode | None = None) -> dict[str, Any]:
        """The fields by which the record knows it."""
        own = {"host": self.host.name, "model": self.family.name, "case": self.case}
        return own | ({"mode": mode.name, "threads": mode.threads} if mode else {})

    @property
    def has_reference(self) -> bool:
        """Whether there is a local model to check a server's scores against."""
        return self.family.is_declared or self.host.settings.saved_model is not None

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
        stored = self.folder / "steps" / f"{file_name(step)}.json"
        if stored.is_file():
            return kind.model_validate_json(stored.read_bytes())
        result = run()
        write_text(stored, result.model_dump_json())
        return result
