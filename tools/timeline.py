"""`recqual timeline`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from recqual.core.files import write_text


def timeline(
    file: Annotated[Path, typer.Argument(help="A .runmeta.pb that a server wrote.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Else beside it.")] = None,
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
