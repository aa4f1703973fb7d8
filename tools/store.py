"""`recqual store`"""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from recqual.builders.store import fetching, upload
from recqual.builders.store.base import Kind, megabytes
from recqual.builders.store.published import find_published
from recqual.core.config.configuration import Configuration, configure
from recqual.core.errors import InputError
from recqual.tools.shared import Config, Overrides, option


class Action(StrEnum):
    DOWNLOAD_MODEL = "download-model"
    DOWNLOAD_DATASET = "download-dataset"
    UPLOAD_MODEL = "upload-model"
    UPLOAD_DATASET = "upload-dataset"


def store(
    action: Action,
    model_name: Annotated[str, option("M", "Its name in the store.")],
    source: Annotated[Path | None, option("PATH", "What to upload. Default: ROOT/M.")] = None,
    root: Annotated[
        Path | None, option("DIR", "Default: the workspace's models/ or dataset/.")
    ] = None,
    where: Annotated[str | None, option("DIR_OR_URL", "A folder, or a hub.", "--store")] = None,
    part_mb: Annotated[str | None, option("MB", "Split larger files.", "--store-part-mb")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be done.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Upload it unchecked.")] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete files left by an earlier upload.")
    ] = False,
    overrides: Overrides = None,
    config: Config = None,
) -> None:
    """Download or upload a model or its TSV, by name."""
    if not re.fullmatch(r"\w[\w.-]{0,199}", model_name) or model_name == "modelzoo":
        raise InputError(
            f"--model-name: {model_name!r} is not a valid name. Give one such as wd_dcn."
        )
    options = {"store": where, "store_part_mb": part_mb, "set": overrides or None}
    configuration = configure(Path.cwd(), options, config)
    kind: Kind = "model" if action.endswith("model") else "dataset"
    root = root or configuration.workspace.root / ("models" if kind == "model" else "dataset")
    if action.startswith("upload"):
        _upload(configuration, kind, model_name, source or root / model_name, dry_run, force, prune)
        return
    for name, is_given in (("--source", source), ("--force", force), ("--prune", prune)):
        if is_given:
            raise InputError(f"{name} is for uploads. A download takes --store and --root.")
    _download(configuration, kind, model_name, root, dry_run)


def _download(
    configuration: Configuration, kind: Kind, name: str, root: Path, dry_run: bool
) -> None:
    opened = fetching.open_store(configuration.settings, kind)
    published = find_published(opened, kind, name)
    if "://" not in opened.name and (
        root.resolve() == Path(opened.name)
        or (root / name).resolve().is_relative_to(Path(published.place).resolve())
    ):
        raise InputError(f"{root / name} is in the store itself. Give another --root.")
    remark = "" if published.manifest else ", which has no manifest"
    print(f"From {published.place}{remark}", flush=True)
    _list("Not used, since an earlier upload left them", published.left_over)
    if dry_run:
        missing = published.missing_files(root)
        _list("Would fetch", [f"{file.path} ({megabytes(file.size)})" for file in missing])
        print("Nothing was written. It would be at:")
        print(*published.destinations(root), sep="\n")
    else:
        print(*fetching.download(opened, published, root, keep_replaced=True), sep="\n")


def _upload(
    configuration: Configuration,
    kind: Kind,
    name: str,
    source: Path,
    dry_run: bool,
    force: bool,
    prune: bool,
) -> None:
    opened = fetching.open_store(configuration.settings, kind)
    found, sources = upload.find_sources(kind, name, source)
    print(f"From {found}", flush=True)
    part_bytes = max(1, round(configuration.settings.store_part_mb * 1e6))
    manifest = upload.describe(kind, name, sources, part_bytes)
    stale = upload.stale_files(opened, manifest)
    if prune and {Path(opened.name, path) for path in stale} & set(sources.values()):
        raise InputError(f"--prune would delete files of {found} itself. Upload a copy of it.")
    if dry_run:
        files = upload.outgoing(manifest, sources)
        _list("Would send", [f"{file.path} ({megabytes(file.size)})" for file in files])
        _list(f"Would {'delete' if prune else 'leave'} files left by an earlier upload", stale)
        print("Nothing was checked or sent. It would be at:")
    else:
        manifest.checked = "" if force else upload.check(configuration, kind, name, found)
        upload.upload(opened, manifest, sources, stale if prune else [])
        kept = "Left by an earlier upload, and never used; --prune deletes them"
        _list("Deleted files left by an earlier upload" if prune else kept, stale)
    print(f"{opened.name}/{name}")


def _list(title: str, lines: list[str]) -> None:
    if lines:
        print(f"{title}:", *lines, sep="\n  ", flush=True)
