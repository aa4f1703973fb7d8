"""Bringing a published model or TSV to a folder, where it appears only when it is whole.

With `--fetch`, a run does so before it builds.
"""

import contextlib
import itertools
import os
import shutil
from pathlib import Path
from typing import Any

from recqual.builders.cache import locked, version_of
from recqual.builders.run_inputs import is_as_at_first
from recqual.builders.store.base import (
    FolderStore,
    Kind,
    Store,
    StoreError,
    megabytes,
    meter,
    require_folder,
)
from recqual.builders.store.published import (
    MODEL_PART,
    NotPublished,
    Published,
    PublishedFile,
    find_published,
)
from recqual.core.config.settings import Settings
from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.core.results.input_files import files_of
from recqual.hosts.host import Host, progress


def open_store(settings: Settings, kind: Kind) -> Store:
    if settings.store is None:
        raise InputError("no store is set. Give --store DIR_OR_URL, or `store` in recqual.toml.")
    repository = settings.store_models if kind == "model" else settings.store_datasets
    if "://" in settings.store:
        from recqual.builders.store.hub import HubStore  # its library takes a while to import

        return HubStore(settings.store, repository)
    copy_of_a_hub = Path(settings.store, repository)
    return FolderStore(copy_of_a_hub if copy_of_a_hub.is_dir() else Path(settings.store))


def fetch(host: Host, family: Family, kind: Kind) -> tuple[Path, dict[str, Any]] | None:
    """Its path, and its origin for the record. None without --fetch, or if the store lacks it."""
    if not host.settings.fetch or not family.is_declared:
        return None
    store, noun = open_store(host.settings, kind), "model" if kind == "model" else "TSV"
    try:
        published = find_published(store, kind, family.name)
    except NotPublished as lacking:
        _pin(host, family, kind, "", f"{store.name} has lost the {noun} of {family.name}")
        known = str(lacking).rpartition("`. ")[2]
        made = "built here" if kind == "model" else "generated here, of synthetic records"
        host.note(
            f"{store.name} does not have its {noun}, so that was {made}. {known}", family.name
        )
        return None
    # Equal wherever the same files were fetched.
    work = version_of(sorted(file.checksum.value for file in published.files))
    _pin(host, family, kind, work, f"{published.place} was published again")
    progress.info("%s: fetching the %s from %s", family.name, noun, published.place)
    # Named after its contents, so that a run which fetches a newer one does not change ours.
    root = host.workspace.results(family.name) / "fetched" / f"{kind}-{work}"
    paths = download(store, published, root, keep_replaced=False)
    named = [path for path in paths if path.name.removesuffix(".gz") == f"{family.name}.tsv"]
    if len(paths) > 1 and len(named) != 1:
        raise StoreError(
            f"{published.place} has {len(paths)} TSVs, and no single {family.name}.tsv. "
            f"Name one of those in {root / family.name} with --tsv."
        )
    verified = "its manifest" if published.manifest else "the store's checksums, with no manifest"
    host.note(
        f"Its {noun} was fetched from {published.place}, and matches {verified}.", family.name
    )
    if published.manifest and not published.manifest.checked:
        host.note(f"Its {noun} was uploaded with --force, so it was not checked.", family.name)
    return (named or paths)[0], {"origin": "fetched", "source": published.place, "work": work}


def _pin(host: Host, family: Family, kind: Kind, work: str, change: str) -> None:
    if not is_as_at_first(host, family, f"fetched-{kind}.txt", work):
        raise StoreError(f"{change} during the run. Start a new run.")


def download(store: Store, published: Published, root: Path, keep_replaced: bool) -> list[Path]:
    for file in published.files:
        require_folder((root / published.name / file.path).parent)
    folder, staging = root / published.name, root / f".{published.name}.{published.kind}.partial"
    with locked(staging.with_suffix(".lock"), "  waiting for another download of it"):
        missing = published.missing_files(root)
        own = (path for unit in published.units for path in _own(published, folder / unit))
        present = {file for path in own for file in files_of(path)}
        if missing or present != {folder / file.path for file in published.files}:
            fetched = _fetch_all(store, missing, staging / "files")
            aside = _unused(root / ".replaced" / folder.name if keep_replaced else staging / "old")
            _put_in_place(published, fetched, folder, staging / "new", aside)
            if keep_replaced and os.path.lexists(aside):
                progress.info("  the copy that was there is now in %s", aside)
        else:
            progress.info("  all its files are already there")
        shutil.rmtree(staging, ignore_errors=True)
    return published.destinations(root)


def _own(published: Published, target: Path) -> list[Path]:
    """What a download replaces: a user's other files may lie beside a model's. The graph leads."""
    if published.kind == "dataset" or not target.is_dir():
        return [target] if os.path.lexists(target) else []
    own = (path for path in target.iterdir() if MODEL_PART.fullmatch(path.name))
    return sorted(own, key=lambda path: not path.name.startswith("saved_model.pb"))


def _unused(path: Path) -> Path:
    """An earlier copy may be someone's only one, so it is never written over."""
    numbered = (path.with_name(f"{path.name}~{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not os.path.lexists(each))


def _fetch_all(store: Store, files: list[PublishedFile], folder: Path) -> dict[str, Path]:
    """Each is named after its contents, so what an earlier try left is the same bytes or unused."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {file.path: folder / version_of([file.path, file.checksum]) for file in files}
    for stale in set(folder.iterdir()) - set(paths.values()):
        stale.unlink()
    needed = sum(file.size for file in files) - sum(p.stat().st_size for p in folder.iterdir())
    if needed > shutil.disk_usage(folder).free:
        raise StoreError(f"{folder.parents[1]} has no space for {megabytes(needed)}. Free some.")
    for file in files:
        _fetch(store, file, paths[file.path])
    return paths


def _fetch(store: Store, file: PublishedFile, path: Path) -> None:
    if file.is_at(path):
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
        if file.is_at(path):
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
        target = folder / unit
        # A link is moved, and what it points to is left alone.
        for path in [target] if target.is_symlink() else _own(published, target):
            _move(path, aside / path.relative_to(folder))
        # In a folder that stays, the graph comes last: it is what makes that a model.
        for path in reversed(_own(published, new / unit)) if target.is_dir() else [new / unit]:
            _move(path, folder / path.relative_to(new))


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def _link(source: Path, target: Path) -> None:
    with contextlib.suppress(OSError):
        os.link(source.resolve(), target)
    if not target.exists():
        shutil.copyfile(source, target)
