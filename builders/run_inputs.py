"""A run's own links or copies of what it measures, and its receipts for files."""

import contextlib
import glob
import os
import shutil
from pathlib import Path
from typing import Literal

from filelock import FileLock

from recqual.builders.cache import version_of
from recqual.core.config.modes import Mode
from recqual.core.family import Family
from recqual.core.files import replacing, write_text
from recqual.core.results.entries import InputFile
from recqual.core.results.input_files import files_of, sha256
from recqual.hosts.host import Host, file_name
from recqual.worker.runtime import is_onnx

Role = Literal["family", "model", "data", "server"]

# A script may write over a supplied file, and a link would follow. Larger ones are linked all the
# same, and checked after each measurement.
_COPIED_UP_TO = 256 << 20


def inputs_folder(host: Host, family: Family) -> Path:
    return host.kept / "inputs" / file_name(family.name)


def is_as_at_first(host: Host, family: Family, name: str, digest: str) -> bool:
    """A resumed run, or another worker of this one, must get what the run has begun with."""
    first = inputs_folder(host, family) / name
    if first.is_file():
        return first.read_text() == digest
    write_text(first, digest)
    return True


def record_supplied(host: Host, family: Family, role: Role, files: list[Path]) -> str | None:
    """Record a supplied input's files. With --hash, a digest of their bytes."""
    hashes = [each.sha256 for each in record_files(host, family.name, role, files)]
    return version_of(hashes) if host.settings.hash else None


def record_files(host: Host, model: str | None, role: Role, paths: list[Path]) -> list[InputFile]:
    recorded = [describe_file(host, model, role, path) for path in paths]
    for each in recorded:
        host.record(each)
    return recorded


def describe_file(host: Host, model: str | None, role: Role, path: Path) -> InputFile:
    status = path.stat()
    return InputFile(
        host=host.name,
        model=model,
        role=role,
        path=str(path.relative_to(host.kept) if path.is_relative_to(host.kept) else path),
        bytes=status.st_size,
        modified_ns=status.st_mtime_ns,
        sha256=sha256(path) if host.settings.hash and role != "family" else None,
    )


def model_files(saved_model: Path) -> list[Path]:
    """An export's own files, and nothing else that lies in its folder."""
    if is_onnx(saved_model):  # with the weights that lie beside it
        beside = (
            f"{glob.escape(saved_model.name)}[._]data*",
            f"{glob.escape(saved_model.stem)}.data",
        )
        files = [saved_model, *(file for each in beside for file in saved_model.parent.glob(each))]
        return list(filter(Path.is_file, files))
    parts = ("saved_model.pb*", "fingerprint.pb", "variables", "assets", "assets.extra")
    return [file for part in parts for path in saved_model.glob(part) for file in files_of(path)]


def mode_files(mode: Mode) -> list[Path]:
    """Those of its own export, session config and op libraries that exist here."""
    export = model_files(mode.saved_model) if mode.saved_model else []
    return [*export, *(p for p in (mode.session_config, *mode.op_libraries) if p and p.is_file())]


def hold(files: list[Path], origin: Path, folder: Path, is_supplied: bool) -> list[Path]:
    """Lay `files`, which are below `origin`, out in `folder`. What is there already stays."""
    folder.mkdir(parents=True, exist_ok=True)
    held = [folder / file.relative_to(origin) for file in files]
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        for file, own in zip(files, held, strict=True):
            own.parent.mkdir(parents=True, exist_ok=True)
            if not is_supplied or file.stat().st_size > _COPIED_UP_TO:
                with contextlib.suppress(OSError):  # such as across file systems
                    os.link(file.resolve(), own)
            if not own.exists():
                with file.open("rb") as source, replacing(own) as copy:
                    shutil.copyfileobj(source, copy)
    return held
