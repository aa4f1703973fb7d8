import os

import pytest
from support.needs import need


def pytest_configure(config):
    """The plugin is off here, but the suite's files are imported with their marks."""
    for name in ("contract", "needs"):
        config.addinivalue_line("markers", name)


@pytest.fixture(scope="session")
def legacy_python():
    python = os.environ.get("RECQUAL_TEST_LEGACY_PYTHON")
    return need(python, "set RECQUAL_TEST_LEGACY_PYTHON to a Python with TensorFlow 1.15")
