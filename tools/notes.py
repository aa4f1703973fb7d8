"""`recqual notes`"""

from pathlib import Path
from typing import Annotated

import typer

from recqual.core.errors import InputError
from recqual.core.results.record import RECORD_FILE, Record


def notes(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    into: Annotated[Path, typer.Option(metavar="FILE", help="The team's Markdown notes.")],
) -> None:
    """Write or replace a section of build notes for each model of a run."""
    from recqual.reports.notes.marked import write_sections
    from recqual.reports.notes.sections import sections

    written = sections(Record.read(run))
    if not written:
        raise InputError(f"{run}: this run has no model to write about. Name another run.")
    if into.name == RECORD_FILE:
        raise InputError(f"--into: {into} is a run's record. Name a Markdown file.")
    for model, what in write_sections(into, written).items():
        print(f"{into}: {model} {what}")
