"""Qualify a machine and a TensorFlow build for serving recommendation models.

PYTEST_DONT_REWRITE: `recqual qualify` imports this package before pytest starts.
"""

__version__ = "0.1.0"
