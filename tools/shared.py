"""What several subcommands share: their options, and the family that they select."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recqual.core.config.configuration import Configuration, configure
from recqual.core.config.family import find_family, load_family
from recqual.core.config.workspace import Workspace
from recqual.core.family import Family


def option(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning)


Model = Annotated[str, option("M", "The family.", "--model")]
Case = Annotated[str | None, option("NAME", "The data case. Default: the first.")]
Overrides = Annotated[list[str] | None, option("KEY=VALUE", "Change a declared value.", "--set")]
Config = Annotated[Path | None, option("FILE", "The settings file.")]


def selected(
    model: str, overrides: list[str] | None, config: Path | None, **options: object
) -> tuple[Configuration, Family]:
    configuration = configure(Path.cwd(), {"set": overrides or None, **options}, config)
    folder = find_family(configuration.workspace, model)
    return configuration, load_family(folder, configuration.settings.set, configuration.workspace)


def pytest_command(workspace: Workspace) -> str:
    """Plain pytest knows recqual's options only below a recqual.toml."""
    return "pytest" if workspace.settings_file.is_file() else "recqual qualify"
