"""Each capacity search with its windows, and its answer in words for the page and the terminal."""

from dataclasses import dataclass

from recqual.core.results import attempts
from recqual.core.results.entries import Capacity, Measurement, Served
from recqual.core.results.record import Record
from recqual.reports import units, wording


@dataclass(frozen=True)
class Searched:
    served: Served
    found: Capacity | None  # None: the run ended in the middle of the search
    windows: list[Measurement]

    @property
    def label(self) -> str:
        return self.served.label

    @property
    def verdict(self) -> str:
        return self.found.verdict if self.found else "unfinished"

    @property
    def answer(self) -> str:
        """Only a confirmed load is given as a capacity."""
        found = self.found
        if found is None or found.qps is None:
            return "no capacity was found"
        if found.verdict != "passed":
            return f"{units.load(found.qps)} QPS was not confirmed"
        cpu = "" if found.cpu_pct is None else f" at {found.cpu_pct:.1f}% CPU"
        return f"{units.load(found.qps)} QPS{cpu}, p99 {units.ms(found.p99_us)} ms"

    @property
    def goal(self) -> str:
        goals = goals_of(self.found) if self.found else {}
        limit = self.found.limit if self.found and len(goals) > 1 else None
        return " and ".join(goals.values()) + (f", of which {goals[limit]} binds" if limit else "")

    @property
    def details(self) -> list[str]:
        """What was looked for, and how sure the answer is."""
        found = self.found
        if found is None:
            return []
        lines = [f"Target {self.goal}: {found.search} in {units.counted(found.probes, 'probe')}"]
        if found.verdict == "passed":
            few = ", too few to bound it" if found.p99_interval_us.high is None else ""
            lines += [
                f"QPS: {found.certainty}",
                f"p99: 95%: {wording.span(found.p99_interval_us)} ms, "
                f"from {units.counted(found.requests or 0, 'request')}{few}",
            ]
        return lines

    @property
    def marks(self) -> list[str]:
        if self.verdict != "passed" or not self.found:
            return []
        confirming = self.windows[-1:]
        marks = {
            "outputs not checked": not self.found.outputs_checked,
            "client-limited": any(each.client_limit for each in confirming),
            "unstable": any(each.stable is False for each in confirming),
            "retried": any(each.attempt > 1 for each in self.windows),
        }
        return [mark for mark, holds in marks.items() if holds]


def searches(record: Record) -> list[Searched]:
    windows = [each for each in attempts.windows(record)[0] if each.purpose != "serving"]
    found = {_key(each): each for each in record.all(Capacity)}
    served: dict[tuple[object, ...], Served] = {_key(each): each for each in windows}
    return [
        Searched(each, found.get(key), [window for window in windows if _key(window) == key])
        for key, each in (served | found).items()
    ]


def _key(entry: Served) -> tuple[object, ...]:
    return tuple(getattr(entry, name) for name in Capacity.identity)


def goals_of(found: Capacity) -> dict[str, str]:
    cpu, p99_ms = found.cpu_target_pct, found.slo_p99_ms
    goals = {"cpu": cpu and f"{cpu:g}% CPU", "latency": p99_ms and f"p99 ≤ {p99_ms:g} ms"}
    return {limit: words for limit, words in goals.items() if words}
