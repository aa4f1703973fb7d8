"""The plugin comes from the installed package; without it nothing here would be checked."""

import importlib.util

import pytest

if importlib.util.find_spec("recqual") is None:
    raise pytest.UsageError(
        "recqual is not installed here. Run `make install`, then .venv/bin/pytest."
    )
