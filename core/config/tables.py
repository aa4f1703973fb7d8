"""The tables of recqual.toml that say where work runs: containers, binaries and hosts."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from recqual.core.config.modes import Environment
from recqual.core.config.toml_files import Strict
from recqual.core.config.values import Cpus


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


class BinariesBuild(Strict):
    """The `[binaries]` table of recqual.toml. Its command runs only if a program is missing."""

    command: list[str] = Field(min_length=1)
    folder: Path | None = None  # by default the workspace
    container: str | None = None
    env: Environment = {}
    timeout_s: float = Field(4 * 3600, gt=0)  # Bazel takes hours over TensorFlow


class HostDeclaration(Strict):
    """One `[hosts.NAME]` table of recqual.toml. Its paths are that host's."""

    python: str | None = None  # the interpreter that has recqual
    folder: str | None = None  # where recqual works there

    # Settings, which the host checks. Work and load are not among them: hosts must compare.
    lock_dir: Any = None
    step_timeout: Any = None
    build_python: Any = None
    build_container: Any = None
    validate_container: Any = None
    legacy_python: Any = None
    legacy_container: Any = None
    client: Any = None
    client_cpus: Any = None
    client_processes: Any = None
    instances: Any = None
    threads: Any = None
    saved_model: Any = None
    tsv: Any = None
    reference: Any = None
    modes: dict[str, Any] = {}
    containers: dict[str, Any] = {}
    binaries: dict[str, Any] = {}

    @property
    def overrides(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude={"python", "folder"})


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key. Any other value is replaced."""
    merged = dict(values)
    for key, value in overrides.items():
        are_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = overridden(merged[key], value) if are_tables else value
    return merged
