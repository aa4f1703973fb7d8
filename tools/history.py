"""`recqual history`"""

from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError
from recqual.core.files import write_text
from recqual.core.results.record import RECORD_FILE


def history(
    runs: Annotated[
        list[Path] | None, typer.Argument(help="Runs, or folders of them. Else the workspace's.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Else reports/runs/history.html.")
    ] = None,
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
        raise InputError(f"--out: {out} lies in a run's folder, which must stay as it is.")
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
