"""What a run's settings select: families, cases and modes. All of it is checked up front."""

from recqual.core.selection.modes import at_each_threads, declared_mode
from recqual.core.selection.selecting import SUPPLIED, Selection, select

__all__ = ["SUPPLIED", "Selection", "at_each_threads", "declared_mode", "select"]
