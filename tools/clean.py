"""`recqual clean`"""

import contextlib
import os
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.workspace import Workspace, shown
from recqual.core.errors import InputError, suggestion
from recqual.core.results.record import RECORD_FILE, Record
from recqual.hosts.machine_lock import claim_folder


def clean(
    runs: Annotated[
        list[Path] | None, typer.Argument(help="Delete these runs instead, by id or folder.")
    ] = None,
    older_than: Annotated[
        float | None, typer.Option(metavar="DAYS", min=0, help="Delete runs of this age instead.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the sizes.")] = False,
) -> None:
    """Remove builds, scratch files, and finished runs' inputs and raw logs. Results stay."""
    from recqual.builders import cleaning

    with cleaning.alone_in(workspace := Workspace.around(Path.cwd())):
        _clean(workspace, runs, older_than, dry_run)


def _clean(
    workspace: Workspace, runs: list[Path] | None, older_than: float | None, dry_run: bool
) -> None:
    from recqual.builders import cleaning
    from recqual.reports import document as doc
    from recqual.reports import units
    from recqual.reports.renderers import terminal

    every = cleaning.run_folders(workspace)
    doomed = [_named(each, workspace, every) for each in runs or ()]
    doomed += [run for run in every if older_than is not None and _age_days(run) > older_than]
    doomed = list(dict.fromkeys(doomed))
    kept = [run for run in every if run not in doomed]
    for run in every:
        os.close(claim_folder(run, f"{shown(run)} is still running. Wait for it."))
    inputs = cleaning.kept_by_runs(workspace)
    groups = {
        f"Run {run.name}, with its results": [run, *(p for p in inputs if p.name == _id_of(run))]
        for run in doomed
    }
    if not runs and older_than is None:
        groups = {
            "Builds and fetched files": cleaning.builds(workspace),
            "Finished runs' inputs and raw logs": [p for p, run in inputs.items() if not run],
            "Scratch files": cleaning.scratch(workspace),
        }
    sizes = cleaning.freed_bytes(groups.values())
    rows = [
        [what, str(len(paths)), units.size(size)]
        for (what, paths), size in zip(groups.items(), sizes, strict=True)
    ]
    table = rows and doc.Table(rows, headers=["What", *doc.numbers("Folders", "Frees")])
    print(terminal.render(table or "No run is that old."))
    for path in () if dry_run else (path for paths in groups.values() for path in paths):
        cleaning.remove(path)
    freed = units.size(sum(sizes))
    print(f"Would free {freed}. Nothing was removed." if dry_run else f"Freed {freed}.")
    if kept:
        print(f"The results of {units.counted(len(kept), 'run')} stay.")
    for run in () if doomed else filter(None, inputs.values()):
        print(f"The inputs of {shown(run)} stay for --resume, until that folder is deleted.")


def _named(given: Path, workspace: Workspace, every: list[Path]) -> Path:
    for folder in given, workspace.runs / given:
        if (folder / RECORD_FILE).is_file():
            # --run-dir may name any folder, which then holds more than the run.
            if own := [run for run in every if run.samefile(folder)]:
                return own[0]
            raise InputError(f"{given} is not in {shown(workspace.runs)}. Delete it yourself.")
    if own := [run for run in every if _id_of(run) == str(given)]:
        return own[0]
    raise InputError(
        f"{given} is not a run. {suggestion(given.name, (r.name for r in every[-10:]))}"
    )


def _id_of(run: Path) -> str | None:
    with contextlib.suppress(InputError):
        return Record.read(run).started.run_id
    return None


def _age_days(run: Path) -> float:
    """By its record, since a copy has new file times. 0 if that cannot be read."""
    try:
        started = datetime.fromisoformat(Record.read(run).started.time)
    except (InputError, ValueError):
        return 0
    return (datetime.now().astimezone() - started.astimezone()) / timedelta(days=1)
