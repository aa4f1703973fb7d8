"""Writing a case's TSV, or finding the one that already exists."""

from pathlib import Path

from recqual.builders import tsv
from recqual.builders.cache import Receipt, made_once, version_of
from recqual.builders.entries import build_entries
from recqual.core.config.family import Family
from recqual.core.config.workspace import Workspace
from recqual.hosts import staging
from recqual.hosts.host import progress

# A generator's digest, and the released one whose records it writes byte for byte. Without this, a
# harmless edit would make every stored run unlike work. tests/project/test_released_work.py checks.
SAME_RECORDS_AS = {"170d623a124d": "d8a87ab20873"}


def build_tsv(workspace: Workspace, family: Family, case: str, files: Path | None = None) -> Path:
    """`files` is the folder of benchmark data, for a family that reads files."""
    family.fill(case)  # refuses an unknown case
    declared = family.declaration.cases[case]
    if family.reads_files:
        return build_entries(workspace, family, "benchmark", files, declared.rows).tsv
    generator = generator_digest()
    recipe = {
        "features": [
            [f.key, f.type, f.layout, f.slots, f.buckets, *f.vocabulary] for f in family.features
        ],
        "case": declared.model_dump() | {"name": case, "fill": family.fill(case)},
        "seed": family.declaration.seed,
        "generator": SAME_RECORDS_AS.get(generator, generator),
    }
    name = f"{family.name}.tsv"

    def make(out: Path) -> Receipt:
        progress.info("%s: writing %s records of case %s", family.name, f"{declared.rows:,}", case)
        tsv.write_tsv(family, case, out / name)
        return {"model": family.name, "recipe": recipe}

    folder = workspace.results(family.name) / f"data-{case}-{version_of(recipe)}"
    made_once(folder, make)
    return folder / name


def generator_digest() -> str:
    sources = {k: v for k, v in staging.worker_sources().items() if k.startswith("data/")}
    return staging.digest(sources | {"tsv.py": Path(tsv.__file__).read_bytes()})


def work_of(built_tsv: Path) -> str:
    """The digest of a built TSV's recipe, with which its folder's name ends."""
    return built_tsv.parent.name.rpartition("-")[2]
