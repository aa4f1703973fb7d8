"""Real parts that a developer's machine may lack, and CI must have."""

import os

import pytest


def need(value, reason):
    """`value` if there is one. Else a skip, or with RECQUAL_TEST_REQUIRE=1 a failure."""
    if value:
        return value
    if os.environ.get("RECQUAL_TEST_REQUIRE") == "1":
        pytest.fail(reason)
    pytest.skip(reason)
