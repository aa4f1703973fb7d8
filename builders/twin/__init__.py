"""Making a family that keeps the live computation of a reference graph."""

from recqual.builders.twin.making import Twin, make_twin

__all__ = ["Twin", "make_twin"]
