"""The folder in which recqual keeps settings, families, builds and runs."""

import contextlib
import fcntl
import functools
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

SETTINGS_FILE = "recqual.toml"
RUN_POINTER = "run-folder"
SCRATCH_MARK = ".made-by-recqual"


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Workspace":
        """The nearest folder at or above `folder` with a recqual.toml; else `folder` itself."""
        marked = (each for each in (folder, *folder.parents) if (each / SETTINGS_FILE).is_file())
        return cls(next(marked, folder))

    @property
    def settings_file(self) -> Path:
        return self.root / SETTINGS_FILE

    @property
    def modelzoo(self) -> Path:
        return self.root / "modelzoo"

    @property
    def runs(self) -> Path:
        return self.root / "reports" / "runs"

    @property
    def tmp(self) -> Path:
        """Scratch space, for `use_scratch`. The root disk of a benchmark machine is often full."""
        return self.root / "tmp" / "recqual-scratch"

    @property
    def kept(self) -> Path:
        """A folder for each run, with what it needs and must not hand over."""
        return self.tmp / "runs"

    def results(self, model: str) -> Path:
        return self.modelzoo / model / "result"

    def cases(self, model: str) -> Path:
        return self.modelzoo / model / "cases"

    def fitted_cases(self, model: str) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.cases(model).glob("[!.]*.toml"))}


def use_scratch(tmp: Path) -> Path:
    """Make and mark it. `recqual clean` keeps out of the workspace until this process ends."""
    with contextlib.suppress(FileExistsError):
        tmp.mkdir(parents=True)
        shutil.copymode(tmp.parent, tmp)  # which may be open to a container's user
    if not (tmp / SCRATCH_MARK).exists():
        # It may be a link to a larger disk. The mark lists what was there, which is not recqual's.
        theirs = "".join(f"{each.name}\n" for each in tmp.iterdir() if each.name != "hypothesis")
        with contextlib.suppress(FileExistsError), (tmp / SCRATCH_MARK).open("x") as mark:
            mark.write(theirs)
    _hold(tmp / SCRATCH_MARK)
    return tmp


@functools.cache
def _hold(mark: Path) -> None:
    with contextlib.suppress(OSError):  # the file system has no such locks
        fcntl.flock(os.open(mark, os.O_RDONLY), fcntl.LOCK_SH)


def shown(path: Path) -> str:
    """A path for a message: relative if it lies below the working folder."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
