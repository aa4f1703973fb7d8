"""Saying why a graph has no twin."""

from collections.abc import Iterable

from recqual.analysis import wording
from recqual.analysis.errors import InputError
from recqual.analysis.graph import Graph


class NoTwin(InputError):
    def __init__(self, graph: Graph, reason: str, remedy: str = "") -> None:
        super().__init__(f"{graph.path} cannot be twinned: {reason}.{f' {remedy}.' * bool(remedy)}")
        self.reason = reason


def some(names: Iterable[str]) -> str:
    return wording.some(names, most=5)
