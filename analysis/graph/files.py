"""Finding a graph's file, and telling its format by its content."""

import contextlib
import os
import re
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from recqual.analysis import protos
from recqual.analysis.errors import InputError
from recqual.analysis.quoting import shortened
from recqual.analysis.text import decode
from recqual.worker.runtime import is_onnx

_MAX_BYTES = 2 << 30  # protobuf's own limit
MAX_TEXT_BYTES = 256 << 20  # text is parsed a hundred times as slowly
_FIRST_WORD = re.compile(r"(?:\s|#[^\n]*+)*+(\w++)\s*+[:{<]")
_HEAD_BYTES = 4 << 20  # the first word is looked for in these
_TEXT_FORMATS = {
    **dict.fromkeys(["saved_model_schema_version", "meta_graphs"], protos.SavedModel),
    **dict.fromkeys(["node", "library", "versions"], protos.GraphDef),
    **dict.fromkeys(["meta_info_def", "graph_def"], protos.MetaGraphDef),
}
_TOKEN = re.compile(
    r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|#.*+|(\w++)(?:\s*+(?=[:{<])|())|([{}<>])"""
)
_LATER_FIELD = re.compile(r"experimental_\w+|(?:float|int|uint)\d+\w*_val")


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


def find_model(path: Path) -> Path:
    """The same, or else a file for ONNX Runtime."""
    if not is_onnx(path):
        return find_saved_model(path)
    if not path.is_file():
        raise InputError(f"{path} does not exist or is not a file: give the .onnx file")
    return path


def _file_in(folder: Path) -> Path | None:
    files = folder / "saved_model.pb", folder / "saved_model.pbtxt"
    return next(filter(Path.is_file, files), None)


def _graph_in(folder: Path) -> Path | None:
    """Its SavedModel, or else its only graph, such as a checkpoint's."""
    try:
        return _file_in(find_saved_model(folder))
    except InputError:
        if len(metas := list(folder.glob("*.meta"))) != 1:
            raise
        return metas[0]


def read_meta_graphs(path: Path) -> tuple[Path, list[Any]]:
    """A SavedModel's folder and MetaGraphDefs, or any other graph's file and its one."""
    file = _graph_in(path) if path.is_dir() else path
    if file is None or not file.is_file():
        raise InputError(f"{path} does not exist or is not a file: give a SavedModel or a GraphDef")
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
    if len(data) > MAX_TEXT_BYTES and file.suffix == ".pbtxt":
        raise _too_much_text(file)
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{file} is a Git LFS pointer, not the graph: run `git lfs pull`")
    raise InputError(
        f"{file} is neither a SavedModel nor a GraphDef, or is empty or cut short: "
        "export or copy it again"
    )


def _too_much_text(file: Path) -> InputError:
    return InputError(f"{file} is over {MAX_TEXT_BYTES >> 20} MB of text: export it as binary")


def _readings(data: bytes, file: Path) -> list[Any]:
    """Each message that the bytes parse as. Binary protobuf does not name its type."""
    word = _FIRST_WORD.match(decode(data[:_HEAD_BYTES], errors="replace"))
    if word and word[1] in _TEXT_FORMATS:
        if len(data) > MAX_TEXT_BYTES:
            raise _too_much_text(file)
        message = _TEXT_FORMATS[word[1]]()
        try:
            text = decode(data)
            text_format.Parse(text, message, descriptor_pool=protos.POOL, allow_unknown_field=True)
            check_field_names(text, message.DESCRIPTOR)
        except (text_format.ParseError, ValueError, RecursionError) as error:
            cause = shortened(str(error), 200)
            raise InputError(f"{file} is a damaged text graph ({cause}): export it again") from None
        return [message]
    readings = []
    for kind in protos.SavedModel, protos.GraphDef, protos.MetaGraphDef:
        with contextlib.suppress(DecodeError):
            readings.append(kind.FromString(data))
    return readings


def check_field_names(text: str, descriptor: Any) -> None:
    """Raises ValueError for an unknown field whose name is nearly that of a known one.

    A field of a later TensorFlow is skipped. But so would `inputs:` be, and an edge with it.
    """
    within, opens = [descriptor], None
    for token in _TOKEN.finditer(text):
        name, is_value, bracket = token[1], token[2] is not None, token[3]
        if bracket in ("{", "<"):
            within.append(opens)
        elif bracket and len(within) > 1:
            opens = within.pop()  # the next of a list is of the same type
        elif name and not is_value:
            field = within[-1].fields_by_name.get(name) if within[-1] else None
            opens = field.message_type if field else None
            if within[-1] and not field and (meant := _meant(name[:100], within[-1])):
                line = text.count("\n", 0, token.start()) + 1
                raise ValueError(f"line {line} has the field `{name}`: did you mean `{meant}`?")


@cache
def _meant(name: str, descriptor: Any) -> str | None:
    known = [] if _LATER_FIELD.fullmatch(name) else list(descriptor.fields_by_name)
    return next(iter(get_close_matches(name.lower(), known, n=1, cutoff=0.75)), None)
