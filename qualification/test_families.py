"""A family that cannot be read fails, and the others go on."""

import pytest

from recqual.fixtures.options import MARKERS
from recqual.fixtures.run import RUN

pytestmark = [getattr(pytest.mark, name) for name in MARKERS]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    metafunc.parametrize("broken_family", metafunc.config.stash[RUN].selection.broken)


def test_the_family_can_be_read(pytestconfig: pytest.Config, broken_family: str) -> None:
    """A selected family's model.toml is valid, and has the selected cases."""
    pytest.fail(pytestconfig.stash[RUN].selection.broken[broken_family])
