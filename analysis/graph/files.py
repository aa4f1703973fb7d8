"""Finding a graph's file, and telling its format by its content."""

import os
import re
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from recqual.analysis import protos
from recqual.analysis.errors import InputError
from recqual.analysis.graph.text_fields import check_field_names
from recqual.analysis.text import decode

_MAX_BYTES = 2 << 30  # protobuf's own limit
MAX_TEXT_BYTES = 256 << 20  # text is parsed a hundred times as slowly
_FIRST_WORD = re.compile(r"(?:\s|#[^\n]*+)*+(\w++)\s*+[:{<]")
_HEAD_BYTES = 4 << 20  # the first word is looked for in these
_TEXT_FORMATS = {
    **dict.fromkeys(["saved_model_schema_version", "meta_graphs"], protos.SavedModel),
    **dict.fromkeys(["node", "library", "versions"], protos.GraphDef),
    **dict.fromkeys(["meta_info_def", "graph_def"], protos.MetaGraphDef),
}


def find_saved_model(folder: str | os.PathLike[str]) -> Path:
    """The folder that holds saved_model.pb: DIR, or the highest version in DIR[/saved_model]."""
    folder = Path(folder)
    if not folder.is_dir():
        state = "is not a folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {state}: give the folder that holds saved_model.pb")
    try:
        for base in filter(Path.is_dir, (folder, folder / "saved_model")):
            versions = [child for child in base.iterdir() if child.name.isdecimal()]
            for candidate in base, *sorted(versions, key=lambda v: -int(v.name)):
                if _file_in(candidate):
                    return candidate
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}") from None
    raise InputError(
        f"{folder} holds no saved_model.pb, nor does a numbered folder in it or in its "
        "saved_model/: give the folder that the model was exported to"
    )


def _file_in(folder: Path) -> Path | None:
    return next(
        filter(Path.is_file, (folder / "saved_model.pb", folder / "saved_model.pbtxt")), None
    )


def read_meta_graphs(path: Path) -> tuple[Path, list[Any]]:
    """A SavedModel's folder and MetaGraphDefs, or any other graph's file and its one."""
    file = _file_in(find_saved_model(path)) if path.is_dir() else path
    if file is None or not file.is_file():
        raise InputError(f"{path} does not exist or is no file: give a SavedModel or a GraphDef")
    try:
        if file.stat().st_size >= _MAX_BYTES:
            raise InputError(f"{file} is over 2 GB, which no graph can be: give saved_model.pb")
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}") from None
    for message in _readings(data, file):
        is_saved_model = isinstance(message, protos.SavedModel)
        if isinstance(message, protos.GraphDef):
            message = protos.MetaGraphDef(graph_def=message)
        metas = message.meta_graphs if is_saved_model else [message]
        if any(node.name and node.op for meta in metas for node in meta.graph_def.node):
            return file.parent if is_saved_model else file, list(metas)
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{file} is a Git LFS pointer, not the graph: run `git lfs pull`")
    raise InputError(
        f"{file} is neither a SavedModel nor a GraphDef, or is empty or cut short: "
        "export or copy it again"
    )


def _readings(data: bytes, file: Path) -> list[Any]:
    """Each message that the bytes parse as. Binary protobuf does not name its type."""
    word = _FIRST_WORD.match(decode(data[:_HEAD_BYTES], errors="replace"))
    if word and word[1] in _TEXT_FORMATS:
        if len(data) > MAX_TEXT_BYTES:
            raise InputError(
                f"{file} is over {MAX_TEXT_BYTES >> 20} MB of text: export it as binary"
            )
        message = _TEXT_FORMATS[word[1]]()
        try:
            text = decode(data)
            text_format.Parse(text, message, descriptor_pool=protos.POOL, allow_unknown_field=True)
            check_field_names(text, message.DESCRIPTOR)
        except (text_format.ParseError, ValueError, RecursionError) as error:
            cause = str(error)[:200]
            raise InputError(f"{file} is a damaged text graph ({cause}): export it again") from None
        return [message]
    readings = []
    for kind in protos.SavedModel, protos.GraphDef, protos.MetaGraphDef:
        try:
            readings.append(kind.FromString(data))
        except DecodeError:
            continue
    return readings
