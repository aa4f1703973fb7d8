"""`recqual new`"""

from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.workspace import Workspace, shown
from recqual.core.files import write_new_files
from recqual.tools.shared import check_family_name, hiding_remarks, pytest_command

_TEMPLATES = Path(__file__).parent / "templates"
# model.toml enrols the folder, so it comes last.
_FILES = ("network.py", "reference.py", "model.toml")


def new(name: Annotated[str, typer.Argument(metavar="M", help="The family's name.")]) -> None:
    """Start a small working family in the workspace's modelzoo/. It overwrites nothing."""
    import jinja2

    check_family_name(name)
    workspace = Workspace.around(Path.cwd())
    folder = workspace.modelzoo / name
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES), keep_trailing_newline=True
    )
    texts = {file: templates.get_template(f"{file}.jinja").render(name=name) for file in _FILES}
    write_new_files(folder, {file: text.encode() for file, text in texts.items()})
    for file in _FILES:
        print(f"wrote  {shown(folder / file)}")
    for remark in hiding_remarks(workspace, name):
        print(remark)
    print(f"Next: {pytest_command(workspace)} -m contract --model {name}")
