"""`recqual inspect`"""

import json
import shutil
from pathlib import Path
from typing import Annotated

import typer

_WIDEST = 100


def inspect(
    graph: Annotated[Path, typer.Argument(help="A SavedModel's folder or file, or a GraphDef.")],
    outputs: Annotated[
        str | None, typer.Option(metavar="A,B", help="Output keys or tensors; else the graph's.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
) -> None:
    """Read a graph without TensorFlow: its signature, ops, features, layers and storage."""
    from recqual.analysis.graph import read_graph
    from recqual.analysis.inspection.summary import summarise

    names = [name.strip() for name in (outputs or "").split(",") if name.strip()]
    summary = summarise(read_graph(graph, names))
    if as_json:
        print(json.dumps(summary.as_json(), indent=2))
        return

    from recqual.reports.inspection import sections
    from recqual.reports.renderers import terminal

    print(terminal.render(sections(summary), min(shutil.get_terminal_size().columns, _WIDEST)))
