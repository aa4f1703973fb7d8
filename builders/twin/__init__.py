"""Making a family that keeps the live computation of a reference graph."""

from recqual.builders.twin.draft import Twin
from recqual.builders.twin.making import make_twin

__all__ = ["Twin", "make_twin"]
