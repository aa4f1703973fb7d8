"""The folder in which recqual keeps settings, families, builds and runs."""

from dataclasses import dataclass
from pathlib import Path

SETTINGS_FILE = "recqual.toml"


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
        """Scratch space. The root disk of a benchmark machine is often full."""
        return self.root / "tmp"

    def results(self, model: str) -> Path:
        return self.modelzoo / model / "result"

    def cases(self, model: str) -> Path:
        return self.modelzoo / model / "cases"

    def fitted_cases(self, model: str) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.cases(model).glob("[!.]*.toml"))}


def shown(path: Path) -> str:
    """A path for a message: relative if it lies below the working folder."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
