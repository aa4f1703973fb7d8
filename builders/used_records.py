"""The records that a run uses, built, supplied or fetched, and their entries."""

import json
from pathlib import Path
from typing import Any

from recqual.analysis.records import check_records, counts_to_show
from recqual.analysis.spreadsheet_marks import spreadsheet_marks
from recqual.analysis.tsv import Records
from recqual.builders import tsv
from recqual.builders.cache import RECEIPT, Receipt, made_once, version_of
from recqual.builders.entries import build_entries, prepare_entries
from recqual.builders.run_inputs import record_supplied
from recqual.builders.store.fetching import fetch
from recqual.builders.traffic import replay
from recqual.builders.traffic.converting import records_of
from recqual.builders.work import tsv_work
from recqual.core.config.data_entries import entry_reader, exhibit, record_entry, shown_rows
from recqual.core.config.selection import capped_batches
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError
from recqual.core.family import Family, defines
from recqual.core.results.entries import DataUsed, Shown
from recqual.hosts import staging
from recqual.hosts.host import Host, progress
from recqual.worker.golden import sample_digest


def prepare_records(host: Host, family: Family, case: str) -> Records:
    """Record where they are from, and what the family's benchmark.py shows of them."""
    supplied, folder = host.settings.tsv, None
    facts: dict[str, Any]
    if supplied:
        path = supplied
        facts = {"origin": "supplied", "work": record_supplied(host, family, "data", [supplied])}
    elif family.converted:
        path, folder = family.converted.records, family.converted.source
        facts = {"origin": "supplied", "work": record_supplied(host, family, "data", [folder])}
    elif family.reads_files:
        made = prepare_entries(host, family, "benchmark", family.declaration.cases[case].rows)
        path, folder = made.tsv, host.settings.benchmark_data
        # The run's settings do not show that the family caps its batch, yet that changes the work.
        batch = capped_batches(host.configuration, family).get("batch")
        facts = _made(family, case, version_of([made.work, batch]) if batch else made.work, folder)
    elif case == family.cases[0] and (fetched := fetch(host, family, "dataset")):
        path, facts = fetched
    else:
        path = build_tsv(host.workspace, family, case)
        facts = _made(family, case, work_of(path))
    records = records_of(family.converted) if family.converted else Records(path)
    if family.converted and family.converted.is_cut:
        first = f"the first {len(records):,} rows of {family.converted.source.name}"
        host.note(f"Only {first} are used: as records, they take 1 GiB.", family.name)
    if host.supplied and facts["origin"] != "built" and not supplied:
        host.supplied.add_tsv(path)
    about: dict[str, Any] = {"host": host.name, "model": family.name, "case": case}
    rows, counts, place = (
        len(records),
        counts_to_show(records, 0, family.features),
        str(folder or records.path),
    )
    host.record(DataUsed(**about, **facts, path=place, rows=rows, counts=counts))
    if defines(family.benchmark, "show_data"):
        if family.reads_files and not host.settings.traffic:
            entries = list(map(entry_reader(records), shown_rows(rows)))
        else:
            entries = [record_entry(row, records[row]) for row in shown_rows(rows)]
        shown = [each for entry in entries for each in exhibit(family, "show_data", entry)]
        host.record(Shown(**about, entries=rows, exhibits=shown))
    return records


def _made(family: Family, case: str, work: str, files: Path | None = None) -> dict[str, Any]:
    """The origin of records that `recqual data` makes, by itself or of the user's `files`."""
    more = ["--benchmark-data", str(files)] if files else []
    command = family.command("data", "--case", case, *more, "--out", f"{family.name}.tsv")
    return {"origin": "supplied" if files else "built", "work": work, "command": command}


def check_supplied_records(host: Host, family: Family, records: Records) -> None:
    """Refuse what the family's own model would. A model that was brought may take more.

    The model's own refusal could name no line.
    """
    doubts = []
    if (
        family.is_declared
        and (found := check_records(records, family.features_of_records)).bad_rows
    ):
        count = f"{found.bad_rows:,} of {found.rows:,} records do not fit {family.name}"
        doubts.append(f"{found.problems[0]} ({count})")
        if not (host.settings.saved_model or host.settings.endpoint):
            raise InputError("\n".join([*doubts, *found.problems[1:]]))
    declared = family.features if family.is_declared else ()
    for doubt in doubts or spreadsheet_marks(records, declared):
        host.note(f"{doubt}.", family.name)


def build_tsv(
    workspace: Workspace,
    family: Family,
    case: str,
    files: Path | None = None,
    rows: int | None = None,
) -> Path:
    """`files` is the folder of benchmark data, for a family that reads files."""
    family.fill(case)  # refuses an unknown case
    declared = family.declaration.cases[case]
    declared = declared.model_copy(update={"rows": rows or declared.rows})
    if family.reads_files:
        return build_entries(workspace, family, "benchmark", files, declared.rows).tsv
    recipe = {
        "features": [
            [f.key, f.type, f.layout, f.slots, f.buckets, *f.vocabulary]
            + ([[f.least, f.length_of]] if f.least or f.length_of else [])
            for f in family.features
        ],
        "case": declared.model_dump(exclude=set() if declared.traffic else {"traffic"})
        | {"name": case, "fill": family.fill(case)},
        "seed": family.declaration.seed,
        "generator": _generator_digest(),
    }
    name, draws = f"{family.name}.tsv", sample_digest(labelled=False)

    def make(out: Path) -> Receipt:
        progress.info("%s: writing %s records of case %s", family.name, f"{declared.rows:,}", case)
        tsv.write_tsv(family, case, out / name, declared.rows)
        work = tsv_work(recipe, draws)
        return {"model": family.name, "work": work, "recipe": recipe, "draws": draws}

    # The name counts, since a copy of a family's folder brings its builds along.
    folder = workspace.results(family.name) / f"data-{case}-{version_of([recipe, draws, name])}"
    made_once(folder, make)
    return folder / name


def _generator_digest() -> str:
    sources = {k: v for k, v in staging.worker_sources().items() if k.startswith("data/")}
    return staging.digest(
        sources | {m.__name__: Path(str(m.__file__)).read_bytes() for m in (tsv, replay)}
    )


def work_of(built_tsv: Path) -> str:
    return str(json.loads(built_tsv.with_name(RECEIPT).read_text())["work"])
