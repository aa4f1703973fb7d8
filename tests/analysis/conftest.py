import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock


@pytest.fixture(scope="session")
def exports(tmp_path_factory, worker_id):
    """The folder that export_samples.py fills with real TensorFlow, once for all workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "analysis-exports"
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            script = Path(__file__).with_name("export_samples.py")
            run = subprocess.run([sys.executable, script, folder], capture_output=True, text=True)
            assert run.returncode == 0, run.stderr[-3000:]
            (folder / "done").touch()
    return folder


@pytest.fixture
def real_graphs():
    folder = Path(__file__).resolve().parents[3] / "shared" / "data" / "graphs"
    if not folder.is_dir():
        pytest.skip("the sra_benchmark exports are not beside the checkout")
    return folder
