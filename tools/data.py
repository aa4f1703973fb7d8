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
) -> None:
    """Write a TSV of seeded records."""
    from recqual.builders.tsv import write_tsv

    _, family = selected(model, overrides, config)
    case = case or family.cases[0]
    if out.exists() and not out.is_file():
        raise InputError(f"--out: {out} is not a plain file. Name the TSV to write.")
    write_tsv(family, case, out, rows)
    print(f"{out}: {rows or family.declaration.cases[case].rows:,} records of {model}, case {case}")
