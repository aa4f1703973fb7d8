"""Building a family's SavedModel, or finding the build that already exists."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from recqual.builders.cache import Receipt, made_once, version_of
from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.core.modes import REPEATABLE
from recqual.core.workspace import shown
from recqual.hosts import staging
from recqual.hosts.host import Host, progress

_BUILDING_SOURCES = ("features.py", "data/", "model/")


@dataclass(frozen=True)
class Build:
    saved_model: Path
    receipt: Receipt


def build_model(host: Host, family: Family) -> Build:
    sources = staging.family_sources(family)
    if "network.py" not in sources:
        raise InputError(f"{shown(family.folder)}: no network.py. Add one, or pass --saved-model.")
    worker = {k: v for k, v in staging.worker_sources().items() if k.startswith(_BUILDING_SOURCES)}
    job = _job(family)
    recipe = {"settings": job, "family": staging.digest(sources), "worker": staging.digest(worker)}
    steps = host.new_folder(family.name, "build")

    def run(name: str, purpose: str, values: dict[str, Any]) -> dict[str, Any]:
        python = host.settings.build_python
        return host.run_job(
            name, values, purpose=purpose, folder=steps, python=python, env=REPEATABLE
        )

    def make(out: Path) -> Receipt:
        progress.info("%s: building the model", family.name)
        started = time.monotonic()
        staged = staging.stage(host.workspace, f"family-{family.name}", sources)
        places = {"family": str(staged), "out": str(out)}
        answer = run("build", f"the build of {family.name}", job | places)
        progress.info("%s: built in %.0f s", family.name, time.monotonic() - started)
        return {"model": family.name, "recipe": recipe, "tensorflow": tensorflow, **answer}

    tensorflow = run("identify", "the search for the building TensorFlow", {})
    folder = host.workspace.results(family.name) / version_of([recipe, tensorflow])
    return Build(folder / "saved_model" / "1", made_once(folder, make))


def _job(family: Family) -> dict[str, Any]:
    """All that a build depends on. Cases, the contract and descriptions are not among it."""
    declared = family.declaration
    training = declared.training
    return {
        "features": [asdict(feature) | {"role": "", "branch": ""} for feature in family.features],
        "network": declared.network,
        "seed": declared.seed,
        "training": training and training.model_dump() | {"fill": declared.fill(training.fill)},
    }
