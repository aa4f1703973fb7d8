"""The commands that start a workspace or a family in it: `recqual init`, `new` and `twin`."""

import contextlib
import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.configuration import configure
from recqual.core.config.family import PACKAGED_ZOO
from recqual.core.config.workspace import SETTINGS_FILE, Workspace, shown
from recqual.core.errors import InputError
from recqual.core.files import write_new_files, write_text
from recqual.hosts.host import Host
from recqual.tools.shared import Config, pytest_command

_FILES = {
    SETTINGS_FILE: """\
# This file makes the folder a recqual workspace.
# Each option that `pytest --help` lists under recqual can also be set here.
format = 1

# qps = [100, 350]
# duration = 30

# [modes.other]
# python = "/opt/other-tensorflow/bin/python"
# base = "baseline"
""",
    "pytest.ini": "[pytest]\n",
    ".gitignore": "/tmp/\n/reports/runs/\n/modelzoo/*/result/\n/models/\n/dataset/\n",
}
# A pytest.ini would take over from these.
_OTHER_PYTEST_SETTINGS = ("pyproject.toml", "pytest.toml", "tox.ini", "setup.cfg")


def init() -> None:
    """Make this folder a workspace, where plain `pytest -m contract` works."""
    for name, text in _FILES.items():
        if Path(name).exists():
            print(f"kept   {name}")
        elif name != "pytest.ini" or not any(map(Path.exists, map(Path, _OTHER_PYTEST_SETTINGS))):
            write_text(Path(name), text)
            print(f"wrote  {name}")
    print("Next: pytest -m contract --model wd_dcn")


_TEMPLATES = Path(__file__).parent / "templates"
# model.toml enrols the folder, so it comes last.
_FAMILY_FILES = ("network.py", "reference.py", "model.toml")


def new(name: Annotated[str, typer.Argument(metavar="M", help="The family's name.")]) -> None:
    """Start a small working family in the workspace's modelzoo/. It overwrites nothing."""
    import jinja2

    _check_family_name(name)
    workspace = Workspace.around(Path.cwd())
    folder = workspace.modelzoo / name
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES), keep_trailing_newline=True
    )
    texts = {
        file: templates.get_template(f"{file}.jinja").render(name=name) for file in _FAMILY_FILES
    }
    write_new_files(folder, {file: text.encode() for file, text in texts.items()})
    for file in _FAMILY_FILES:
        print(f"wrote  {shown(folder / file)}")
    for remark in _hiding_remarks(workspace, name):
        print(remark)
    print(f"Next: {pytest_command(workspace)} -m contract --model {name}")


Reference = Annotated[Path, typer.Argument(metavar="GRAPH", help="A SavedModel or a GraphDef.")]
Name = Annotated[str, typer.Option("--name", metavar="M", help="The new family's name.")]
Outputs = Annotated[str, typer.Option(metavar="A,B", help="Output keys or tensors to keep.")]
KeepBiasAdd = Annotated[bool, typer.Option("--keep-bias-add", help="Do not turn it into AddV2.")]
KeepWords = Annotated[bool, typer.Option("--keep-words", help="Keep its real words and ids.")]
Mappings = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="OP=OTHER", help="A stock op or function for a custom op."),
]
Requests = Annotated[
    Path | None,
    typer.Option(metavar="FILE", exists=True, help="Traffic that shows how long its lists are."),
]
_REVEALED = """\
{} holds no trained weight. It does reveal:
  the export's name, its ops, node names, shapes and types, and its feature and output keys;
  separators, patterns, custom ops' settings, integer offsets and bounds, masks and round numbers;
  how many weights are 0, the histograms of integer tables, and how large each threshold is;
  {}."""
_HIDDEN_WORDS = "how many words and ids it knows, and how long each is"
_KEPT_WORDS = "ALL ITS WORDS AND IDS, since you gave --keep-words"


def twin(
    graph: Reference,
    name: Name,
    outputs: Outputs = "",
    keep_bias_add: KeepBiasAdd = False,
    keep_words: KeepWords = False,
    mappings: Mappings = None,
    requests: Requests = None,
    config: Config = None,
) -> None:
    """Write a family that keeps a graph's live computation. It overwrites nothing."""
    from recqual.analysis.graph.nodes import is_stock
    from recqual.builders.twin import some
    from recqual.builders.twin.making import longest_in, make_twin, try_out

    _check_family_name(name)
    mapping = dict(map(_pair, mappings or []))
    configuration = configure(Path.cwd(), {}, config)
    workspace = configuration.workspace
    host = Host(configuration, workspace.tmp / "builds", record=lambda _: None)
    wanted = [each.strip() for each in outputs.split(",") if each.strip()]
    with contextlib.closing(host):
        longest = partial(longest_in, workspace, requests.absolute()) if requests else None
        kept = keep_bias_add, keep_words
        made = make_twin(graph, partial(try_out, host), wanted, mapping, *kept, longest)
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
    if made.guesses:
        remedy = "" if requests else ", or give --requests FILE to take `slots` from real traffic"
        lines.append(f"Guessed, since the graph does not say. Correct them in model.toml{remedy}:")
        lines += [f"  {guess} for {', '.join(keys)}" for guess, keys in made.guesses.items()]
    lines += _hiding_remarks(workspace, name)
    lines += [
        f"To do: stock TensorFlow lacks {op} (nodes: {some(nodes)}). "
        f"Map it under [custom_ops] in {shown(folder / 'model.toml')}."
        for op, nodes in made.unmapped.items()
    ]
    lines += [
        f"To do: {target} is not a stock op. Write that function in {shown(folder / 'network.py')}."
        for target in dict.fromkeys(mapping.values())
        if not is_stock(target)
    ]
    lines.append(f'Next: {pytest_command(workspace)} -m "contract or serving" --model {name}')
    lines.append(_REVEALED.format(shown(folder), _KEPT_WORDS if keep_words else _HIDDEN_WORDS))
    # Names come from the graph, and must not steer the terminal.
    print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", "\n".join(lines)))


def _pair(written: str) -> tuple[str, str]:
    op, _, target = (part.strip() for part in written.partition("="))
    if not op or not target.isidentifier():
        raise InputError(f"--map {written}: write CustomOp=StockOp, or CustomOp=function_name.")
    return op, target


def _check_family_name(name: str) -> None:
    """The name becomes a folder, a value of `--model` and part of each test's id."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise InputError(
            f"{name!r} cannot name a family. Use a letter and then up to 63 letters, digits, "
            "`_` or `-`, such as my_model."
        )
    if name == "all":
        raise InputError(
            "'all' cannot name a family: `--model all` means every one. Choose another."
        )


def _hiding_remarks(workspace: Workspace, name: str) -> list[str]:
    is_packaged = (PACKAGED_ZOO / name / "model.toml").exists()
    hides = is_packaged and workspace.modelzoo.resolve() != PACKAGED_ZOO
    return [f"In this workspace it hides the packaged {name}."] if hides else []
