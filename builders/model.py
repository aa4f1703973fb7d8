"""Building a family's SavedModel, or finding the build that already exists."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recqual.builders.cache import Receipt, intact_receipt, made_once, version_of
from recqual.builders.tsv import draw_records
from recqual.builders.work import code_digest, feature_recipe, model_work
from recqual.core.config.declaration import Declaration
from recqual.core.config.modes import REPEATABLE
from recqual.core.config.workspace import Workspace, shown
from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.hosts import staging
from recqual.hosts.host import Host, progress
from recqual.hosts.machine import describe_interpreter

_TIMED_BATCHES = 8
_BUILDING_SOURCES = ("features.py", "data/", "model/")


@dataclass(frozen=True)
class Build:
    saved_model: Path
    receipt: Receipt


def build_model(
    host: Host, family: Family, python: str | None, container: str | None = None
) -> Build:
    recipe = _recipe(family)
    interpreter = describe_interpreter(host, python, REPEATABLE, container)
    host.record(interpreter)

    def make(out: Path) -> Receipt:
        progress.info("%s: building the model", family.name)
        started = time.monotonic()
        staged = staging.stage(
            host.workspace, f"family-{family.name}", staging.family_sources(family)
        )
        answer = host.run_job(
            "build",
            recipe["settings"] | {"family": staged, "out": out, **_parser_timing(family)},
            purpose=f"the build of {family.name}",
            folder=host.new_folder(family.name, "build"),
            python=python,
            env=REPEATABLE,
            container=container,
        )
        progress.info("%s: built in %.0f s", family.name, time.monotonic() - started)
        work = work_of(family, answer["draws"])
        return {"model": family.name, "work": work, "recipe": recipe, **answer}

    image = [interpreter.image_id] if container else []
    version = version_of([recipe, interpreter.tensorflow_build, *image])
    folder = host.workspace.results(family.name) / version
    return Build(folder / "saved_model" / "1", made_once(folder, make))


def _parser_timing(family: Family) -> dict[str, Any]:
    """A report of a twin behind a parser gives that parser's share, so its build times it."""
    if not family.is_twin or family.inputs:
        return {}
    batch = family.declaration.contract.batch
    records = draw_records(family, family.cases[0], _TIMED_BATCHES * batch)
    return {"timed_records": [each.decode() for each in records], "timed_batch": batch}


def work_of(family: Family, draws: str | None = None) -> str:
    """The digest of its settings and code, whichever TensorFlow builds them."""
    code = code_digest(staging.family_sources(family))
    return model_work(build_job(family.declaration), code, draws)


def is_built(workspace: Workspace, family: Family) -> bool:
    """Whether some TensorFlow has built these settings and sources. It starts no process."""
    wanted = version_of(_recipe(family))
    folders = workspace.results(family.name).glob("[!.]*")
    receipts = (intact_receipt(folder, read_all=False) for folder in folders)
    return any(each and version_of(each.get("recipe")) == wanted for each in receipts)


def _recipe(family: Family) -> dict[str, Any]:
    sources = staging.family_sources(family)
    if "network.py" not in sources:
        raise InputError(f"{shown(family.folder)}: no network.py. Add one, or pass --saved-model.")
    worker = {k: v for k, v in staging.worker_sources().items() if k.startswith(_BUILDING_SOURCES)}
    return {
        "settings": build_job(family.declaration),
        "family": staging.digest(sources),
        "worker": staging.digest(worker),
    }


def build_job(declared: Declaration) -> dict[str, Any]:
    """All that a build depends on. Cases, the contract and descriptions are not among it."""
    training, features = declared.training, declared.feature_list()
    custom = {"custom_ops": declared.custom_ops} if declared.custom_ops else {}
    return {
        "features": list(map(feature_recipe, features)),
        "network": declared.network | custom,
        "seed": declared.seed,
        "training": training and training.model_dump() | {"fill": declared.fill(training.fill)},
    }
