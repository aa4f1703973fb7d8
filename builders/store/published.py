"""Finding what a store holds under a model's name: by its manifest, or else by its looks."""

import io
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeInt, ValidationError, model_validator

from recqual.analysis.wording import some
from recqual.builders.store.base import Checksum, Kind, Store, StoreError, checksum_of, is_plain
from recqual.core.errors import InputError, suggestion, wrong_format
from recqual.core.results.entries import Data

MODEL_PART = re.compile(r"saved_model\.pb.*|fingerprint\.pb|(variables|assets|assets\.extra)(/.*)?")
_LARGEST_MANIFEST = 16 << 20
_GRAPH = re.compile(r"(?:(.*)/)?saved_model\.pb(?:txt)?")
_TSV = re.compile(r".*\.tsv(\.gz)?", re.IGNORECASE)
_FLAT_TSV = re.compile(r"([^/]+)\.tsv(\.gz)?", re.IGNORECASE)
_ARCHIVE = re.compile(
    r"[._-](part|chunk|split)[._-]?(\d+|[a-z]{2})\b|\.(\d{2,3}|z\d\d|a[a-z])$|\.(tar|tgz|zip|7z)\b",
    re.IGNORECASE,
)
_SHARD = re.compile(r"(.*variables/variables)\.(?:index|data-\d+-of-(\d{1,5}))")


class NotPublished(InputError):
    """The store has nothing of this kind under that name."""


