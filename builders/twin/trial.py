"""Running a twin once, before its files are written."""

from collections.abc import Mapping
from typing import Any

from recqual.builders.model import build_job
from recqual.core.config.declaration import Declaration
from recqual.core.config.modes import REPEATABLE
from recqual.hosts import staging
from recqual.hosts.host import Host, progress


def try_out(host: Host, declaration: Declaration, files: Mapping[str, bytes]) -> dict[str, Any]:
    progress.info("Trying the twin out under TensorFlow, to learn what the graph leaves open")
    folder = staging.stage(host.workspace, "twin", files)
    return host.run_job(
        "trial",
        build_job(declaration) | {"family": folder},
        purpose="the trial of the twin",
        folder=host.new_folder("twin"),
        python=host.settings.build_python,
        env=REPEATABLE,
        container=host.settings.build_container,
    )
