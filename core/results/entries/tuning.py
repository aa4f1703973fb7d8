"""Entries about which of several settings is best."""

from typing import Any, Literal

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries.measuring import Comparison, Judgement
from recqual.core.results.entry import Data, Entry, Served, label

Value = bool | int | float | str  # of a switch


class Place(Data):
    mode: str
    threads: str | None
    value: float | None  # of the primary metric, in its unit
    ratio: Interval  # to the first place
    p99_us: Interval
    slo: Judgement | None  # None: none was set
    out: str  # why it was rejected. Empty if it can be the best
    is_beaten: bool = False  # the interval shows that the first place is better

    @property
    def label(self) -> str:
        return label(self.mode, self.threads)


class Ranked(Entry):
    """All modes and threads that were measured together, best first."""

    identity = ("host", "model", "case", "target_qps", "is_tuned")
    kind: Literal["ranked"] = "ranked"
    host: str
    model: str
    case: str
    target_qps: float
    metric: str
    places: list[Place]
    is_tuned: bool = False  # it confirms a search


class Candidate(Data):
    settings: dict[str, Value]
    rounds: int
    ratio: Interval  # to the winner, from the search
    state: Literal["winner", "dropped", "undecided", "out"]
    reason: str = ""  # why it was rejected


class SwitchEffect(Data):
    """One of the winner's values, set against another of the same switch."""

    key: str
    value: Value
    instead_of: Value
    ratio: Interval  # with the winner's ÷ with the other
    is_better: bool = False  # the interval shows it
    remark: str = ""  # why the other was rejected


class Tuned(Served):
    identity = ("host", "model", "case", "mode")
    kind: Literal["tuned"] = "tuned"
    target_qps: float
    metric: str
    verdict: Judgement
    reason: str
    winner: dict[str, Value] | None  # None: all were rejected, or the mode as declared is better
    name: str  # of the winner, in the confirmation and as a mode
    table: dict[str, Any]  # that mode, for recqual.toml
    confirmation: Comparison | None  # against the mode as declared. None if that is the winner
    switches: list[SwitchEffect]
    candidates: list[Candidate]
    settings: int  # how many `vary` allows
    seconds: float  # of the search
    is_settled: bool  # the winner had no rival left when the search ended
