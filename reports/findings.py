"""What the first screen says beside the verdict: a state, and the lines that explain it."""

from collections.abc import Sequence
from dataclasses import dataclass

from recqual.core.results import outcomes
from recqual.core.results.entries import Served
from recqual.core.results.record import Record
from recqual.reports import points, units

_MOST_NAMES = 2


@dataclass(frozen=True)
class Finding:
    state: str
    details: list[str]


class Names:
    """Calls a result by no more than it takes to tell it from the run's others."""

    def __init__(self, record: Record) -> None:
        served = [entry for entry in record.entries if isinstance(entry, Served)]
        self._hosts = len(outcomes.hosts(record)) > 1
        self._models = len({each.model for each in served}) != 1
        self._cases = len({(e.model, e.case) for e in served}) > len({e.model for e in served})
        loads = {
            (r.served.model, r.served.case, r.target_qps) for r in points.rows(record) if r.standing
        }
        self._loads = len(loads) > len({each[:2] for each in loads})

    def of(self, served: Served, qps: float | None = None) -> str:
        words = [served.model] * self._models + [served.case] * self._cases
        words.append(points.label(served.mode, served.threads))
        words += [f"at {units.at_load(qps)}"] if self._loads and qps is not None else []
        return " ".join(words + [f"on {served.host}"] * self._hosts)

    def of_check(self, check: outcomes.Outcome) -> str:
        """Its parameters, which name its model, case and mode."""
        name = check.id.partition("[")[2].removesuffix("]") or check.id.rpartition("::")[2]
        return f"{name} on {check.host}" if self._hosts else name


def some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return f"{', '.join(names[:_MOST_NAMES])} and {rest} more" if rest > 1 else ", ".join(names)
