"""Bringing a published model or TSV to a folder, where it appears only when it is whole."""

import contextlib
import os
import shutil
from pathlib import Path

from filelock import FileLock

from recqual.builders.cache import version_of
from recqual.builders.store.base import Store, StoreError
from recqual.builders.store.contents import has_checksum
from recqual.builders.store.meter import megabytes, meter
from recqual.builders.store.published import Published, PublishedFile
from recqual.core.input_files import files_of
from recqual.hosts.host import progress


def destinations(published: Published, root: Path) -> list[Path]:
    """The SavedModel's folder, or each TSV."""
    return [root.resolve() / published.name / unit for unit in published.units]


def missing_files(published: Published, root: Path) -> list[PublishedFile]:
    folder = root / published.name
    return [f for f in published.files if not has_checksum(folder / f.path, f.size, f.checksum)]


def download(store: Store, published: Published, root: Path, keep_replaced: bool) -> list[Path]:
    root.mkdir(parents=True, exist_ok=True)
    folder, staging = root / published.name, root / f".{published.name}.{published.kind}.partial"
    with FileLock(staging.with_suffix(".lock")):
        missing = missing_files(published, root)
        targets = [folder / unit for unit in published.units]
        present = {file for target in targets for file in files_of(target)}
        if missing or present != {folder / file.path for file in published.files}:
            fetched = _fetch_all(store, missing, staging / "files")
            aside = root / ".replaced" / published.name if keep_replaced else staging / "old"
            _put_in_place(published, fetched, folder, staging / "new", aside)
        else:
            progress.info("  all its files are already there")
        shutil.rmtree(staging, ignore_errors=True)
    return destinations(published, root)


def _fetch_all(store: Store, files: list[PublishedFile], folder: Path) -> dict[str, Path]:
    """Each is named after its contents, so what an earlier try left is the same bytes or unused."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {file.path: folder / version_of([file.path, file.checksum]) for file in files}
    for stale in set(folder.iterdir()) - set(paths.values()):
        stale.unlink()
    needed = sum(file.size for file in files) - sum(p.stat().st_size for p in folder.iterdir())
    if needed > shutil.disk_usage(folder).free:
        raise StoreError(f"{folder.parents[1]} has no room for {megabytes(needed)}. Make some.")
    for file in files:
        _fetch(store, file, paths[file.path])
    return paths


def _fetch(store: Store, file: PublishedFile, path: Path) -> None:
    if has_checksum(path, file.size, file.checksum):
        return
    for _ in range(2):  # once more from the start, in case it was damaged on the way
        with path.open("ab") as into, meter(file.path, file.size, lambda: path.stat().st_size):
            start = 0
            for piece, size in file.pieces:
                if 0 <= (done := into.tell() - start) < size:
                    store.read(piece, done, into)
                start += size
            into.flush()
            os.fsync(into.fileno())
        if has_checksum(path, file.size, file.checksum):
            return
        path.unlink()
    raise StoreError(
        f"{store.name}: {file.path} does not have its checksum, so nothing was put in place. "
        "Upload it again."
    )


def _put_in_place(
    published: Published, fetched: dict[str, Path], folder: Path, new: Path, aside: Path
) -> None:
    shutil.rmtree(new, ignore_errors=True)
    is_model = published.kind == "model"
    for file in published.files:
        if is_model or file.path in fetched:
            (new / file.path).parent.mkdir(parents=True, exist_ok=True)
            _link(fetched.get(file.path, folder / file.path), new / file.path)
    for unit in published.units if is_model else fetched:
        target, old = folder / unit, aside / unit
        target.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(target):
            shutil.rmtree(old, ignore_errors=True)
            old.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(target, old)
            if not aside.is_relative_to(new.parent):
                progress.info("  the copy that was there is now %s", old)
        shutil.move(new / unit, target)


def _link(source: Path, target: Path) -> None:
    with contextlib.suppress(OSError):
        os.link(source.resolve(), target)
    if not target.exists():
        shutil.copyfile(source, target)
