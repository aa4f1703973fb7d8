"""A family's private interpreters, which its `prepare_environment.py` makes."""

import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from recqual.core.config.workspace import shown
from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.core.files import write_text
from recqual.hosts import staging
from recqual.hosts.host import Host, progress
from recqual.hosts.process import Launch

SCRIPT = "prepare_environment.py"
_ROLES = ("build", "reference")


@dataclass(frozen=True)
class Interpreters:
    """None is recqual's own interpreter."""

    build: str | None
    reference: str | None  # only if the family has one for that purpose
    build_container: str | None = None  # where `build` lies. A family's own are on the host.


def has_own_environment(family: Family) -> bool:
    return family.is_declared and (family.folder / SCRIPT).is_file()


def family_interpreters(host: Host, family: Family) -> Interpreters:
    settings = host.settings
    if not has_own_environment(family):
        return Interpreters(settings.build_python, None, settings.build_container)
    recipe = [family.folder / SCRIPT, *family.folder.glob("requirements*.txt")]
    version = staging.digest({path.name: path.read_bytes() for path in recipe})
    folder = host.workspace.results(family.name) / f"environment-{version}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    # A virtual environment cannot be renamed, so a file written last says that it is whole.
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not (folder / "ready").is_file():
            _make(host, family, folder)
            write_text(folder / "ready", "")
    build, reference = (str(path) if path.exists() else None for path in _pythons(folder))
    if build is None:
        return Interpreters(settings.build_python, reference, settings.build_container)
    if settings.build_container:
        where = f"not in container {settings.build_container}"
        host.note(f"It is built in the environment of its {SCRIPT}, {where}.", family.name)
    return Interpreters(build, reference)


def _pythons(folder: Path) -> list[Path]:
    return [folder / role / "bin" / "python" for role in _ROLES]


def _make(host: Host, family: Family, folder: Path) -> None:
    progress.info("%s: preparing its environment", family.name)
    script = family.folder / SCRIPT
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    before = _common_packages()
    log = host.new_folder(family.name, "environment") / "prepare.log"
    launch = Launch(f"{family.name}'s {SCRIPT}", [sys.executable, "-B", script, folder], log)
    with host.launcher.start(launch) as process:
        if process.wait(host.settings.step_timeout):
            raise process.failure(process.ending())
    if changed := sorted(before ^ _common_packages()):
        raise InputError(
            f"{shown(script)} changed the common environment: {', '.join(changed)}. "
            "Undo that, and install only into the folder that the script is given."
        )
    if not any(path.exists() for path in _pythons(folder)):
        raise InputError(
            f"{shown(script)} made no interpreter. Create FOLDER/build or FOLDER/reference as a "
            "virtual environment, FOLDER being the script's argument."
        )


def _common_packages() -> set[str]:
    return {path.stem for path in Path(sysconfig.get_path("purelib")).glob("*.dist-info")}
