"""Where one request's time goes."""

from pathlib import Path

import pytest

from recqual.analysis.tsv import Records
from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.core.modes import Mode
from recqual.hosts.host import Host
from recqual.serving.tracing import take_timeline

pytestmark = pytest.mark.timeline


def test_the_timeline_shows_time_by_op(
    recqual_host: Host,
    family: Family,
    case: str,
    served_model: Path | None,
    records: Records,
    mode: Mode,
) -> None:
    """A request that is traced after warm-up shows the ops that ran, and their time."""
    if served_model is None:
        pytest.skip("a timeline needs a server that recqual starts, not an endpoint")
    try:
        take_timeline(recqual_host, family.name, case, served_model, records, mode)
    except InputError as empty_or_damaged:
        pytest.fail(str(empty_or_damaged))
