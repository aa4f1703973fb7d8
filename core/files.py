"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from recqual.core.config.workspace import shown
from recqual.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once the block has ended without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_new_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Add all these files to `folder`, in this order, or none. What is there stays as it is."""
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise InputError(
            f"{shown(folder)} already has {', '.join(taken)}, so nothing was written. "
            f"Choose another name, or move {'them' if taken[1:] else 'it'} away."
        )
    with ExitStack() as undo:
        for name, content in files.items():
            path = folder / name
            for parent in reversed(path.parents):
                if not os.path.lexists(parent):
                    parent.mkdir(exist_ok=True)  # another command may make it too
                    undo.callback(parent.rmdir)
                elif not parent.is_dir():
                    raise InputError(f"{shown(parent)} is not a folder. Move it away.")
            # Exclusive, in case another process has made the file since the look above.
            with path.open("xb") as file:
                undo.callback(path.unlink)
                file.write(content)
        undo.pop_all()
