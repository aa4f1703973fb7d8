"""Saying why a graph has no twin."""

from collections.abc import Iterable

from recqual.analysis.errors import InputError
from recqual.analysis.graph import Graph

_SHOWN = 5


def refusal(graph: Graph, reason: str) -> InputError:
    return InputError(f"{graph.path} cannot be twinned: {reason}.")


def some(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - _SHOWN} more" if len(listed) > _SHOWN else ""
    return ", ".join(listed[:_SHOWN]) + more
