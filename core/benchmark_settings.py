"""The settings that depend on a family's benchmark.py."""

from collections.abc import Sequence
from typing import Any

from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.core.settings import OPTIONS, Configuration
from recqual.core.values import batch_range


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
    least, most = (min(size, largest) for size in batch_range(settings.batch))
    capped = {
        "batch": f"{least}-{most}" if least < most else str(most),
        "timeline_batch": min(settings.timeline_batch, largest),
        "profile_batches": sorted({min(size, largest) for size in settings.profile_batches}),
    }
    chosen = configuration.from_options | configuration.from_file
    return {
        name: value
        for name, value in capped.items()
        if name not in chosen and getattr(settings, name) == OPTIONS[name].default != value
    }
