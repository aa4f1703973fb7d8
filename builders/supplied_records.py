"""A look at a user's records before a model gets them: its own refusal could name no line."""

from recqual.analysis.records import check_records
from recqual.analysis.spreadsheet_marks import spreadsheet_marks
from recqual.analysis.tsv import Records
from recqual.core.config.family import Family
from recqual.core.errors import InputError
from recqual.hosts.host import Host


def check_supplied_records(host: Host, family: Family, records: Records) -> None:
    """Refuse what the family's own model would. A model that was brought may take more."""
    doubts = []
    if family.is_declared and (found := check_records(records, family.features)).bad_rows:
        count = f"{found.bad_rows:,} of {found.rows:,} records do not fit {family.name}"
        doubts.append(f"{found.problems[0]} ({count})")
        if not (host.settings.saved_model or host.settings.endpoint):
            raise InputError("\n".join([*doubts, *found.problems[1:]]))
    for doubt in doubts or spreadsheet_marks(
        records, family.features if family.is_declared else ()
    ):
        host.note(f"{doubt}.", family.name)
