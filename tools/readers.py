"""The commands that read TensorFlow's files: `recqual inspect` and `timeline`.

They need no settings and no record, whose models take longer to import than the work takes.
"""

import json
import shutil
from pathlib import Path
from typing import Annotated

import typer

from recqual.core.files import write_text

_WIDEST = 100


def inspect(
    graph: Annotated[Path, typer.Argument(help="A SavedModel's folder or file, or a GraphDef.")],
    outputs: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Output keys or tensors. Default: the graph's."),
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


def timeline(
    file: Annotated[Path, typer.Argument(help="A .runmeta.pb that a server wrote.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: beside the input.")
    ] = None,
) -> None:
    """Turn a server's timeline into a Chrome trace, and print time by op."""
    from recqual.analysis.timeline import read_timeline

    trace = read_timeline(file)
    out = out or file.with_name(file.name.removesuffix(".pb").removesuffix(".runmeta") + ".json")
    write_text(out, json.dumps(trace.chrome_trace()))
    times = trace.time_by_op()
    total_us, width = sum(each.total_us for each in times), max(len(each.op) for each in times)
    print(f"{'Op':{width}}  Count        ms   Share")
    for each in times:
        share = each.total_us / total_us
        print(f"{each.op:{width}}  {each.count:5}  {each.total_us / 1000:8.3f}  {share:6.1%}")
    print(f"Chrome trace: {out}")
