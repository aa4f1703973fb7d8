"""Saying why a graph has no twin."""

from collections.abc import Iterable

from recqual.analysis import wording
from recqual.analysis.errors import InputError
from recqual.analysis.graph import Graph


def refusal(graph: Graph, reason: str) -> InputError:
    return InputError(f"{graph.path} cannot be twinned: {reason}.")


def some(names: Iterable[str]) -> str:
    return wording.some(names, most=5)
