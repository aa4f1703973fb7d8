"""How the users' own server and client are built."""

from pathlib import Path

from pydantic import Field

from recqual.core.modes import Environment
from recqual.core.toml_files import Strict


class BinariesBuild(Strict):
    """The `[binaries]` table of recqual.toml. Its command runs only if a program is missing."""

    command: list[str] = Field(min_length=1)
    folder: Path | None = None  # by default the workspace
    container: str | None = None
    env: Environment = {}
    timeout_s: float = Field(4 * 3600, gt=0)  # Bazel takes hours over TensorFlow
