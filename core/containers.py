"""A container in which recqual builds, validates or serves."""

from pydantic import PositiveFloat

from recqual.core.toml_files import Strict
from recqual.core.values import Cpus


class ContainerDeclaration(Strict):
    """One `[containers.NAME]` table of recqual.toml."""

    image: str | None = None
    # The interpreter inside it, for work that names none.
    python: str | None = None
    # Without an engine or the image, its checks are skipped and are no error.
    optional: bool = False
    # These shape a temporary container. A running one is taken as it is.
    cpus: Cpus | None = None
    memory_nodes: Cpus | None = None
    quota_cores: PositiveFloat | None = None
    mounts: list[str] = []  # HOST:INSIDE or HOST:INSIDE:ro
