"""Copies of the worker and of a family, from which another interpreter can run them."""

import hashlib
import tempfile
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path

import recqual.worker
from recqual.core.config.workspace import Workspace, use_scratch
from recqual.core.family import Family

Sources = Mapping[str, bytes]  # contents by relative path

_ENTRY = b"""import os, sys

from recqual.worker.main import main

sys.path.append(os.path.join(os.path.dirname(__file__), "lent"))  # last: its own copy is faster
main()
"""
# These run in pytest, so a change to them cannot change a build.
_NOT_FOR_BUILDING = ("test_*.py", "conftest.py", "reference.py", "benchmark.py")


@cache
def worker_sources() -> Sources:
    folder = Path(recqual.worker.__file__).parent
    paths = (path for path in sorted(folder.rglob("*")) if path.suffix in (".py", ".binpb"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def family_sources(family: Family) -> Sources:
    paths = (path for path in sorted(family.folder.iterdir()) if path.suffix in (".py", ".pb"))
    return {p.name: p.read_bytes() for p in paths if not any(map(p.match, _NOT_FOR_BUILDING))}


def digest(sources: Sources) -> str:
    summed = hashlib.sha256()
    for name, content in sorted(sources.items()):
        summed.update(f"{name}\0{len(content)}\0".encode() + content)
    return summed.hexdigest()[:12]


def stage_worker(workspace: Workspace) -> Path:
    """A folder that `python FOLDER` runs, with nothing of our site-packages on its path."""
    files = {f"recqual/worker/{name}": content for name, content in worker_sources().items()}
    # An interpreter may have only TensorFlow and NumPy. This library also works without its C part.
    lent = [p for p in resources.files("google_crc32c").iterdir() if p.name.endswith(".py")]
    files |= {f"lent/google_crc32c/{path.name}": path.read_bytes() for path in lent}
    return stage(workspace, "worker", files | {"recqual/__init__.py": b"", "__main__.py": _ENTRY})


def stage(workspace: Workspace, name: str, sources: Sources) -> Path:
    folder = use_scratch(workspace.tmp) / f"{name}-{digest(sources)}"
    if all((folder / relative).is_file() for relative in sources) and folder.is_dir():
        return folder
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as partial:
        # File by file, so that two processes may stage at once and a cleaned-out copy is mended.
        for relative, content in sources.items():
            Path(partial, "file").write_bytes(content)
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            Path(partial, "file").replace(folder / relative)
    return folder
