"""Which families a run is about, and the settings that depend on their benchmark.py."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recqual.core.config.configuration import Configuration
from recqual.core.config.declaration import Contract, Declaration
from recqual.core.config.family import (
    DEFAULT_MODEL,
    UnknownKey,
    family_folders,
    find_family,
    load_family,
)
from recqual.core.config.settings import OPTIONS
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError
from recqual.core.family import Family


def choose_families(
    configuration: Configuration, contract_alone: bool
) -> tuple[list[Family], dict[str, str]]:
    """The selected families, and among several, what is wrong with each broken one."""
    settings, workspace = configuration.settings, configuration.workspace
    if not settings.model and (settings.saved_model or (settings.endpoint and settings.tsv)):
        return [_undeclared(configuration, contract_alone)], {}
    brought = [name for name in ("saved_model", "tsv", "endpoint") if getattr(settings, name)]
    names = settings.model or ["all" if contract_alone and not brought else DEFAULT_MODEL]
    if "all" in names:
        names = list(family_folders(workspace))
    if brought and len(names) > 1:
        place = configuration.place(brought[0])
        raise InputError(f"{place} is for one model. Name one in --model.")
    folders = [find_family(workspace, name) for name in names]
    if len(folders) == 1:
        return [load_family(folders[0], settings.set, workspace)], {}

    families, broken = [], {}
    for folder in folders:
        try:
            families.append(_with_what_applies(folder, settings.set, workspace))
        except InputError as error:
            broken[folder.name] = str(error)
    for assignment in settings.set:
        if not broken and not any(assignment in family.overrides for family in families):
            raise InputError(f"--set {assignment}: no selected family declares that key.")
    return families, broken


def _with_what_applies(folder: Path, overrides: list[str], workspace: Workspace) -> Family:
    """Among several families, a `--set` changes those that have its key."""
    try:
        return load_family(folder, overrides, workspace)
    except UnknownKey as error:
        others = [each for each in overrides if each != error.assignment]
        return _with_what_applies(folder, others, workspace)


def _undeclared(configuration: Configuration, contract_alone: bool) -> Family:
    """A model that the user brought without naming a family. Only the general rules apply."""
    settings = configuration.settings
    if not settings.tsv and not contract_alone:
        raise InputError(
            "--saved-model needs records. Give them with --tsv, or name its family with --model."
        )
    if "set" in configuration.from_options:
        raise InputError("--set changes a family's declaration. Name the family with --model.")
    name = settings.tsv.name.partition(".")[0] if settings.tsv else ""
    if settings.saved_model:
        layout = r"\d+|saved_model(\.pb(txt)?)?"
        parts = reversed(settings.saved_model.resolve().parts[1:])
        name = next((part for part in parts if not re.fullmatch(layout, part)), name)
    nothing = Declaration.model_construct(features={}, cases={}, contract=Contract(outputs={}))
    return Family(name or "model", None, nothing)


def check_data_folders(configuration: Configuration, families: Sequence[Family]) -> None:
    settings, place = configuration.settings, configuration.place
    named = {"benchmark_data": settings.benchmark_data, "validation_data": settings.validation_data}
    folders = {name: folder for name, folder in named.items() if folder}
    for name, folder in folders.items():
        if not folder.is_dir():
            raise InputError(f"{place(name)}: {folder} is no folder. Name the folder of the files.")
        if unable := [family.name for family in families if not family.reads_files]:
            raise InputError(
                f"{place(name)}: {', '.join(unable)} cannot use a folder of files. Drop the "
                "setting, or name in --model a family whose benchmark.py defines `request`."
            )
    if settings.benchmark_data and settings.tsv:
        raise InputError(
            f"{place('benchmark_data')} and {place('tsv')} each give the load's records. Drop one."
        )
    if len(folders) == 2:
        first, second = (folder.resolve() for folder in folders.values())
        if first.is_relative_to(second) or second.is_relative_to(first):
            raise InputError(
                f"{place('benchmark_data')} and {place('validation_data')} name the same folder, "
                "or one inside the other. Give two separate folders."
            )


def capped_batches(configuration: Configuration, family: Family) -> dict[str, Any]:
    """The default batch sizes that exceed the family's `largest_batch`, cut down to it."""
    largest = family.benchmark.largest_batch if family.benchmark else None
    if largest is None:
        return {}
    settings = configuration.settings
    capped = {
        "batch": str(settings.batches.up_to(largest)),
        "timeline_batch": min(settings.timeline_batch, largest),
        "profile_batches": sorted({min(size, largest) for size in settings.profile_batches}),
    }
    chosen = configuration.from_options | configuration.from_file
    return {
        name: value
        for name, value in capped.items()
        if name not in chosen and getattr(settings, name) == OPTIONS[name].default != value
    }
