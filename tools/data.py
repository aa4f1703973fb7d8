"""The commands for a family's records: `recqual data`, `check-data` and `fit`."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from recqual.analysis.records import check_records
from recqual.analysis.tsv import Records
from recqual.builders.traffic.converting import convert, records_of
from recqual.builders.traffic.formats import is_tsv_of_records
from recqual.builders.traffic.signature import of_family
from recqual.core.config.configuration import Configuration, configure
from recqual.core.config.declaration import Traffic
from recqual.core.config.family import find_family, load_family
from recqual.core.config.selection import check_data_folders
from recqual.core.config.workspace import shown
from recqual.core.errors import InputError
from recqual.core.family import Converted, Family
from recqual.core.files import replacing, write_text
from recqual.core.results.verdict import ExitCode
from recqual.tools.shared import Case, Config, Model, Overrides, option, pytest_command, selected
from recqual.worker.features import Feature


def data(
    model: Model,
    out: Annotated[Path, option("FILE", "The TSV to write.")],
    rows: Annotated[int | None, typer.Option(min=1, help="Default: as the case declares.")] = None,
    benchmark_data: Annotated[
        Path | None, option("DIR", "Files for the family's benchmark.py.")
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


def check_data(
    file: Annotated[Path, typer.Argument(help="The TSV, or a folder of files for a benchmark.py.")],
    model: Model,
    overrides: Overrides = None,
    config: Config = None,
) -> None:
    """Check that a TSV fits a family, and print its record count and features."""
    configuration, family = selected(model, overrides, config)
    if file.is_dir() and family.reads_files:
        _check_files(family, file)
        return
    if converted := _converted(configuration, family, file):
        found = check_records(records_of(converted), family.features_of_traffic)
    else:
        found = check_records(Records(file), family.features)
    print(f"{found.rows:,} records")
    for key, (least, most) in found.counts.items():
        count = str(least) if least == most else f"{least} to {most}"
        print(f"  {key}: {count} {'value' if most == 1 else 'values'}")
    if found.bad_rows:
        print(f"{found.bad_rows:,} of them cannot be fed to {model}:", *found.problems, sep="\n  ")
        raise typer.Exit(ExitCode.FAILED)
    print(f"All fit {model}.")


def _converted(
    configuration: Configuration, family: Family, file: Path, features: Sequence[Feature] = ()
) -> Converted | None:
    """None for a TSV of records."""
    if is_tsv_of_records(file, of_family(family)):
        return None
    return convert(configuration.workspace, file.absolute(), of_family(family), features)


def _check_files(family: Family, folder: Path) -> None:
    from recqual.builders.entries import find_files, read_file, request_of

    assert family.benchmark
    names, left_out = find_files(family.benchmark, folder)
    others = f"; {len(left_out):,} with another ending" if left_out else ""
    print(f"{len(names):,} files{others}")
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


def fit(
    sample: Annotated[Path, typer.Argument(metavar="FILE", help="Real records or requests.")],
    model: Model,
    case: Annotated[str, option("NAME", "The new case's name.")],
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
    converted = _converted(configuration, family, sample, family.features_of_traffic)
    fitted = fit_case(converted.records if converted else sample, family)
    write_text(path, case_toml(fitted))

    rows = [[key, *_figures(each)] for key, each in fitted.traffic.items()]
    headers = ["Feature", *doc.numbers("Empty", "Values", "Mean", "Different ids", "Floats")]
    print(terminal.render(doc.Table(rows, headers=headers), 80))
    print(f"wrote  {shown(path)}: a case of {units.counted(fitted.rows, 'record')}")
    if fitted.rows < 1000:
        print("A sample this small stays in cache, and costs less than real traffic. Use more.")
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
