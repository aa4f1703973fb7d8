"""The requests that a family's benchmark.py makes of folders of files."""

import dataclasses
import functools
import hashlib
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from recqual.analysis.records import RecordError, parse_record
from recqual.analysis.tsv_text import MAX_LINE_BYTES
from recqual.builders.cache import RECEIPT, Receipt, made_once, version_of
from recqual.builders.run_inputs import hold, inputs_folder, is_as_at_first, record_files
from recqual.core.config.data_entries import NAMES, RAW
from recqual.core.config.family_code import FILE, blamed
from recqual.core.config.workspace import Workspace, shown
from recqual.core.errors import InputError
from recqual.core.family import Benchmark, Family, defines
from recqual.core.results.input_files import files_of, sha256
from recqual.hosts.host import Host, progress
from recqual.worker.features import Feature

Use = Literal["benchmark", "validation"]

_MOST_GENERATED_FOR_VALIDATION = 200


@dataclass(frozen=True)
class Entries:
    tsv: Path
    work: str  # a digest of its bytes
    sources: list[Path]  # the user's files; none if they were generated
    left_out: list[str]  # files with another ending


def build_entries(
    workspace: Workspace, family: Family, use: Use, source: Path | None, count: int
) -> Entries:
    """The entries of the files in `source`, or else of `count` generated ones."""
    benchmark = family.benchmark
    assert benchmark
    if source is None and not defines(benchmark, "generate"):
        raise InputError(
            f"{family.name} needs files. Name their folder in --{use}-data, or define `generate` "
            f"in {shown(family.folder / FILE)}."
        )
    names, left_out = find_files(benchmark, source) if source else ([], [])
    digests = {name: _digest(read_file(source / name)) for name in names} if source else {}
    code = (path for path in sorted(family.folder.glob("*.py")) if not path.match("test_*.py"))
    recipe = {
        "declared": family.declaration.model_dump(include={"features", "network", "seed"}),
        "code": [sha256(path) for path in code],
        "files": version_of(digests) if source else count,
    }
    tsv_name = f"{family.name}.tsv"

    def make(out: Path) -> Receipt:
        progress.info("%s: making the %s requests", family.name, use)
        if source:
            _copy(source, digests, out / RAW)
        seed = family.declaration.seed + (use == "validation")
        files = names or generate_files(benchmark, out / RAW, count, seed)
        places = [shown(source / name) if source else f"the generated {name}" for name in files]
        _write_tsv(benchmark, use, dict(zip(files, places, strict=True)), out / tsv_name)
        (out / NAMES).write_text(json.dumps(files, indent=1) + "\n")
        return {"model": family.name, "recipe": recipe, "work": sha256(out / tsv_name)[:12]}

    folder = workspace.results(family.name) / f"{use}-{version_of([recipe, tsv_name])}"
    work = made_once(folder, make)["work"]
    return Entries(folder / tsv_name, work, [source / n for n in names] if source else [], left_out)


def prepare_entries(host: Host, family: Family, use: Use, count: int) -> Entries:
    """The same for a run, with the receipts by which a change of the files would show."""
    source: Path | None = getattr(host.settings, f"{use}_data")
    entries = build_entries(host.workspace, family, use, source, count)
    if source is None:
        return entries
    # The receipts of single files cannot show that another has joined them.
    if not is_as_at_first(host, family, f"{use}-data.digest", entries.work):
        raise InputError(f"the files in {shown(source)} changed during the run. Start a new run.")
    record_files(host, family.name, "data", entries.sources)
    if entries.left_out:
        host.note(
            f"Files in {shown(source)} with another ending were left out: "
            f"{len(entries.left_out):,}, such as {entries.left_out[0]}.",
            family.name,
        )
    return entries


def validation_tsv(host: Host, family: Family) -> Path | None:
    """The run's own validation requests, beside their files. None if the family reads no files."""
    if not family.reads_files:
        return None
    rows = family.declaration.cases[family.cases[0]].rows
    tsv = prepare_entries(host, family, "validation", min(rows, _MOST_GENERATED_FOR_VALIDATION)).tsv
    if host.settings.benchmark_data and not host.settings.validation_data:
        host.note("Responses were checked on generated files. See --validation-data.", family.name)
    if host.supplied and host.settings.validation_data:
        host.supplied.add_tsv(tsv)
    # No case can have this name.
    own = inputs_folder(host, family) / "validation+data"
    files = [path for path in files_of(tsv.parent) if path != tsv.parent / RECEIPT]
    hold(files, tsv.parent, own, is_supplied=False)
    record_files(host, family.name, "data", [own / tsv.name])
    return own / tsv.name


