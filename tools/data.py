"""`recqual data`"""

from pathlib import Path
from typing import Annotated

import typer

from recqual.core.errors import InputError
from recqual.tools.shared import Case, Config, Model, Overrides, selected


def data(
    model: Model,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The TSV to write.")],
    rows: Annotated[int | None, typer.Option(min=1, help="Else as the case declares.")] = None,
    case: Case = None,
    overrides: Overrides = None,
    config: Config = None,
    force: Annotated[bool, typer.Option("--force", help="Replace any file.")] = False,
) -> None:
    """Write a TSV of seeded records."""
    from recqual.builders.tsv import write_tsv

    _, family = selected(model, overrides, config)
    case = case or family.cases[0]
    if out.exists() and not out.is_file():
        raise InputError(f"--out: {out} is not a plain file. Name the TSV to write.")
    if out.exists() and not force and not _is_tsv_of_records(out):
        raise InputError(f"--out: {out} holds something else. Name a new file, or pass --force.")
    write_tsv(family, case, out, rows)
    print(f"{out}: {rows or family.declaration.cases[case].rows:,} records of {model}, case {case}")


def _is_tsv_of_records(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(100) in (b"id\tmodel_input\n", b"")
