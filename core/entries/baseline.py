"""Entries of a run that is gated on an earlier one. Its report needs no other folder."""

from typing import Literal

from recqual.core.entries.base import Data, Entry
from recqual.core.entries.measuring import Comparison, Served


class SetUp(Data):
    """How one host ran, as facts by their names in a report."""

    machine: dict[str, str] = {}
    modes: dict[str, dict[str, str]] = {}


class BaselineUsed(Entry):
    identity = ("host",)
    kind: Literal["baseline"] = "baseline"
    host: str
    run_id: str
    time: str
    folder: str
    set_up: SetUp
    unlike: list[str] = []  # differences in the work, which --allow-unlike let through


class BaselineJudged(Served):
    """One mode at one load, against the same in the baseline run."""

    identity = ("host", "model", "case", "mode", "threads", "target_qps")
    kind: Literal["baseline_judged"] = "baseline_judged"
    target_qps: float
    verdict: Literal["passed", "failed", "inconclusive"]
    reason: str
    comparisons: list[Comparison]

    @property
    def headline(self) -> Comparison:
        return next(each for each in self.comparisons if each.headline)
