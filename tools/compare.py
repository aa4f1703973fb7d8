"""`recqual compare`"""

from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.settings import OPTIONS
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError
from recqual.core.files import write_text
from recqual.core.results.record import Record
from recqual.hosts.host import file_name


def compare(
    a: Annotated[Path, typer.Argument(help="A run's folder: the baseline.")],
    b: Annotated[Path, typer.Argument(help="The run to set against it.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A page (.html) or Markdown (.md).")
    ] = None,
    allow_unlike: Annotated[
        bool, typer.Option("--allow-unlike", help="Even if model, data or load differ.")
    ] = False,
    margin: Annotated[
        float, typer.Option(metavar="PCT", help="The least difference that matters.")
    ] = OPTIONS["margin"].default,
) -> None:
    """Set two runs side by side, in the terminal and in one file."""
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
        raise InputError(f"--out: {out} is no HTML or Markdown file. End it in .html or .md.")
    if any(out.parent.resolve().is_relative_to(folder.resolve()) for folder in (a, b)):
        raise InputError(f"{out} lies in a run's folder, which must stay as it is. Use --out.")
    runs = compare_runs(before, after, allow_unlike)
    document = two_runs.document(runs, margin, has_pictures=out.suffix == ".html")
    title = f"recqual: {before.started.run_id} and {after.started.run_id}"
    is_page = out.suffix == ".html"
    write_text(out, html.page(title, document) if is_page else markdown.render(document) + "\n")
    print(terminal.render(document))
    print(f"Comparison: {out.absolute()}")
