"""`recqual report`"""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from recqual.core.results.record import Record
from recqual.core.results.verdict import ExitCode


def report(run: Annotated[Path, typer.Argument(help="A run's folder.")]) -> None:
    """Draw a run's reports again, print its summary, and exit with its code."""
    from recqual.reports.draw import draw, summary

    verdict = draw(run)
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(summary(Record.read(run), shutil.get_terminal_size().columns, colour))
    # To typer 2 is wrong usage, and 130 an interruption. `main` turns both into our codes.
    raise typer.Exit(130 if verdict.exit_code == ExitCode.INTERRUPTED else verdict.exit_code)
