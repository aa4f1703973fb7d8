"""The TSV: its form, and whether its records fit the model."""

import pytest

from recqual.analysis.records import check_records
from recqual.analysis.tsv import Records
from recqual.core.config.selection import SUPPLIED
from recqual.core.config.workspace import shown
from recqual.core.family import Family
from recqual.hosts.host import Host

pytestmark = pytest.mark.contract


@pytest.mark.declared
def test_tsv_fits_the_model(records: Records, family: Family, case: str) -> None:
    """Every record has known keys, ids within their buckets, and no more ids than slots."""
    found = check_records(records, family.features_of_records)
    assert not found.bad_rows, "\n".join(
        [f"{found.bad_rows:,} of {found.rows:,} records do not fit the model", *found.problems]
    )
    unused = [key for key, (_, most) in found.counts.items() if not most]
    assert len(unused) < len(family.features), f"every record of {shown(records.path)} is empty"
    if case != SUPPLIED and not family.reads_files:
        for key, (least, most) in family.fill(case).items():
            low, high = found.counts[key]
            assert least <= low <= high <= most, (
                f"records hold {low} to {high} values of `{key}`, not {least} to {most} "
                f"({family.place(f'cases.{case}.fill')})"
            )


@pytest.mark.text_records
def test_tsv_has_the_form_that_brpc_client_reads(
    recqual_host: Host, records: Records, case: str
) -> None:
    """Line 1 is the header `id<TAB>model_input`, and each later line an id, a tab and a record."""
    remark = f"brpc_client would not read the same records from {shown(records.path)} as recqual"
    if (case == SUPPLIED or recqual_host.settings.fetch) and not records.is_canonical:
        pytest.skip(remark)
    assert records.is_canonical, remark
