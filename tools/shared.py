"""What several subcommands share: their options, and the family that they select."""

from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.configuration import Configuration, configure
from recqual.core.config.family import find_family, load_family
from recqual.core.config.workspace import Workspace
from recqual.core.family import Family

Model = Annotated[str, typer.Option("--model", metavar="M", help="The family.")]
Case = Annotated[str | None, typer.Option(metavar="NAME", help="The data case; else the first.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a declared value.")
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="The settings file.")]


def selected(
    model: str, overrides: list[str] | None, config: Path | None, **options: object
) -> tuple[Configuration, Family]:
    configuration = configure(Path.cwd(), {"set": overrides or None, **options}, config)
    folder = find_family(configuration.workspace, model)
    return configuration, load_family(folder, configuration.settings.set, configuration.workspace)


def pytest_command(workspace: Workspace) -> str:
    """Plain pytest knows recqual's options only below a recqual.toml."""
    return "pytest" if workspace.settings_file.is_file() else "recqual qualify"