def _digest(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()


def _copy(source: Path, digests: dict[str, str], out: Path) -> None:
    for name, digest in digests.items():
        if _digest(raw := read_file(source / name)) != digest:
            raise InputError(f"{shown(source / name)} changed while it was read. Run again.")
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(raw)


def _write_tsv(benchmark: Benchmark, use: Use, places: dict[str, str], tsv: Path) -> None:
    """`places` has what a message calls each file. brpc_client can read no column of labels."""
    with tsv.open("wb") as file:
        for row, (name, place) in enumerate(places.items()):
            raw = (tsv.parent / RAW / name).read_bytes()
            record = request_of(benchmark, raw, place)
            label = label_of(benchmark, name, raw, place) if use == "validation" else None
            if row == 0:
                first, is_labelled = place, label is not None
                file.write(b"id\tmodel_input%s\n" % (b"\tlabel" if is_labelled else b""))
            if is_labelled != (label is not None):
                has, lacks = (first, place) if is_labelled else (place, first)
                raise InputError(f"{has} has a label, but {lacks} has none. Label all or none.")
            file.write(b"%d\t%s%s\n" % (row, record, b"" if label is None else b"\t%d" % label))


_MOST_RECORD_BYTES = MAX_LINE_BYTES - 64  # its line has an id and a label too
_SAMPLE_FILES = 8


def find_files(benchmark: Benchmark, folder: Path) -> tuple[list[str], list[str]]:
    """The names of the files to read, and of those with another ending. Hidden ones are neither."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.")

    endings = tuple(suffix.lower() for suffix in benchmark.suffixes) or ("",)
    names, seen = [], set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link may lead in a circle
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        below = Path(parent).relative_to(folder)
        names += [(below / name).as_posix() for name in files if not name.startswith(".")]
    wanted = sorted(name for name in names if name.lower().endswith(endings))
    if not wanted:
        kinds = f" that ends in {' or '.join(endings)}" if benchmark.suffixes else ""
        raise InputError(f"{shown(folder)} holds no file{kinds}. Add some, or name another folder.")
    return wanted, sorted(set(names) - set(wanted))


def read_file(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{shown(path)} is a broken link, or not a regular file. Remove it.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be read: {error.strerror}.") from None


def request_of(benchmark: Benchmark, raw: bytes, place: str) -> bytes:
    family = benchmark.family
    try:
        with blamed(family, "request"):
            made = benchmark.request(raw)
            if not isinstance(made, str | bytes):
                raise TypeError(f"it gave a {type(made).__name__}, not a record as str or bytes")
            record = made.encode() if isinstance(made, str) else made
    except InputError as error:
        raise InputError(f"{place} cannot become a request. Fix or remove it.\n  {error}") from None
    try:
        if len(record) > _MOST_RECORD_BYTES:
            raise RecordError(f"it has {len(record):,} bytes, of at most {_MOST_RECORD_BYTES:,}")
        if not record or record != record.strip() or b"\t" in record or b"\r" in record:
            raise RecordError("it is empty, or has a tab, a line break or blanks around it")
        parse_record(record, family.features)
    except RecordError as error:
        maker = shown(family.folder / FILE)
        raise InputError(
            f"{place}: the record that {maker} makes from it is invalid: {error}"
        ) from None
    return record


def label_of(benchmark: Benchmark, name: str, raw: bytes, place: str) -> int | None:
    with blamed(benchmark.family, f"label of {place}"):
        label = benchmark.label(name, raw)
        if label is not None and not (hasattr(label, "__index__") and label >= 0):
            raise ValueError(f"it gave {label!r}, not a whole number from 0 or None")
    return None if label is None else int(label)


def generate_files(benchmark: Benchmark, folder: Path, count: int, seed: int) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    with blamed(benchmark.family, "generate"):
        benchmark.generate(folder, count, seed)
        return find_files(benchmark, folder)[0]


@functools.cache
def sound_features(family: Family) -> list[Feature]:
    """The features. The vocabulary of a `bytes` one comes from files that the family generates."""
    benchmark = family.benchmark
    found: dict[str, list[str]] = {f.key: [] for f in family.features if f.type == "bytes"}
    if not (found and benchmark and defines(benchmark, "generate")):
        return family.features
    with tempfile.TemporaryDirectory() as scratch:
        folder, seed = Path(scratch), family.declaration.seed
        for name in generate_files(benchmark, folder, _SAMPLE_FILES, seed):
            record = request_of(benchmark, (folder / name).read_bytes(), f"the generated {name}")
            for field in record.decode(errors="replace").split(";"):
                key, _, values = field.partition("=")
                if key in found and values:
                    found[key] += values.split(",")
    return [
        dataclasses.replace(each, vocabulary=tuple(found[each.key]))
        if found.get(each.key)
        else each
        for each in family.features
    ]
