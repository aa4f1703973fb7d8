"""The model behind a server, under load."""

from pathlib import Path

import pytest

from recqual.analysis.tsv import Records
from recqual.core.family import Family
from recqual.core.modes import Mode
from recqual.hosts.host import Host
from recqual.serving.measuring import measure

pytestmark = pytest.mark.serving


def test_every_request_succeeds(
    recqual_host: Host,
    family: Family,
    case: str,
    served_model: Path | None,
    records: Records,
    mode: Mode,
) -> None:
    """Under load, no request fails, times out or is dropped."""
    for point, diagnosis in list(
        measure(recqual_host, family.name, case, served_model, records, mode)
    ):
        causes = "".join(f"\n{count} × {cause}" for cause, count in point.causes.items())
        assert point.success == point.total > 0, (
            f"{point.failure} of {point.total} requests failed at {point.target_qps:g} QPS"
            f"{causes}{diagnosis}"
        )
