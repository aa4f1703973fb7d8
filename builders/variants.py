"""Building the built-in variants of a SavedModel, or finding those that already exist."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from recqual.analysis.graph import Graph
from recqual.builders import compression
from recqual.builders.cache import Receipt, made_together, version_of
from recqual.builders.compression.draft import CannotRewrite
from recqual.builders.compression.rewriting import rewrite
from recqual.builders.environment import Interpreters
from recqual.builders.model import Build
from recqual.builders.run_inputs import model_files
from recqual.builders.variant_label import write_label
from recqual.core.config.modes import REPEATABLE
from recqual.core.config.workspace import shown
from recqual.core.errors import InputError, Unavailable
from recqual.core.results.input_files import sha256
from recqual.hosts import staging
from recqual.hosts.host import Host, file_name, progress

SHARD_BYTES = 128 << 20  # the worker writes what it holds once that is so much
_MODEL = Path("saved_model", "1")


def build_variants(
    host: Host, model: str, original: Graph, names: Sequence[str], builder: Interpreters
) -> dict[str, Build | Exception]:
    """Each variant, or why there is none. One TensorFlow start writes all that are missing."""
    recipes = {name: recipe_of(name, host.settings.prune) for name in names}
    results, contents = host.workspace.results(file_name(model)), _contents(original.path)
    folders = {n: results / f"variant-{n}-{version_of([contents, recipes[n]])}" for n in names}
    failures: dict[str, Exception] = {}

    def refuse(name: str, reason: object) -> None:
        failures[name] = InputError(
            f"the variant {name} cannot be made of {shown(original.path)}: {reason}. "
            "Choose other variants, or add one of your own under [own_variants]."
        )

    def make(outs: Mapping[str, Path]) -> dict[str, Receipt]:
        receipts, plans = {}, {}
        for name, out in outs.items():
            try:
                made = rewrite(original, name, host.settings.prune)
            except CannotRewrite as reason:
                refuse(name, reason)
            except Unavailable as reason:
                failures[name] = Unavailable(f"{name} does not apply to {model}: {reason}")
            else:
                _copy_assets(original.path, out / _MODEL)
                (out / _MODEL / "saved_model.pb").write_bytes(made.saved_model)
                write_label(out / _MODEL, name, recipes[name]["prune_pct"], list(made.left))
                inside = host.inside(builder.build_container, out / _MODEL)
                plans[name] = {"out": inside, "steps": list(map(asdict, made.steps))}
                facts = {"changed": made.changed, "left": made.left}
                receipts[name] = {"model": model, "recipe": recipes[name], **facts}
        if not plans:
            return {}
        progress.info("%s: building variants", model)
        answer = host.run_job(
            "compress",
            {"original": original.path, "variants": plans, "shard_bytes": SHARD_BYTES},
            purpose=f"the compression of {model}",
            folder=host.new_folder(model, "compress"),
            python=builder.build,
            env=REPEATABLE,
            container=builder.build_container,
        )
        for name, why in dict(answer["refused"]).items():
            refuse(name, why)
        return {name: receipt for name, receipt in receipts.items() if name not in failures}

    made = made_together(folders, make)
    return {**{name: Build(folders[name] / _MODEL, made[name]) for name in made}, **failures}


def recipe_of(name: str, prune_pct: float) -> dict[str, Any]:
    """All that a variant depends on, besides its original."""
    return {"name": name, "prune_pct": prune_pct if name == "pruned" else None, "code": _code()}


@cache
def _code() -> str:
    folder = Path(compression.__file__).parent
    worker = {k: v for k, v in staging.worker_sources().items() if k.startswith("compression/")}
    own = [*folder.glob("*.py"), folder.resolve().parents[1] / "analysis" / "pruning.py"]
    return staging.digest(worker | {path.name: path.read_bytes() for path in own})


def _contents(saved_model: Path) -> str:
    """The index holds a checksum of each variable, so the data shards need not be read."""
    files = {str(path.relative_to(saved_model)): path for path in model_files(saved_model)}
    return json.dumps({k: sha256(files[k]) for k in sorted(files) if "variables.data-" not in k})


def _copy_assets(original: Path, out: Path) -> None:
    (out / "variables").mkdir(parents=True)
    for file in model_files(original):
        if (relative := file.relative_to(original)).parts[0].startswith("assets"):
            (out / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, out / relative)
