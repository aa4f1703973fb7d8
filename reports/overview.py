"""The first screen's figures: a row for each model and mode, and what a run left unchecked."""

import math
from collections import defaultdict
from dataclasses import dataclass

from recqual.core.entries import Measurement, ModelUsed, Note
from recqual.core.record import Record
from recqual.reports.outcomes import Outcome, hosts, tally

# What a reader takes for granted in a qualification, by the marker that checks it.
_EXPECTED = {
    "contract": "The contract was not checked",
    "serving": "Serving was not checked",
    "timeline": "No timeline was checked",
}


@dataclass(frozen=True)
class Row:
    host: str
    model: str
    mode: str | None  # None: the model was not run in any mode
    measurements: list[Measurement]
    tally: dict[str, int]  # of the mode's checks, and the model's that hold for every mode

    @property
    def headline(self) -> Measurement | None:
        """The slowest measurement at the highest load. Percentiles cannot be averaged."""
        return max(self.measurements, key=_severity, default=None)

    @property
    def requests(self) -> int:
        return sum(each.total for each in self.measurements)

    @property
    def failures(self) -> int:
        return sum(each.failure for each in self.measurements)


def _severity(measurement: Measurement) -> tuple[float, float]:
    p99 = measurement.latency_us.p99
    return measurement.target_qps or math.inf, math.inf if p99 is None else p99


def rows(record: Record, checks: list[Outcome]) -> list[Row]:
    measurements = record.all(Measurement)
    modes: dict[tuple[str, str], dict[str, None]] = {
        (model.host, model.model): {} for model in record.all(ModelUsed)
    }
    results: list[Measurement | Outcome] = [*measurements, *checks]
    for result in results:
        if result.model is not None:
            used = modes.setdefault((result.host, result.model), {})
            if result.mode is not None:
                used[result.mode] = None
    return [
        Row(
            host,
            model,
            mode,
            [m for m in measurements if (m.host, m.model, m.mode) == (host, model, mode)],
            tally(
                c for c in checks if (c.host, c.model) == (host, model) and c.mode in (mode, None)
            ),
        )
        for (host, model), used in modes.items()
        for mode in used or (None,)
    ]


def unchecked(record: Record, checks: list[Outcome]) -> list[str]:
    """A sentence for each usual part of a qualification that some model did not get."""
    models = dict.fromkeys((row.host, row.model) for row in rows(record, checks))
    made = {(c.host, c.model, c.marker) for c in checks if c.verdict != "skipped"}
    several = len(hosts(record)) > 1
    missing = defaultdict(list)
    for marker, sentence in _EXPECTED.items():
        for host, model in models:
            if (host, model, marker) not in made:
                missing[sentence].append(f"{model} on {host}" if several else model)
    return [f"{sentence} for {', '.join(names)}." for sentence, names in missing.items()]


def notes(record: Record) -> list[str]:
    """The notes, each said once, after the models and hosts that it is about."""
    several = len(hosts(record)) > 1
    subjects = defaultdict(list)
    for note in record.all(Note):
        parts = (note.model, note.host if several else None)
        subjects[note.text].append(" on ".join(part for part in parts if part))
    return [
        f"{', '.join(about)}: {text}" if all(about) else text for text, about in subjects.items()
    ]
