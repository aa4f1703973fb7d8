"""What the commands that start a family share."""

import re

from recqual.core.config.family import PACKAGED_ZOO
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError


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
