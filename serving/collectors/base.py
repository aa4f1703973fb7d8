"""What every collector is, and the watch that runs them all over one load."""

import time
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from recqual.core.results.metrics import METRICS, Metric
from recqual.hosts.process import Process
from recqual.serving.client.result import LoadResult
from recqual.serving.engines.server import Server

Kind = TypeVar("Kind", bound="Collector")


class Collector:
    """A subclass watches every window, wherever it is defined.

    Times are those of time.monotonic(), which all processes share.
    """

    metrics: ClassVar[Sequence[Metric]] = ()
    needs_processes: ClassVar[bool] = True  # so an endpoint does not have it

    def __init__(self, servers: Sequence[Server]) -> None:
        self.mode = servers[0].mode
        self.processes: list[Process] = [each.process for each in servers if each.process]
        self._readings: list[Sequence[float]] = []  # each begins with its time
        self._in_turns: list[Sequence[float]] | None = None

    def read(self) -> Sequence[float]:
        """Counters or levels as they are now, asked 50 times a second, or around each turn."""
        return ()

    def collect(self, window: LoadResult) -> dict[str, Any]:
        """Fields of the window's Measurement. `values` has its metrics, by their names."""
        raise NotImplementedError

    def gain(self, edges: Sequence[float], between_turns: bool = False) -> np.ndarray:
        """What each counter gained from each time to the next: a row for each stretch.

        Between turns other servers run, and a counter of the whole machine counts their work.
        """
        own = self._readings if between_turns else self._in_turns or self._readings
        times, *counters = np.array(own).T
        return np.array([np.diff(np.interp(edges, times, each)) for each in counters]).T

    def during(self, start: float, end: float) -> np.ndarray:
        """The readings from just before `start` to just after `end`, a row each."""
        readings = np.array(self._readings)
        first, last = np.searchsorted(readings[:, 0], [start, end])
        return np.asarray(readings[max(first - 1, 0) : last + 1, 1:])

    def take_reading(self) -> None:
        found = self.read()
        self._readings.append((time.monotonic(), *found))

    def join_turns(self, turns: int, window: LoadResult) -> None:
        """The last readings were taken before and after each turn. Make those one window."""
        before, after = (np.array(self._readings[first - 2 * turns :: 2]) for first in (0, 1))
        whole = np.vstack([before[:1], after])
        own = np.vstack([before[:1], before[0] + np.cumsum(after - before, axis=0)])
        whole[:, 0] = own[:, 0] = np.linspace(*window.span, turns + 1)
        self._readings, self._in_turns = list(whole), list(own)


def declared_metrics() -> dict[str, Metric]:
    return METRICS | {each.name: each for kind in _kinds() for each in kind.metrics}


def _kinds(base: type[Collector] = Collector) -> list[type[Collector]]:
    return [kind for each in base.__subclasses__() for kind in (each, *_kinds(each))]


class Watch:
    """All the collectors of one load on one mode's servers."""

    def __init__(self, servers: Sequence[Server]) -> None:
        self._processes = [s.process for s in servers if s.process and not s.process.has_ended()]
        is_seen = len(self._processes) == len(servers)
        self.collectors = [
            kind(servers) for kind in _kinds() if is_seen or not kind.needs_processes
        ]
        self.take_readings()

    def take_readings(self, has_run: bool = True) -> None:
        """Processes that have been paused since the last readings need not be read again."""
        for process in self._processes if has_run else ():
            process.tree.refresh()
        for collector in self.collectors:
            collector.take_reading()

    def get(self, kind: type[Kind]) -> Kind | None:
        return next((each for each in self.collectors if isinstance(each, kind)), None)

    def collect(self, window: LoadResult) -> dict[str, Any]:
        """Fields of the window's Measurement. Of several reasons for `void`, the first stands."""
        fields: dict[str, Any] = {"values": {}, "void": None}
        for collector in self.collectors:
            found = collector.collect(window)
            fields["values"] |= found.pop("values", {})
            fields |= found | {"void": fields["void"] or found.get("void")}
        return fields
