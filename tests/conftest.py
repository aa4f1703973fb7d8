import os

import pytest
from support.workspace import Workspace

# Every process that imports NumPy or SciPy would start threads that spin for a tenth of a second.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# `make test` hands out whole files in this order, so that its workers end together.
LONGEST = (
    "serving/test_modes.py",
    "fixtures/test_life_of_a_run.py",
    "fixtures/test_plugin.py",
    "builders/test_twin.py",
)
SHORTEST = ("analysis/", "core/", "reports/")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.nodeid.startswith(SHORTEST) - item.nodeid.startswith(LONGEST))


@pytest.fixture(scope="session")
def shared_builds(tmp_path_factory):
    """One folder of small wd_dcn builds for all tests, on every xdist worker."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "builds"


@pytest.fixture
def workspace(tmp_path, shared_builds):
    return Workspace(tmp_path / "work space", shared_builds)
