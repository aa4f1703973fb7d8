"""This run against an accepted one: `--baseline-run`."""

import pytest

from recqual.core.config.modes import Mode
from recqual.qualification.measurable import UnderLoad, judges, require
from recqual.qualification.measurable import under_load as under_load

pytestmark = pytest.mark.serving


@judges("baseline")
@pytest.mark.needs("baseline_run")
def test_against_the_baseline_run(under_load: UnderLoad, mode: Mode) -> None:
    """The primary metric's interval shows no regression beyond the margin since that run."""
    require(*under_load.result("baseline", mode))
