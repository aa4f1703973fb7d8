"""What differs on one of several machines."""

from collections.abc import Mapping
from typing import Any

from recqual.core.toml_files import Strict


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
