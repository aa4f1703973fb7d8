import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from support.workspace import Workspace

# Every process that imports NumPy or SciPy would start threads that spin for a tenth of a second.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# `make test` hands out whole files in this order, so that its workers end together.
LONGEST = (
    "privacy/test_nothing_leaves.py",
    "serving/test_own_optimisation.py",
    "serving/test_whole_experiments.py",
    "ops/test_runs.py",
    "fixtures/test_resuming.py",
    "fixtures/test_targets.py",
    "serving/test_interleaved.py",
    "serving/test_tuning.py",
    "containers/test_runs.py",
    "project/test_released_work.py",
    "serving/test_modes.py",
    "fixtures/test_life_of_a_run.py",
    "fixtures/test_plugin.py",
    "builders/test_twin.py",
)
SHORTEST = ("analysis/", "core/", "fuzz/", "reports/")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.nodeid.startswith(SHORTEST) - item.nodeid.startswith(LONGEST))


@pytest.fixture(scope="session")
def shared_builds(tmp_path_factory):
    """One folder of small wd_dcn builds for all tests, on every xdist worker."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "builds"


@pytest.fixture(scope="session")
def exports(tmp_path_factory, worker_id):
    """The folder that export_samples.py fills with real TensorFlow, once for all workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "analysis-exports"
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            script = Path(__file__).parent / "analysis/export_samples.py"
            run = subprocess.run([sys.executable, script, folder], capture_output=True, text=True)
            assert run.returncode == 0, run.stderr[-3000:]
            (folder / "done").touch()
    return folder


@pytest.fixture
def workspace(tmp_path, shared_builds):
    return Workspace(tmp_path / "work space", shared_builds)


@pytest.fixture
def dead_port():
    with socket.socket() as sock:  # bound, so that nobody else can take it, but not listening
        sock.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{sock.getsockname()[1]}"
