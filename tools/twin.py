"""`recqual twin`"""

import contextlib
import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.configuration import configure
from recqual.core.config.workspace import shown
from recqual.core.errors import InputError
from recqual.core.files import write_new_files
from recqual.hosts.host import Host
from recqual.tools.shared import Config, check_family_name, hiding_remarks, pytest_command

Reference = Annotated[Path, typer.Argument(metavar="GRAPH", help="A SavedModel or a GraphDef.")]
Name = Annotated[str, typer.Option("--name", metavar="M", help="The new family's name.")]
Outputs = Annotated[str, typer.Option(metavar="A,B", help="Output keys or tensors to keep.")]
KeepBiasAdd = Annotated[bool, typer.Option("--keep-bias-add", help="Do not turn it into AddV2.")]
Mappings = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="OP=OTHER", help="A stock op or function for a custom op."),
]


def twin(
    graph: Reference,
    name: Name,
    outputs: Outputs = "",
    keep_bias_add: KeepBiasAdd = False,
    mappings: Mappings = None,
    config: Config = None,
) -> None:
    """Write a family that keeps a graph's live computation. It overwrites nothing."""
    from recqual.analysis.graph.nodes import is_stock
    from recqual.builders.twin.making import make_twin, try_out
    from recqual.builders.twin.refusal import some

    check_family_name(name)
    mapping = dict(map(_pair, mappings or []))
    configuration = configure(Path.cwd(), {}, config)
    workspace = configuration.workspace
    host = Host(configuration, workspace.tmp / "builds", record=lambda _: None)
    wanted = [each.strip() for each in outputs.split(",") if each.strip()]
    with contextlib.closing(host):
        made = make_twin(graph, partial(try_out, host), wanted, mapping, keep_bias_add)
    folder = workspace.modelzoo / name
    write_new_files(folder, made.files)

    declared = made.declaration
    lines = [f"wrote  {shown(folder / file)}" for file in made.files]
    lines += [
        f"Kept {made.live_nodes:,} of {made.reference_nodes:,} nodes. Features: "
        f"{len(declared.features)}; embedding tables: {len(declared.table_shapes())}; "
        f"outputs: {some(declared.contract.outputs)}.",
        f"Contract: {', '.join(f'{op} {count}' for op, count in declared.contract.ops.items())}.",
        "Deviations from the reference:",
        *(f"  {each}" for each in declared.all_deviations()),
        *(f"WARNING: {each}" for each in made.warnings),
    ]
    lines += hiding_remarks(workspace, name)
    lines += [
        f"To do: stock TensorFlow lacks {op} (nodes: {some(nodes)}). "
        f"Map it under [custom_ops] in {shown(folder / 'model.toml')}."
        for op, nodes in made.unmapped.items()
    ]
    lines += [
        f"To do: {target} is no stock op, so write that function in {shown(folder / 'network.py')}."
        for target in dict.fromkeys(mapping.values())
        if not is_stock(target)
    ]
    lines.append(f'Next: {pytest_command(workspace)} -m "contract or serving" --model {name}')
    # Names come from the graph, and must not steer the terminal.
    print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", "\n".join(lines)))


def _pair(written: str) -> tuple[str, str]:
    op, _, target = (part.strip() for part in written.partition("="))
    if not op or not target.isidentifier():
        raise InputError(f"--map {written}: write CustomOp=StockOp, or CustomOp=function_name.")
    return op, target
