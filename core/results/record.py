"""A run's one record: appended to as checks end, and read back to draw the reports."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import compress
from operator import or_
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from recqual.core.config.secrets import Secrets, has_cue
from recqual.core.errors import InputError, wrong_format
from recqual.core.results.entries import FORMAT, Entry, Resumed, RunEnded, RunStarted
from recqual.core.results.metrics import METRICS, Metric
from recqual.core.results.migration import migrate

RECORD_FILE = "record.jsonl"
_SET_UP = ("started", "resumed", "remote_host", "mode", "command", "baseline")  # these name secrets

Kind = TypeVar("Kind", bound=Entry)


def encode(entries: Iterable[Entry]) -> str:
    values = (e.model_dump() | ({"scope": e.scope} if e.scope else {}) for e in entries)
    lines = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in values)
    return lines.encode(errors="replace").decode()  # a log or a path may hold undecodable bytes


def decode(lines: str) -> list[Entry]:
    return [_adapter().validate_json(line) for line in lines.split("\n") if line]


def withheld(entry: Entry, secrets: Secrets) -> Entry:
    """Return the entry with a mark in place of each secret."""
    values = entry.model_dump()
    safe = secrets.withhold_in(values)
    return entry if safe == values else entry.model_validate(safe | {"scope": entry.scope})


@cache
def _adapter() -> TypeAdapter[Entry]:
    any_entry: Any = Annotated[reduce(or_, _kinds(Entry)), Field(discriminator="kind")]
    return TypeAdapter(any_entry)


def _kinds(base: type[Entry]) -> Iterator[Any]:
    for each in base.__subclasses__():
        if "kind" in each.model_fields:
            yield each
        yield from _kinds(each)


def append(folder: Path, entries: Iterable[Entry]) -> None:
    """Add entries to the record, all of them or, on a full disk, none."""
    data = encode(entries).encode()
    with (folder / RECORD_FILE).open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
        except OSError:
            os.ftruncate(file.fileno(), size)
            raise


def drop_torn_line(folder: Path) -> None:
    """Remove what a kill left of a last line, so that the record can be added to."""
    path = folder / RECORD_FILE
    os.truncate(path, path.read_bytes().rfind(b"\n") + 1)


@dataclass(frozen=True)
class Record:
    folder: Path
    entries: list[Entry]
    whole: Sequence[Entry] = ()  # with those of other scopes

    @classmethod
    def in_scope(cls, folder: Path, whole: Sequence[Entry], scope: str | None = None) -> "Record":
        return cls(folder, [each for each in whole if each.scope in (None, scope)], whole)

    @classmethod
    def read(cls, folder: Path) -> "Record":
        path = folder / RECORD_FILE
        if not path.is_file():
            raise InputError(f"{folder}: no {RECORD_FILE} here. Name the folder of a run.")
        # What follows the last newline was cut off by a kill in mid-write.
        lines = path.read_bytes().split(b"\n")[:-1]
        entries = [_read_line(path, number, line) for number, line in enumerate(lines, 1) if line]
        if not entries or not isinstance(entries[0], RunStarted):
            raise InputError(f"{path}: the record has no start. Restore it from a copy.")
        migrate(entries)
        _withhold_stored(entries, list(filter(None, lines)))
        return cls.in_scope(folder, entries)

    def all(self, kind: type[Kind]) -> list[Kind]:
        """The entries of one kind that stand, in the order in which they first came."""
        standing: dict[object, Kind] = {}
        for position, entry in enumerate(self.entries):
            if isinstance(entry, Resumed):
                standing = {key: each for key, each in standing.items() if each.outlasts_resume}
            if isinstance(entry, kind):
                standing[tuple(getattr(entry, name) for name in kind.identity) or position] = entry
        return list(standing.values())

    def setting(self, name: str) -> Any:
        """None if it was not set, or is newer than the run."""
        found = self.started.settings.get(name)
        return found.value if found else None

    @property
    def metrics(self) -> dict[str, Metric]:
        return METRICS | {each.name: each for each in self.all(Metric)}

    @property
    def started(self) -> RunStarted:
        return self.all(RunStarted)[0]

    @property
    def ended(self) -> RunEnded | None:
        """None if the run is still going, or was killed."""
        last = self.entries[-1]
        return last if isinstance(last, RunEnded) else None


def _withhold_stored(entries: list[Entry], lines: list[bytes]) -> None:
    """An earlier release wrote secrets as they were. Only the lines that may hold one cost time."""
    cued = list(map(has_cue, lines))
    values = (each.model_dump() for each in compress(entries, cued))
    secrets = Secrets([each for each in values if each["kind"] in _SET_UP])
    for at, line in enumerate(lines):
        if cued[at] or (secrets and secrets.occur_in(line.decode(errors="replace"))):
            entries[at] = withheld(entries[at], secrets)


def _read_line(path: Path, number: int, line: bytes) -> Entry:
    try:
        values = json.loads(line)
        if isinstance(values, dict) and values.get("format", FORMAT) not in (1, FORMAT):
            raise InputError(f"{path}: {wrong_format(values['format'], FORMAT)}")
        return _adapter().validate_python(values)
    except (ValueError, ValidationError, RecursionError):
        raise InputError(
            f"{path}:{number}: this line is damaged, or from a later recqual. "
            "Restore the file from a copy, or upgrade."
        ) from None
