"""The commands that read runs: `recqual report`, `compare`, `history` and `notes`."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.settings import OPTIONS
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError
from recqual.core.files import write_text
from recqual.core.results.record import RECORD_FILE, Record
from recqual.core.results.verdict import ExitCode
from recqual.hosts.host import file_name
from recqual.tools.shared import option

_MARGIN = OPTIONS["margin"].default


def report(run: Annotated[Path, typer.Argument(help="A run's folder.")]) -> None:
    """Draw a run's reports again, print its summary, and exit with its code."""
    from recqual.reports.draw import draw, summary

    verdict = draw(run)
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(summary(Record.read(run), shutil.get_terminal_size().columns, colour))
    # To typer 2 is wrong usage, and 130 an interruption. `main` turns both into our codes.
    raise typer.Exit(130 if verdict.exit_code == ExitCode.INTERRUPTED else verdict.exit_code)


def compare(
    a: Annotated[Path, typer.Argument(help="A run's folder: the baseline.")],
    b: Annotated[Path, typer.Argument(help="The run to compare with it.")],
    out: Annotated[Path | None, option("FILE", "A page (.html) or Markdown (.md).")] = None,
    allow_unlike: Annotated[
        bool, typer.Option("--allow-unlike", help="Even if model, data or load differ.")
    ] = False,
    margin: Annotated[float, option("PCT", "The least difference that matters.")] = _MARGIN,
) -> None:
    """Compare two runs, in the terminal and in one file."""
    from recqual.core.results.runs import compare_runs
    from recqual.reports import two_runs
    from recqual.reports.renderers import html, markdown, terminal

    if not 0 < margin < 100:
        raise InputError(f"--margin: must be over 0 and under 100, not {margin:g}.")
    before, after = Record.read(a), Record.read(b)
    if before.started == after.started:
        raise InputError(f"{a} and {b} are the same run, {after.started.run_id}. Name two.")
    name = file_name(f"{before.started.run_id}-vs-{after.started.run_id}")
    out = out or Workspace.around(Path.cwd()).runs / f"{name}.html"
    if out.suffix not in (".html", ".md") or out.is_dir():
        raise InputError(f"--out: {out} is not an HTML or Markdown file. End it in .html or .md.")
    if any(out.parent.resolve().is_relative_to(folder.resolve()) for folder in (a, b)):
        raise InputError(f"{out} is in a run's folder, which must stay as it is. Use --out.")
    runs = compare_runs(before, after, allow_unlike)
    is_page = out.suffix == ".html"
    document = two_runs.document(runs, margin, has_pictures=is_page)
    title = f"recqual: {before.started.run_id} and {after.started.run_id}"
    write_text(out, html.page(title, document) if is_page else markdown.render(document) + "\n")
    print(terminal.render(document))
    print(f"Comparison: {out.absolute()}")


def history(
    runs: Annotated[
        list[Path] | None,
        typer.Argument(help="Runs, or folders of them. Default: the workspace's."),
    ] = None,
    out: Annotated[Path | None, option("FILE.html", "Default: reports/runs/history.html.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the series as JSON.")] = False,
) -> None:
    """Show each figure over many runs, and where it stepped."""
    from recqual.core.results.history import read_history
    from recqual.reports import history as shown
    from recqual.reports.renderers import html, terminal

    own = Workspace.around(Path.cwd()).runs
    if out and (out.is_dir() or out.suffix not in (".html", ".json" if as_json else ".html")):
        raise InputError(
            f"--out: give a name that ends in .html, or in .json with --json, not {out}."
        )
    if out and (out.parent / RECORD_FILE).exists():
        raise InputError(f"--out: {out} is in a run's folder, which must stay as it is.")
    found = read_history(runs or [own])
    if not found.runs:
        why = "".join(
            f"\n  {folder}: {why}" for folder, why in list(found.passed_over.items())[:12]
        )
        raise InputError(f"no finished run with figures is there. Make one with -m serving.{why}")
    if page := out or (None if as_json else own / "history.html"):
        is_json = page.suffix == ".json"
        text = (
            shown.as_json(found) if is_json else html.page("recqual history", shown.document(found))
        )
        write_text(page, text)
    if not as_json:
        print(terminal.render(shown.document(found)))
    is_printed = as_json and not (page and page.suffix == ".json")
    print(shown.as_json(found) if is_printed else f"History: {page and page.absolute()}")


def notes(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    into: Annotated[Path, option("FILE", "The team's Markdown notes.")],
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
