"""`recqual data`"""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.configuration import Configuration
from recqual.core.config.selected_families import check_data_folders
from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.core.files import replacing
from recqual.tools.shared import Case, Config, Model, Overrides, selected


def data(
    model: Model,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The TSV to write.")],
    rows: Annotated[int | None, typer.Option(min=1, help="Else as the case declares.")] = None,
    benchmark_data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Files for the family's benchmark.py.")
    ] = None,
    case: Case = None,
    overrides: Overrides = None,
    config: Config = None,
    force: Annotated[bool, typer.Option("--force", help="Replace any file.")] = False,
) -> None:
    """Write a TSV of seeded records, or of those that a family makes of files."""
    from recqual.builders.tsv import write_tsv

    folder = benchmark_data and benchmark_data.absolute()
    configuration, family = selected(model, overrides, config, benchmark_data=folder)
    check_data_folders(configuration, [family])
    case = case or family.cases[0]
    if out.exists() and not out.is_file():
        raise InputError(f"--out: {out} is not a plain file. Name the TSV to write.")
    if out.exists() and not force and not _is_tsv_of_records(out):
        raise InputError(f"--out: {out} holds something else. Name a new file, or pass --force.")
    if family.reads_files:
        rows = _write_requests(configuration, family, case, out, rows)
    else:
        write_tsv(family, case, out, rows)
    print(f"{out}: {rows or family.declaration.cases[case].rows:,} records of {model}, case {case}")


def _write_requests(
    configuration: Configuration, family: Family, case: str, out: Path, rows: int | None
) -> int:
    from recqual.analysis.tsv import Records
    from recqual.builders.entries import build_entries

    family.fill(case)  # refuses an unknown case
    folder = configuration.settings.benchmark_data
    count = rows or family.declaration.cases[case].rows
    tsv = build_entries(configuration.workspace, family, "benchmark", folder, count).tsv
    found = len(Records(tsv))
    if rows and rows > found:
        raise InputError(f"--rows: there are only {found:,} files. Ask for fewer, or drop it.")
    with tsv.open("rb") as lines, replacing(out) as file:
        file.writelines(itertools.islice(lines, 1 + (rows or found)))
    return rows or found


def _is_tsv_of_records(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(100) in (b"id\tmodel_input\n", b"")
