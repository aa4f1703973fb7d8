"""`recqual check-data`"""

from pathlib import Path
from typing import Annotated

import typer

from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.core.results.verdict import ExitCode
from recqual.tools.shared import Config, Model, Overrides, selected


def check_data(
    file: Annotated[Path, typer.Argument(help="The TSV, or a folder of files for a benchmark.py.")],
    model: Model,
    overrides: Overrides = None,
    config: Config = None,
) -> None:
    """Check that a TSV fits a family, and print its record count and features."""
    from recqual.analysis.records import check_records
    from recqual.analysis.tsv import Records

    _, family = selected(model, overrides, config)
    if file.is_dir() and family.reads_files:
        _check_files(family, file)
        return
    found = check_records(Records(file), family.features)
    print(f"{found.rows:,} records")
    for key, (least, most) in found.counts.items():
        count = str(least) if least == most else f"{least} to {most}"
        print(f"  {key}: {count} value{'s' * (most != 1)}")
    if found.bad_rows:
        print(f"{found.bad_rows:,} of them cannot be fed to {model}:", *found.problems, sep="\n  ")
        raise typer.Exit(ExitCode.FAILED)
    print(f"All fit {model}.")


def _check_files(family: Family, folder: Path) -> None:
    from recqual.builders.entries import find_files, read_file, request_of

    assert family.benchmark
    names, left_out = find_files(family.benchmark, folder)
    print(f"{len(names):,} files" + f"; {len(left_out):,} with another ending" * bool(left_out))
    problems = []
    for path in map(folder.joinpath, names):
        try:
            request_of(family.benchmark, read_file(path), str(path))
        except InputError as error:
            problems.append(str(error).encode(errors="replace").decode())
    if problems:
        print(f"{len(problems):,} of them cannot be fed to {family.name}:", *problems, sep="\n")
        raise typer.Exit(ExitCode.FAILED)
    print(f"All fit {family.name}.")
