"""What an engineer wants to know of a graph that someone else exported."""

from recqual.analysis.inspection.servability import custom_ops

__all__ = ["custom_ops"]
