"""Writing a case's TSV, or finding the one that already exists."""

import json
from pathlib import Path

from recqual.builders import tsv
from recqual.builders.cache import RECEIPT, Receipt, made_once, version_of
from recqual.builders.entries import build_entries
from recqual.builders.work import tsv_work
from recqual.core.config.family import Family
from recqual.core.config.workspace import Workspace
from recqual.hosts import staging
from recqual.hosts.host import progress
from recqual.worker.golden import sample_digest


def build_tsv(workspace: Workspace, family: Family, case: str, files: Path | None = None) -> Path:
    """`files` is the folder of benchmark data, for a family that reads files."""
    family.fill(case)  # refuses an unknown case
    declared = family.declaration.cases[case]
    if family.reads_files:
        return build_entries(workspace, family, "benchmark", files, declared.rows).tsv
    recipe = {
        "features": [
            [f.key, f.type, f.layout, f.slots, f.buckets, *f.vocabulary] for f in family.features
        ],
        "case": declared.model_dump() | {"name": case, "fill": family.fill(case)},
        "seed": family.declaration.seed,
        "generator": _generator_digest(),
    }
    name, draws = f"{family.name}.tsv", sample_digest(labelled=False)

    def make(out: Path) -> Receipt:
        progress.info("%s: writing %s records of case %s", family.name, f"{declared.rows:,}", case)
        tsv.write_tsv(family, case, out / name)
        return {
            "model": family.name,
            "work": tsv_work(recipe, draws),
            "recipe": recipe,
            "draws": draws,
        }

    folder = workspace.results(family.name) / f"data-{case}-{version_of([recipe, draws])}"
    made_once(folder, make)
    return folder / name


def _generator_digest() -> str:
    sources = {k: v for k, v in staging.worker_sources().items() if k.startswith("data/")}
    return staging.digest(sources | {"tsv.py": Path(tsv.__file__).read_bytes()})


def work_of(built_tsv: Path) -> str:
    return str(json.loads(built_tsv.with_name(RECEIPT).read_text())["work"])
