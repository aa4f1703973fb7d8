"""Making a family that keeps the live computation of a reference graph."""

from collections.abc import Iterable

from recqual.analysis import wording
from recqual.analysis.errors import InputError
from recqual.analysis.graph import Graph


class NoTwin(InputError):
    def __init__(self, graph: Graph, reason: str, remedy: str = "") -> None:
        message = f"{graph.path} cannot be twinned: {reason}."
        super().__init__(f"{message} {remedy}." if remedy else message)
        self.reason = reason


def some(names: Iterable[str]) -> str:
    return wording.some(names, most=5)