@dataclass(frozen=True)
class PublishedFile:
    path: str  # below the model's folder
    size: int
    checksum: Checksum
    pieces: list[tuple[str, int]]  # the store's files that make it up, and their sizes

    def is_at(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        with path.open("rb") as file:
            return checksum_of(file, self.size, self.checksum.algorithm) == self.checksum.value


FORMAT = 1


def _plain(path: str) -> str:
    if not is_plain(path):
        raise ValueError(f"{path!r} points outside the folder")
    return path


class Part(Data):
    path: Annotated[str, AfterValidator(_plain)]  # relative to the manifest
    bytes: NonNegativeInt
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class File(Part):
    parts: list[Part] = []  # if there are any, the store holds them in place of the file

    @model_validator(mode="after")
    def _parts_add_up(self) -> Self:
        if self.parts and sum(part.bytes for part in self.parts) != self.bytes:
            raise ValueError(f"the parts of {self.path} do not add up to it")
        return self


class Manifest(Data):
    """The list of an upload's files. It is stored, so every later release must read it."""

    format: int = FORMAT
    kind: Kind
    name: str
    recqual: str = ""  # the version that wrote it
    checked: str = ""  # what it passed before the upload
    files: list[File] = Field(min_length=1)


@dataclass(frozen=True)
class Published:
    kind: Kind
    name: str
    place: str  # for people
    files: list[PublishedFile]
    manifest: Manifest | None
    left_over: list[str]  # by an earlier upload

    @property
    def units(self) -> list[str]:
        """What is replaced as a whole: the SavedModel's folder, or each TSV."""
        paths = [file.path for file in self.files]
        return [_model_folder(paths) or ""] if self.kind == "model" else paths

    def destinations(self, root: Path) -> list[Path]:
        return [root.resolve() / self.name / unit for unit in self.units]

    def missing_files(self, root: Path) -> list[PublishedFile]:
        return [file for file in self.files if not file.is_at(root / self.name / file.path)]


def find_published(store: Store, kind: Kind, name: str) -> Published:
    layouts = {folder: _below(store, folder) for folder in (name, f"modelzoo/{name}")}
    for folder, sizes in layouts.items():
        if manifest_name(kind) in sizes:
            return _by_manifest(store, kind, name, folder, sizes)
    for folder, sizes in layouts.items():
        if paths := _by_looks(kind, sizes, f"{store.name}/{folder}"):
            stored = ((path, f"{folder}/{path}", sizes[path]) for path in paths)
            files = [PublishedFile(p, n, store.checksum(at), [(at, n)]) for p, at, n in stored]
            return Published(kind, name, f"{store.name}/{folder}", files, None, [])
    for path, size in sorted(store.sizes().items()) if kind == "dataset" else ():
        if (flat := _FLAT_TSV.fullmatch(path)) and flat[1] == name:
            file = PublishedFile(path, size, store.checksum(path), [(path, size)])
            return Published(kind, name, f"{store.name}/{path}", [file], None, [])
    for folder, sizes in layouts.items():
        if kind == "model" or manifest_name("model") not in sizes:
            others = [path for path in sizes if kind == "dataset" or ".tsv" not in path]
            _refuse_archives(others, f"{store.name}/{folder}")
    names = _names(store, kind)
    known = suggestion(name, names) if names else f"It has no {kind} at all."
    raise NotPublished(f"{store.name} has no {kind} `{name}`. {known}")


def left_over(manifest: Manifest, stored: Collection[str]) -> list[str]:
    """Files that stand where this upload's do, and are no part of it."""
    used = {part.path for file in manifest.files for part in file.parts or [file]}
    paths = [file.path for file in manifest.files]
    if manifest.kind == "model":
        own = re.escape(f"{_model_folder(paths)}/") + ".*"
    else:
        unpacked = (re.escape(path.removesuffix(".gz")) for path in paths)
        own = f"({'|'.join(unpacked)})" + r"(\.gz)?(\.part-\d+-of-\d+)?"
    return sorted(path for path in stored if path not in used and re.fullmatch(own, path))


def _below(store: Store, folder: str) -> dict[str, int]:
    sizes = store.sizes(folder)
    for path in sizes:
        if not is_plain(path):
            raise StoreError(
                f"{store.name} lists {path!r}, which is not a safe name. Remove it there."
            )
    return {path.removeprefix(f"{folder}/"): size for path, size in sizes.items()}


def _by_manifest(
    store: Store, kind: Kind, name: str, folder: str, sizes: dict[str, int]
) -> Published:
    place, own_name, text = f"{store.name}/{folder}", manifest_name(kind), io.BytesIO()
    if sizes[own_name] <= _LARGEST_MANIFEST:
        store.read(f"{folder}/{own_name}", 0, text)
    manifest = read_manifest(text.getvalue(), f"{place}/{own_name}")
    paths = [file.path for file in manifest.files]
    if manifest.kind != kind or _by_looks(kind, paths, place) != sorted(paths):
        raise StoreError(f"{place}/{own_name} does not list one {kind}. Upload it again.")
    files = []
    for file in manifest.files:
        for part in file.parts or [file]:
            if sizes.get(part.path) != part.bytes:
                state = f"has {sizes[part.path]:,}" if part.path in sizes else "is missing"
                raise StoreError(
                    f"{place}/{part.path} should have {part.bytes:,} bytes, and {state}. "
                    "Upload it again."
                )
        pieces = [(f"{folder}/{part.path}", part.bytes) for part in file.parts or [file]]
        files.append(PublishedFile(file.path, file.bytes, Checksum("sha256", file.sha256), pieces))
    return Published(kind, name, place, files, manifest, left_over(manifest, sizes))


def _by_looks(kind: Kind, paths: Collection[str], place: str) -> list[str]:
    if kind == "dataset":
        return sorted(filter(_TSV.fullmatch, paths))
    if (folder := _model_folder(paths)) is None:
        return []
    top = f"{folder}/" if folder else ""
    own = sorted(p for p in paths if p.startswith(top) and MODEL_PART.fullmatch(p, len(top)))
    _refuse_archives([path for path in own if "assets" not in path], place)
    _require_all_shards(own, place)
    return own


def _model_folder(paths: Collection[str]) -> str | None:
    """The SavedModel nearest the top, and there the highest version."""

    def rank(folder: PurePosixPath) -> tuple[int, int, PurePosixPath]:
        return len(folder.parts), -int(folder.name) if folder.name.isdecimal() else 0, folder

    found = [graph[1] or "" for graph in map(_GRAPH.fullmatch, paths) if graph]
    return min(found, key=lambda folder: rank(PurePosixPath(folder)), default=None)


def _require_all_shards(paths: Collection[str], place: str) -> None:
    """Without a manifest, this is the one sign of an upload that was cut short."""
    if found := list(filter(None, map(_SHARD.fullmatch, paths))):
        stem, count = found[0][1], min((int(each[2]) for each in found if each[2]), default=1)
        wanted = [f"{stem}.index", *(f"{stem}.data-{n:05}-of-{count:05}" for n in range(count))]
        if missing := [path for path in wanted if path not in paths]:
            raise StoreError(f"{place} is incomplete: it lacks {missing[0]}. Upload it again.")


def _refuse_archives(paths: Collection[str], place: str) -> None:
    if pieces := sorted(filter(_ARCHIVE.search, paths)):
        raise StoreError(
            f"{place} holds a split archive or a packed one, with no manifest: {some(pieces)}. "
            "recqual cannot read that. Unpack it with the tool that made it, and upload it with "
            "recqual."
        )


def _names(store: Store, kind: Kind) -> list[str]:
    names = set()
    for path in filter(is_plain, store.sizes()):
        name, _, rest = path.removeprefix("modelzoo/").partition("/")
        if rest == manifest_name(kind) or (_GRAPH if kind == "model" else _TSV).fullmatch(rest):
            names.add(name)
        elif kind == "dataset" and (flat := _FLAT_TSV.fullmatch(path)):
            names.add(flat[1])
    return sorted(names)


def manifest_name(kind: Kind) -> str:
    return f"{kind}.manifest.json"


def read_manifest(text: bytes, place: str) -> Manifest:
    try:
        values = json.loads(text)
        if (version := values.get("format")) != FORMAT:
            raise StoreError(f"{place}: {wrong_format(version, FORMAT)}")
        return Manifest.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        why = f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
    except (ValueError, AttributeError, RecursionError):
        why = "it is not a JSON object"
    raise StoreError(f"{place} is damaged: {why}. Upload it again.")
