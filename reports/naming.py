"""The names by which a report calls its results. A host is named only if the run has several."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from recqual.core.results import outcomes, points
from recqual.core.results.entries import (
    Comparison,
    Profiled,
    Ranked,
    Served,
    TimelinesCompared,
    VariantCompared,
)
from recqual.core.results.record import Record
from recqual.reports import units

_MOST_NAMES = 2
_OfCase = Served | Comparison | Ranked | TimelinesCompared
Kind = TypeVar("Kind", bound=_OfCase)
ServedKind = TypeVar("ServedKind", bound=Served)


def on_host(record: Record) -> Callable[[str], str]:
    several = len(outcomes.hosts(record)) > 1
    return lambda host: f" on {host}" if several else ""


def case(record: Record, entry: _OfCase) -> str:
    return f"{entry.model}, {entry.case}{on_host(record)(entry.host)}"


def mode(record: Record, served: Served, qps: float | None = None) -> str:
    load = "" if qps is None else f" at {units.at_load(qps)}"
    return f"{case(record, served)}, {served.label}{load}"


def by_case(record: Record, entries: Iterable[Kind]) -> dict[str, list[Kind]]:
    cases = points.grouped(entries, lambda each: (each.host, each.model, each.case))
    return {case(record, own[0]): own for own in cases.values()}


def named(record: Record, kind: type[ServedKind]) -> list[tuple[str, ServedKind]]:
    """Each entry is called by no more than it takes to tell it from the others."""
    names = Names(record)
    return [(names.of(each), each) for each in record.all(kind)]


class Names:
    """Calls a result by no more than it takes to tell it from the run's others."""

    def __init__(self, record: Record) -> None:
        served = [entry for entry in record.entries if isinstance(entry, Served)]
        self._hosts = len(outcomes.hosts(record)) > 1
        self._models = len({each.model for each in served}) != 1
        self._cases = len({(e.model, e.case) for e in served}) > len({e.model for e in served})
        self._modes = len({each.label for each in record.all(VariantCompared)}) > 1
        loads = {(*row.place[1:], row.target_qps) for row in points.rows(record) if row.standing}
        self._loads = len(loads) > len({each[:2] for each in loads})

    def of(self, served: Served, qps: float | None = None) -> str:
        words = [self._models and served.model, self._cases and served.case]
        if isinstance(served, VariantCompared):
            words += [self._modes and served.label, served.variant]
        elif isinstance(served, Profiled) and served.server and served.mode == "endpoint":
            words.append(served.server)
        else:
            words.append(served.label)
        if self._loads and qps is not None:
            words.append(f"at {units.at_load(qps)}")
        return " ".join(str(w) for w in [*words, self._hosts and f"on {served.host}"] if w)

    def of_load(self, pair: Comparison) -> str:
        """Its model, with its case and load where the model has several."""
        load = self._loads and f"at {units.at_load(pair.target_qps)}"
        return " ".join(str(word) for word in (pair.model, self._cases and pair.case, load) if word)

    def of_check(self, check: outcomes.Outcome) -> str:
        """Its parameters, which name its model, case and mode."""
        plain = outcomes.unescaped(check.id)
        name = plain.partition("[")[2].removesuffix("]") or plain.rpartition("::")[2]
        return f"{name} on {check.host}" if self._hosts else name


def some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return f"{', '.join(names[:_MOST_NAMES])} and {rest} more" if rest > 1 else ", ".join(names)
