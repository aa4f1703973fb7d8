import os
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock
from support import foreign_faults
from support.foreign_contract import FAMILY, Bench
from support.workspace import REPOSITORY

from recqual.builders.tsv import write_tsv
from recqual.fixtures.options import MARKERS


def pytest_configure(config):
    """The plugin is off here, but the suite's files are imported with their marks."""
    for name in (*MARKERS, "each", "declared", "text_records", "needs"):
        config.addinivalue_line("markers", name)


@pytest.fixture(scope="session")
def exports(shared_builds):
    """A folder for the good export and for each faulty one, made once for all xdist workers."""
    folder = shared_builds.with_name("foreign exports")
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            script = REPOSITORY / "tests/support/foreign_export.py"
            done = subprocess.run(
                [sys.executable, script, partial, "good", *foreign_faults.EXPORTS],
                env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stderr
            partial.rename(folder)
    return folder


@pytest.fixture(scope="session")
def tsv(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "their records.tsv"
    write_tsv(FAMILY, "usual", path)
    return path


@pytest.fixture(scope="session")
def bench(tmp_path_factory, tsv):
    bench = Bench(tmp_path_factory.mktemp("bench"), tsv)
    yield bench
    bench.close()
