"""`recqual check-data`"""

from pathlib import Path
from typing import Annotated

import typer

from recqual.core.verdict import ExitCode
from recqual.tools.shared import Config, Model, Overrides, selected


def check_data(
    file: Annotated[Path, typer.Argument(help="The TSV.")],
    model: Model,
    overrides: Overrides = None,
    config: Config = None,
) -> None:
    """Check that a TSV fits a family, and print its record count and features."""
    from recqual.analysis.records import check_records
    from recqual.analysis.tsv import Records

    _, family = selected(model, overrides, config)
    found = check_records(Records(file), family.features)
    print(f"{found.rows:,} records")
    for key, (least, most) in found.counts.items():
        count = str(least) if least == most else f"{least} to {most}"
        print(f"  {key}: {count} value{'s' * (most != 1)}")
    if found.bad_rows:
        print(f"{found.bad_rows:,} of them cannot be fed to {model}:", *found.problems, sep="\n  ")
        raise typer.Exit(ExitCode.FAILED)
    print(f"All fit {model}.")
