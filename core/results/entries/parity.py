"""Entries about whether a mode is right: what was checked, and what was found wrong."""

from typing import Literal

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entry import Data, Served

Judged = Literal["passed", "failed", "inconclusive", "skipped"]
Needs = Literal[
    "any request",
    "a record",
    "a size",
    "records together",
    "a fresh server",
    "earlier requests",
    "overlap",
    "unknown",
]


class Criterion(Data):
    """One limit on what a lossy mode or a variant may lose."""

    name: str
    output: str | None = None
    value: Interval = Interval()
    limit: float
    verdict: Judged
    reason: str


class ModeChecked(Served):
    """What was found of a mode before it was measured."""

    identity = ("host", "model", "case", "mode", "threads")
    kind: Literal["vetted"] = "vetted"
    active: bool | None  # None: the mode states no evidence
    evidence: str  # what showed it, or what was missing
    scores: Literal["match", "accepted", "wrong", "not checked"]  # accepted: by its `accept`
    remark: str  # how they were wrong, or why they were not checked
    is_found_late: bool = False  # wrong on the rows of a load, after its own check had passed
    reference: str | None = None
    scores_from: Literal["replies", "log"] | None = None
    records_checked: int = 0
    # Of the TSV. A record that is known to stand in several rows counts once in both.
    distinct_records: int | None = None
    of_records: int | None = None
    rows_searched: list[tuple[int, int]] = []  # each from a row up to before another
    other_records: int = 0  # edges, cases and validation data
    batch_sizes: list[int] = []
    unsent: list[str] = []  # the parts of the search that ran out of time
    replies_checked: int | None = None
    replies_under_load: int = 0  # of those, in measured windows and turns
    largest_difference: float | None = None
    beyond_rounding: float | None = None  # the largest that rounding does not explain
    has_outliers: bool = False  # only a few scores are that far off, which suggests a fault
    # The least change of a typical score that fails it, beside the scores' standard deviation.
    smallest_fault: float | None = None
    score_spread: float | None = None
    # The same for the feature that moves the scores least, as a share of that feature's effect.
    weakest_feature: str | None = None
    smallest_feature_fault: float | None = None
    ineffective_features: list[str] = []  # other values of these change no score
    auc: dict[str, Interval] = {}  # by output, on the rows of --requests that have a label
    labelled_records: int = 0
    criteria: list[Criterion] = []  # of its `accept`
    scores_file: str | None = None  # its replies in the search
    # The largest difference from the first mode's replies to the same requests. 0: the same bits.
    from_first_mode: float | None = None
    vacuous: str | None = None  # why its scores prove nothing, with the remedy
    unchecked_scores: bool = False  # its server gave none, and the mode lets a gate pass so
    unready: str | None = None  # why a load would mean nothing: it compiles, or shows no model
    primed_by_size: bool = False  # a batch size costs more the first time, so each is sent once
    saturation_qps: float | None = None
    saturation_cpu_pct: float | None = None
    idle_cpu_pct: float | None = None  # with no request open, where modes may take turns
    peak_memory_bytes: int | None = None

    @property
    def objection(self) -> str | None:
        """Why no figure of this mode is a result."""
        if self.scores == "wrong":
            return "its scores were wrong"
        return f"it was not active: {self.evidence}" if self.active is False else None

    @property
    def is_right(self) -> bool:
        return self.scores in ("match", "accepted")

    @property
    def obstacle_to_gates(self) -> str | None:
        """Why no gate or tuning may pass a change that could alter its scores."""
        if self.has_outliers:
            return (
                f"A few scores of {self.label} are off by up to {self.beyond_rounding:.1g} while "
                "the others are exact, which suggests a fault. Fix it, or allow it with "
                "`accept = { rtol = 0.001 }` in its mode."
            )
        if self.scores != "not checked" or self.unchecked_scores:
            return None
        return f"The scores of {self.label} were not checked: {self.vacuous or HOW_TO_CHECK}."


HOW_TO_CHECK = (
    "its server returns none, and logs none under --debug=true. Have it do either "
    "(docs/servers.md), or set `unchecked_scores = true` in its mode"
)


class Divergence(Served):
    """The smallest request on which a mode was found to differ from the reference."""

    identity = ("host", "model", "case", "mode", "threads")
    kind: Literal["divergence"] = "divergence"
    remark: str
    is_within_tolerance: bool = False  # it is an outlier, which fails no mode
    found_in: str = "parity"  # the marker of the checks that found it
    needs: Needs = "unknown"
    about: str = ""  # what its records are, where they are no rows of the TSV
    rows: list[int] = []  # of the TSV, from 0
    lines: list[int] = []  # on which an editor shows the first few of those
    unit: str = "line"  # or row, in a file of requests that has no lines
    batch: int
    features: list[str] = []  # of one record, those that matter; of several, those they share
    needs_concurrency: bool = False
    after_requests: int | None = None
    largest_difference: float | None = None
    node: str | None = None  # the first whose output differs while its inputs agree
    op: str | None = None
    records_file: str | None = None  # the request, if its records were generated

    @property
    def cause(self) -> str:
        """What the request needs, and the node."""
        lines = ", ".join(map(str, self.lines)) + (" and more" if self.rows[3:] else "")
        rows = (
            f"{self.unit}{'s' if self.rows[1:] else ''} {lines} of the traffic" if self.rows else ""
        )
        which = " and ".join(filter(None, [self.about, rows]))
        keys = ", ".join(f"`{key}`" for key in self.features[:4])
        keys += f" and {len(self.features) - 4} more features" if self.features[4:] else ""
        size = f"{self.batch:,} record{'' if self.batch == 1 else 's'}"
        needs = {
            "any request": "Any request shows it, even one ordinary record",
            "a record": f"It needs one record: {which}{keys and f', because of its {keys}'}",
            "a size": f"It needs a batch of {size}, with any content",
            "records together": f"It needs {size} together: {which}"
            f"{keys and f'. They have the same {keys}'}",
            "a fresh server": f"It needs a fresh server: its first request, of {size}, shows it",
            "earlier requests": f"It needs earlier requests: it came after "
            f"{self.after_requests or 0:,}, in a request of {size}",
            "overlap": f"It needs requests that overlap, of {size}",
            "unknown": f"It was seen in a request of {size} ({which}), and was not reduced further",
        }[self.needs]
        node = f" The first wrong node is {self.node} ({self.op})." if self.node else ""
        return f"{needs}.{node}"
