"""What the servers log inside a window, such as a compilation."""

import re
from collections.abc import Sequence
from typing import Any

from recqual.serving.client.result import LoadResult
from recqual.serving.collectors.base import Collector


class LogCollector(Collector):
    def read(self) -> Sequence[float]:
        return [each.launch.log.stat().st_size for each in self.processes]

    def logged(self, instance: int, start: float, end: float) -> str:
        """What it wrote between those times, to within a reading."""
        first, last = self.during(start, end)[[0, -1], instance].astype(int)
        return self.processes[instance].output(first, last)

    def collect(self, window: LoadResult) -> dict[str, Any]:
        if not (pattern := self.mode.compile_log):
            return {}
        logs = (self.logged(n, *window.span) for n in range(len(self.processes)))
        if not (count := sum(len(re.findall(pattern, log, re.MULTILINE)) for log in logs)):
            return {}
        times = "1 time" if count == 1 else f"{count} times"
        remedy = "Use a longer --warmup, or records of one shape"
        void = f"the server compiled {times} inside the measured window. {remedy}"
        return {"compiled": True, "void": void}
