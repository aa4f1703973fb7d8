"""`recqual fit`"""

import re
from pathlib import Path
from typing import Annotated

import typer

from recqual.core.config.configuration import configure
from recqual.core.config.declaration import Traffic
from recqual.core.config.family import find_family, load_family
from recqual.core.config.workspace import shown
from recqual.core.errors import InputError
from recqual.core.files import write_text
from recqual.tools.shared import Config, Model, pytest_command


def fit(
    sample: Annotated[Path, typer.Argument(metavar="TSV", help="Real records of the family.")],
    model: Model,
    case: Annotated[str, typer.Option(metavar="NAME", help="The new case's name.")],
    config: Config = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a fitted case.")] = False,
) -> None:
    """Write a data case with a sample's statistics, and none of its ids or words."""
    from recqual.builders.traffic.fitting import case_toml, fit_case
    from recqual.reports import document as doc
    from recqual.reports import units
    from recqual.reports.renderers import terminal

    configuration = configure(Path.cwd(), {}, config)
    workspace = configuration.workspace
    family = load_family(find_family(workspace, model), configuration.settings.set)
    if not re.fullmatch(r"\w[\w.-]{0,63}", case) or case == "all":
        raise InputError(f"--case: {case!r} cannot name a case. Use a word such as production.")
    if case in family.cases:
        raise InputError(f"--case: {model}'s model.toml has a case `{case}`. Choose another name.")
    if family.reads_files:
        raise InputError(f"{model} makes its records of files. Give those with --benchmark-data.")
    path = workspace.cases(model) / f"{case}.toml"
    if path.exists() and not force:
        raise InputError(f"{shown(path)} exists. Choose another name, or pass --force.")
    fitted = fit_case(sample, family)
    write_text(path, case_toml(fitted))

    rows = [[key, *_figures(each)] for key, each in fitted.traffic.items()]
    headers = ["Feature", *doc.numbers("Empty", "Values", "Mean", "Different ids", "Floats")]
    print(terminal.render(doc.Table(rows, headers=headers), 80))
    print(f"wrote  {shown(path)}: a case of {units.counted(fitted.rows, 'record')}")
    if fitted.rows < 1000:
        print("So few records stay in the cache, and cost less than real traffic. Fit more.")
    print(f"Next: {pytest_command(workspace)} -m serving --model {model} --case {case}")


def _figures(traffic: Traffic) -> list[str]:
    (least, _), (most, _) = traffic.lengths[0], traffic.lengths[-1]
    values = sum(length * records for length, records in traffic.lengths)
    floats = traffic.quantiles
    return [
        f"{traffic.empty_share:.1%}",
        f"{least} to {most}" if least < most else str(most),
        f"{values / sum(records for _, records in traffic.lengths):.1f}",
        f"{sum(ids for _, ids in traffic.reuse):,}" if traffic.reuse else "",
        f"{floats[0]:g} to {floats[-1]:g}" if floats else "",
    ]
