"""What an engineer wants to know of a graph that someone else exported."""

from recqual.analysis.inspection.custom import custom_ops

__all__ = ["custom_ops"]
