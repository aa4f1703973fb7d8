"""Qualify a machine and a TensorFlow build for serving recommendation models.

PYTEST_DONT_REWRITE: `recqual qualify` imports this package before pytest starts.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recqual.core.family import Benchmark as Benchmark
    from recqual.core.family import DataEntry as DataEntry

__version__ = "0.2.0"


def __getattr__(name: str) -> type:
    """Imported when asked for, since every pytest on the machine imports this package."""
    if name not in ("Benchmark", "DataEntry"):
        raise AttributeError(f"module 'recqual' has no attribute {name!r}")
    from recqual.core.family import Benchmark, DataEntry

    return Benchmark if name == "Benchmark" else DataEntry
