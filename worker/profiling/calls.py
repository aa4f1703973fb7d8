"""The calls of a profile, for a model in this process or behind a server. No TensorFlow here."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any, Callable, Dict, Mapping, Optional, Sequence

import numpy as np

from recqual.worker.ops.values import plain

TIMINGS_FILE, RESPONSES_FILE = "timings.json", "responses.npz"
SINGLES, SCORED = "singles", "scored"
_SINGLE_RECORDS = 16

Outputs = Dict[str, np.ndarray]
Prepare = Callable[[Sequence[bytes]], Any]
Predict = Callable[[Any], Optional[Outputs]]  # on what was prepared


def rows(pool: Sequence[bytes], first: int, count: int) -> list[bytes]:
    return [pool[row % len(pool)] for row in range(first, first + count)]


def singles(pool: Sequence[bytes]) -> Sequence[bytes]:
    """The records that are also scored one by one."""
    return pool[:: max(1, len(pool) // _SINGLE_RECORDS)][:_SINGLE_RECORDS]


class Calls:
    """It walks through the records, so that no call finds the last one's rows in the cache."""

    def __init__(self, prepare: Prepare, predict: Predict, mark: Callable[[bool], None]) -> None:
        """`mark` hears when timing starts and stops."""
        self._prepare, self._predict, self._mark, self._row = prepare, predict, mark, 0
        self._timings: list[dict[str, Any]] = []
        self._responses: Outputs = {}

    def time(self, pool: Sequence[bytes], plan: Mapping[str, Any]) -> None:
        for batch in plan["batches"]:
            self._series(f"latency-{batch}", pool, batch, plan["warmup"], plan["repeats"], 0)
        if plan["duration"]:
            self._series("throughput", pool, plan["batch"], plan["warmup"], 1, plan["duration"])

    def warm_up(self, pool: Sequence[bytes], batch: int, count: int) -> float:
        """About how many seconds a call takes."""
        ends = [time.perf_counter()]
        for _ in range(count):
            self._predict(self._next(pool, batch))
            ends.append(time.perf_counter())
        return float(np.median(np.diff(ends)))

    def take_turn(self, pool: Sequence[bytes], batch: int, count: int) -> None:
        """All turns make one series, whose clock stands still between them."""
        self._series("turns", pool, batch, 0, count, 0)
        if len(self._timings) > 1:
            turn, series = self._timings.pop(), self._timings[-1]
            end = series["start_us"][-1] + series["latency_us"][-1]
            series["start_us"] += [round(end + start, 1) for start in turn["start_us"]]
            series["latency_us"] += turn["latency_us"]

    def score(self, name: str, records: Sequence[bytes], batch: int) -> None:
        parts = []
        for first in range(0, len(records), batch):
            try:
                outputs = self._predict(self._prepare(records[first : first + batch]))
            except Exception as error:
                raise Refusal(self._culprit(records, first, batch, error), error) from error
            if outputs is None:
                return
            parts.append(outputs)
        for key in parts[0] if parts else ():
            self._keep(name, {key: np.concatenate([np.atleast_1d(each[key]) for each in parts])})

    def save(self, folder: Path) -> None:
        (folder / TIMINGS_FILE).write_text(json.dumps(self._timings))
        np.savez(str(folder / RESPONSES_FILE), **self._responses)  # type: ignore[arg-type]

    def _series(
        self, name: str, pool: Sequence[bytes], batch: int, warmup: int, least: int, seconds: float
    ) -> None:
        for _ in range(warmup):
            self._predict(self._next(pool, batch))
        first_row, starts = self._row, []
        spent: list[float] = []
        self._mark(True)
        origin = now = time.perf_counter()
        while len(spent) < least or now - origin < seconds:
            request = self._next(pool, batch)
            before = time.perf_counter()
            origin += before - now  # making a request is the client's work
            outputs = self._predict(request)
            now = time.perf_counter()
            starts.append(round((before - origin) * 1e6, 1))
            spent.append(round((now - before) * 1e6, 1))
        self._mark(False)
        self._timings.append(
            {
                "name": name,
                "batch": batch,
                "first_row": first_row,
                "start_us": starts,
                "latency_us": spent,
            }
        )
        self._keep(name, outputs or {})  # the last call's

    def _next(self, pool: Sequence[bytes], batch: int) -> Any:
        self._row += batch
        return self._prepare(rows(pool, self._row - batch, batch))

    def _keep(self, name: str, outputs: Outputs) -> None:
        for key, array in outputs.items():
            self._responses[f"{name}/{key}"] = plain(array)

    def _culprit(self, records: Sequence[bytes], first: int, batch: int, error: Exception) -> int:
        """The first record that fails alone too, unless one that was scored before now fails."""
        if first:
            self._predict(self._prepare(records[:1]))
        for row in range(first, min(first + batch, len(records))):
            try:
                self._predict(self._prepare([records[row]]))
            except Exception:
                return row
        raise error


class Refusal(Exception):
    """The model cannot score one of the records."""

    def __init__(self, row: int, error: Exception) -> None:
        super().__init__(getattr(error, "message", str(error)))
        self.row, self.error = row, error
