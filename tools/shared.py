"""What several subcommands share: options, the family that they select, and starting a new one."""

import re
from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.configuration import Configuration, configure
from recqual.core.config.family import PACKAGED_ZOO, find_family, load_family
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError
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


def check_family_name(name: str) -> None:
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


def hiding_remarks(workspace: Workspace, name: str) -> list[str]:
    is_packaged = (PACKAGED_ZOO / name / "model.toml").exists()
    hides = is_packaged and workspace.modelzoo.resolve() != PACKAGED_ZOO
    return [f"In this workspace it hides the packaged {name}."] if hides else []


def pytest_command(workspace: Workspace) -> str:
    """Plain pytest knows recqual's options only below a recqual.toml."""
    return "pytest" if workspace.settings_file.is_file() else "recqual qualify"
