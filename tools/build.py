"""`recqual build`"""

import contextlib
import filecmp
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from recqual.analysis.graph import read_graph
from recqual.builders.environment import family_interpreters
from recqual.builders.model import build_model
from recqual.builders.traffic.choosing import serve_twin_as_tensors
from recqual.builders.used_model import inventory
from recqual.builders.used_records import build_tsv
from recqual.builders.variants import build_variants
from recqual.core.config.selection import check_data_folders
from recqual.core.config.variants import BUILT_IN, describe_variant
from recqual.core.errors import InputError, suggestion
from recqual.core.files import replacing
from recqual.hosts.host import Host
from recqual.hosts.machine_lock import machine_lock
from recqual.tools.shared import Case, Config, Model, Overrides, option, selected


def build(
    model: Model,
    out: Annotated[Path | None, option("DIR", "Copy the model and its TSV here.")] = None,
    case: Case = None,
    overrides: Overrides = None,
    config: Config = None,
    variant: Annotated[str | None, option("NAME", "fp16, int8 or pruned.")] = None,
    prune: Annotated[float | None, option("PCT", "The share that `pruned` zeroes.")] = None,
    named_inputs: Annotated[
        bool, typer.Option("--named-inputs", help="Of a twin: take tensors, with no parser.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace what is in DIR.")] = False,
) -> None:
    """Build a family's SavedModel and TSV, and print its feature inventory."""
    from recqual.reports.renderers import terminal
    from recqual.reports.sections.models import brief_inventory

    if variant is not None and variant not in BUILT_IN:
        raise InputError(
            f"--variant: recqual builds no `{variant}`. {suggestion(variant, BUILT_IN)}"
        )
    if prune is not None and variant != "pruned":
        raise InputError("--prune is for one variant. Add --variant pruned, or drop it.")
    configuration, family = selected(model, overrides, config, prune=prune)
    settings, workspace = configuration.settings, configuration.workspace
    check_data_folders(configuration, [family])
    if named_inputs and not family.is_twin:
        raise InputError(f"--named-inputs: {model} is not a twin, and takes only records. Drop it.")
    if named_inputs:
        serve_twin_as_tensors(family)
    host = Host(configuration, workspace.tmp / "builds", record=lambda _: None)
    # Not beside another run's timing.
    with machine_lock(settings.lock_dir, alone=False), contextlib.closing(host):
        tsv = build_tsv(workspace, family, case or family.cases[0], settings.benchmark_data)
        builder = family_interpreters(host, family)
        saved_model = build_model(host, family, builder.build, builder.build_container).saved_model
        if variant:
            original = read_graph(saved_model)
            built = build_variants(host, family.name, original, [variant], builder)[variant]
            if isinstance(built, Exception):
                raise InputError(str(built))
            saved_model = built.saved_model
            print(f"Variant {variant}: {describe_variant(variant, settings.prune)}")
            for left, why in built.receipt["left"].items():
                print(f"  It leaves {left} as it is: {why}.")
    if out:
        saved_model, tsv = _copy_out(saved_model, tsv, out.absolute(), force)
    print(terminal.render(brief_inventory(inventory(family))))
    print(f"SavedModel: {saved_model}\nTSV:        {tsv}")


def _copy_out(saved_model: Path, tsv: Path, out: Path, force: bool) -> tuple[Path, Path]:
    model_copy, tsv_copy = out / "saved_model" / "1", out / tsv.name
    for source, copy in ((saved_model, model_copy), (tsv, tsv_copy)):
        if copy.exists() and not force and not _same(source, copy):
            raise InputError(f"{copy} is another build. Name a new --out, or pass --force.")
    model_copy.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=model_copy.parent) as scratch:
        fresh = shutil.copytree(saved_model, Path(scratch, "new"))
        if model_copy.exists():
            model_copy.rename(Path(scratch, "old"))
        fresh.rename(model_copy)
    with tsv.open("rb") as source_file, replacing(tsv_copy) as copy_file:
        shutil.copyfileobj(source_file, copy_file)
    return model_copy, tsv_copy


def _same(first: Path, second: Path) -> bool:
    if first.is_dir() and second.is_dir():
        names = {path.name for path in (*first.iterdir(), *second.iterdir())}
        return all(_same(first / name, second / name) for name in names)
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)
