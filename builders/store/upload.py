"""Publishing a model or a TSV under its name, with a manifest, once it has passed its checks."""

import contextlib
import io
import re
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import BinaryIO

import recqual
from recqual.analysis.graph import find_saved_model
from recqual.analysis.tsv import Records
from recqual.builders.run_inputs import model_files
from recqual.builders.store.base import (
    Kind,
    Outgoing,
    Store,
    StoreError,
    checksum_of,
    is_plain,
    meter,
    open_part,
)
from recqual.builders.store.published import File, Manifest, Part, left_over, manifest_name
from recqual.core.config.configuration import Configuration
from recqual.core.config.family import family_folders
from recqual.core.errors import InputError, ProcessError
from recqual.core.results.input_files import sha256
from recqual.hosts.host import Host, progress
from recqual.hosts.process import Launch

Sources = Mapping[str, Path]  # by their paths below the model's name


def find_sources(kind: Kind, name: str, source: Path) -> tuple[Path, Sources]:
    """The SavedModel's folder or the TSV, and its files."""
    if kind == "dataset":
        tsv = _find_tsv(name, source).resolve()
        return tsv, {f"{name}.tsv{'.gz' * (tsv.suffix == '.gz')}": tsv}
    folder = find_saved_model(source).resolve()
    # The graph goes last, since it is what makes a folder look like a model.
    files = sorted(model_files(folder), key=lambda path: path.name.startswith("saved_model.pb"))
    sources = {f"saved_model/1/{path.relative_to(folder)}": path for path in files}
    for path, file in sources.items():
        if not is_plain(path) or "/." in path:
            raise InputError(f"{file}: a store cannot hold that name. Rename or remove it.")
    return folder, sources


def _find_tsv(name: str, source: Path) -> Path:
    if source.is_file():
        return source
    found = sorted([*source.glob("*.tsv"), *source.glob("*.tsv.gz")])
    if len(found) == 1 or source / f"{name}.tsv" in found:
        return source / f"{name}.tsv" if len(found) > 1 else found[0]
    state = f"holds {len(found)} TSVs" if source.is_dir() else "does not exist"
    raise InputError(f"{source} {state}. Name the TSV with --source.")


def describe(kind: Kind, name: str, sources: Sources, part_bytes: int) -> Manifest:
    files = []
    for path, source in sources.items():
        size, parts = source.stat().st_size, []
        starts = range(0, size, part_bytes) if size > part_bytes else range(0)
        for number, start in enumerate(starts, 1):
            length = min(part_bytes, size - start)
            with open_part(source, start, length) as part:
                own = f"{path}.part-{number:05}-of-{len(starts):05}"
                parts.append(Part(path=own, bytes=length, sha256=checksum_of(part, length)))
        files.append(File(path=path, bytes=size, sha256=sha256(source), parts=parts))
    return Manifest(kind=kind, name=name, recqual=recqual.__version__, files=files)


def stale_files(store: Store, manifest: Manifest) -> list[str]:
    below = f"{manifest.name}/"
    stored = [path.removeprefix(below) for path in store.sizes(manifest.name) if is_plain(path)]
    # The other kind may be on its way there just now.
    marks = ("/saved_model/", f"/.{manifest_name('model')}.")
    unfinished = [
        path
        for path in store.unfinished(manifest.name)
        if any(mark in path for mark in marks) == (manifest.kind == "model")
    ]
    return [below + path for path in left_over(manifest, stored)] + unfinished


def outgoing(manifest: Manifest, sources: Sources) -> list[Outgoing]:
    """The manifest comes last."""
    files = []
    for file in manifest.files:
        start = 0
        for part in file.parts or [file]:
            opener = partial(open_part, sources[file.path], start, part.bytes)
            files.append(Outgoing(f"{manifest.name}/{part.path}", part.bytes, opener))
            start += part.bytes
    text = manifest.model_dump_json(indent=1).encode() + b"\n"
    path = f"{manifest.name}/{manifest_name(manifest.kind)}"
    return [*files, Outgoing(path, len(text), partial(io.BytesIO, text))]


def upload(store: Store, manifest: Manifest, sources: Sources, remove: list[str]) -> None:
    files = outgoing(manifest, sources)
    opened: dict[str, tuple[BinaryIO, int]] = {}

    def watched(file: Outgoing) -> BinaryIO:
        opened[file.path] = file.open(), file.size
        return opened[file.path][0]

    def done() -> int:
        return sum(size if file.closed else file.tell() for file, size in list(opened.values()))

    with meter(f"sending {len(files)} files", sum(file.size for file in files), done):
        sent = [Outgoing(file.path, file.size, partial(watched, file)) for file in files]
        store.write(sent, remove, f"Publish the {manifest.kind} {manifest.name}")
    _verify(store, manifest, files)


def _verify(store: Store, manifest: Manifest, files: list[Outgoing]) -> None:
    """A hub skips what its .gitignore names, and a source can change after it was checked."""
    sizes = store.sizes(manifest.name)
    parts = (part for file in manifest.files for part in file.parts or [file])
    promised = {f"{manifest.name}/{part.path}": part.sha256 for part in parts}
    for file in files:
        if sizes.get(file.path) == file.size:
            stored = store.checksum(file.path)
            wanted = promised.get(file.path, stored.value)
            if stored.algorithm != "sha256" or wanted == stored.value:
                continue
        raise StoreError(
            f"{store.name}: {file.path} did not arrive as it was sent. Upload it again, once "
            "nothing is writing to the source and no .gitignore in the store names it."
        )


def check(configuration: Configuration, kind: Kind, name: str, path: Path) -> str:
    """Run a model's contract, or read a TSV. Gives what it passed, in words."""
    settings, workspace = configuration.settings, configuration.workspace
    family = [f"--model={name}"] if name in family_folders(workspace) else []
    if kind == "model":
        what = f"the contract of {name}" if family else "the general rules"
        words = ["qualify", "-m", "contract", "-q", "--no-fetch", f"--saved-model={path}", *family]
    elif family:
        what, words = f"the features of {name}", ["check-data", str(path), *family]
    else:
        return f"reading, with {len(Records(path)):,} records"
    progress.info("checking it against %s", what)
    words += [f"--config={configuration.file}"] * bool(configuration.file)
    if "set" in configuration.from_options:
        words += [f"--set={each}" for each in settings.set]
    command = [sys.executable, "-P", "-m", "recqual.tools", *words]
    with contextlib.closing(Host(configuration, workspace.tmp / "uploads", lambda _: None)) as host:
        log = host.new_folder("check") / "check.log"
        with host.launcher.start(Launch(f"the check against {what}", command, log)) as process:
            code, said = process.wait(2 * settings.step_timeout), process.output()
    report = "".join(re.findall(r"^Report: .*", said, re.MULTILINE)[-1:])
    if code:
        remedy = "Nothing was uploaded. Fix it, or pass --force."
        last = "".join(f"\n  {line}" for line in said.strip().splitlines()[-25:])
        raise ProcessError(f"it does not pass {what}. {remedy}{last}")
    progress.info("%s", f"it passes. {report}".strip())
    return what
