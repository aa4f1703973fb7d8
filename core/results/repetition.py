"""Whether a load sent the same records again so soon that their table rows were still in cache."""

from collections.abc import Sequence

from recqual.analysis.batches import Batches
from recqual.core.results.entries import DataExtended, DataUsed, Measurement, ModelUsed
from recqual.core.results.record import Record

Place = tuple[str, str, str]  # host, model, case

_LEAST_PASS_S = 5.0  # over all the records


def step_of(window: Measurement) -> str:
    return {"serving": "serving", "tuning": "tune"}.get(window.purpose, "capacity")


def windows_by_step(record: Record, place: Place) -> dict[str, list[Measurement]]:
    found: dict[str, list[Measurement]] = {}
    for each in record.all(Measurement):
        if (each.host, each.model, each.case) == place:
            found.setdefault(step_of(each), []).append(each)
    return found


def rows_in(record: Record, place: Place, step: str) -> int:
    """How many records the step's loads could draw on. 0 if the run does not say."""
    every: list[DataExtended | DataUsed] = [e for e in record.all(DataExtended) if e.step == step]
    every += record.all(DataUsed)
    return next((e.rows for e in every if (e.host, e.model, e.case) == place), 0)


def repeated_rows(record: Record, windows: Sequence[Measurement]) -> int:
    """How many records these windows of one step went through again and again. Else 0."""
    if not windows:
        return 0
    place = windows[0].host, windows[0].model, windows[0].case
    storage = [
        s for m in record.all(ModelUsed) if (m.host, m.model) == place[:2] for s in m.storage
    ]
    if storage and not any(each.is_table for each in storage):
        return 0
    rows = rows_in(record, place, step_of(windows[0]))
    return rows if any(rows < _records_sent_soon(each) for each in windows) else 0


def _records_sent_soon(window: Measurement) -> float:
    # brpc_client prints no batch sizes.
    rate = window.records_per_s or window.actual_qps * Batches.read(window.batch).mean
    return rate * min(window.duration_s, _LEAST_PASS_S)
