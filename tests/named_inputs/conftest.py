import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from support.workspace import REPOSITORY


def made_by(command, folder):
    """The folder that a program fills with real TensorFlow, once for all workers."""
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            folder.mkdir(exist_ok=True)
            run = subprocess.run([sys.executable, *command], capture_output=True, text=True)
            assert run.returncode == 0, run.stderr[-3000:]
            (folder / "done").touch()
    return folder


@pytest.fixture(scope="session")
def signatures(shared_builds):
    folder = shared_builds.with_name("signatures")
    return made_by([Path(__file__).with_name("signatures.py"), folder], folder)


@pytest.fixture(scope="session")
def keras_dcn(shared_builds):
    folder = shared_builds.with_name("keras-dcn")
    return made_by([REPOSITORY / "benchmarks/programs/exports.py", folder, "64", "dcn"], folder)


@pytest.fixture(scope="session")
def outputs(shared_builds):
    folder = shared_builds.with_name("outputs")
    return made_by([Path(__file__).with_name("outputs.py"), folder], folder)
