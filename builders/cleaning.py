"""What in a workspace can be made again, and how much room removing it frees."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from recqual.builders.cache import RECEIPT
from recqual.builders.run_inputs import INPUTS_FOLDER
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError
from recqual.core.results.entries import DataUsed, ModelUsed, VariantUsed
from recqual.core.results.record import RECORD_FILE, Record
from recqual.core.results.resuming import is_finished
from recqual.hosts.host import file_name

# tmp/ may also hold a user's own files.
_SCRATCH = re.compile(r"\.?(worker|family-.+)-[0-9a-f]{12}(-\w+)?|builds|uploads|hypothesis")
_BESIDE_BUILDS = re.compile(r"fetched|\..+\.partial-[0-9a-f]{8}")


def run_folders(workspace: Workspace) -> list[Path]:
    return sorted(each.parent for each in workspace.runs.glob(f"*/{RECORD_FILE}"))


def builds(workspace: Workspace) -> list[Path]:
    return [
        each
        for each in sorted(workspace.modelzoo.glob("*/result/*"))
        if _BESIDE_BUILDS.fullmatch(each.name)
        or (re.fullmatch(r"(.+-)?[0-9a-f]{12}", each.name) and (each / RECEIPT).is_file())
    ]


def scratch(workspace: Workspace) -> list[Path]:
    return [each for each in sorted(workspace.tmp.glob("*")) if _SCRATCH.fullmatch(each.name)]


def held_inputs(run: Path) -> list[Path]:
    """Its links to builds. A supplied file's copy may be the last, and `--resume` needs all."""
    try:
        record = Record.read(run)
    except InputError:
        return []
    if not is_finished(record):
        return []
    held = [(each, "saved_model") for each in record.all(ModelUsed)]
    tsvs = [(each, file_name(each.case)) for each in record.all(DataUsed)]
    variants = [(each, f"variants/{file_name(each.name)}") for each in record.all(VariantUsed)]
    paths = (
        run / INPUTS_FOLDER / file_name(each.model) / place
        for kind in (held, tsvs, variants)
        for each, place in kind
        if each.origin != "supplied"
    )
    return [path for path in dict.fromkeys(paths) if path.is_dir()]


def freed_bytes(groups: Iterable[Iterable[Path]]) -> list[int]:
    """For each group. A linked file counts in the first, and only if all its links go."""
    found = [[file.lstat() for path in paths for file in _files(path)] for paths in groups]
    links = Counter((each.st_dev, each.st_ino) for files in found for each in files)
    return [
        sum(f.st_size for f in files if links.pop((f.st_dev, f.st_ino), 0) >= f.st_nlink)
        for files in found
    ]


def _files(path: Path) -> Iterator[Path]:
    for parent, _, names in () if path.is_symlink() else os.walk(path):
        yield from (Path(parent, name) for name in names)


def remove(path: Path) -> None:
    """What a link points to is left alone."""
    if path.is_symlink() or not path.is_dir():
        path.unlink()
    else:
        shutil.rmtree(path)
