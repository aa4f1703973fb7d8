"""A container in which recqual builds, validates or serves."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from recqual.core.toml_files import Strict
from recqual.core.values import Cpus


def split_mount(text: str) -> tuple[str, str, bool]:
    """The folder of the machine, its name inside, and whether it is read-only."""
    found = re.fullmatch(r"([^:]+):(/[^:]*)(?::(ro|rw))?", text)
    if not found:
        raise ValueError(f"must look like HOST:/INSIDE or HOST:/INSIDE:ro, not {text!r}.")
    return found[1], found[2], found[3] == "ro"


def _mount(text: str) -> str:
    split_mount(text)
    return text


def short_id(image_id: str) -> str:
    """As `docker images` shows it."""
    return image_id.removeprefix("sha256:")[:12]


class ContainerDeclaration(Strict):
    """One `[containers.NAME]` table of recqual.toml."""

    image: str | None = Field(None, min_length=1)
    # The interpreter inside it, for work that names none.
    python: str | None = None
    # Who runs its processes. By default the user who runs recqual.
    user: str | None = None
    # Without an engine or the image, its checks are skipped and are no error.
    optional: bool = False
    # These shape a temporary container. A running one is taken as it is.
    cpus: Cpus | None = None
    memory_nodes: Cpus | None = None
    quota_cores: float | None = Field(None, ge=0.01, allow_inf_nan=False)  # the kernel's least
    mounts: list[Annotated[str, AfterValidator(_mount)]] = []  # by default the workspace
