"""Each capacity search with its windows, and its answer in words for the page and the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import RenderableType
from rich.text import Text

from recqual.core.results import attempts, outcomes
from recqual.core.results.entries import Capacity, Measurement, Served
from recqual.core.results.record import Record
from recqual.reports import points, units, wording
from recqual.reports.terminal.text import MOST_LINES, colour_of, grid, more, text


@dataclass(frozen=True)
class Searched:
    served: Served
    found: Capacity | None  # None: the run ended in the middle of the search
    windows: list[Measurement]

    @property
    def label(self) -> str:
        return points.label(self.served.mode, self.served.threads)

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
        found = self.found
        if found is None:
            return ""
        goals = {
            "cpu": found.cpu_target_pct and f"{found.cpu_target_pct:g}% CPU",
            "latency": found.slo_p99_ms and f"p99 ≤ {found.slo_p99_ms:g} ms",
        }
        goal = " and ".join(each for each in goals.values() if each)
        if all(goals.values()) and found.limit:
            goal += f", of which {goals[found.limit]} binds"
        return goal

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


def terminal_lines(record: Record) -> Iterator[RenderableType]:
    every, heading = searches(record), None
    several = len(outcomes.hosts(record)) > 1
    for each in every[:MOST_LINES]:
        batch = "".join(f", batch {window.batch}" for window in each.windows[:1])
        about = f" {each.served.model}, {each.served.case}{f' on {each.served.host}' * several}"
        if heading != (heading := about):
            yield text("Capacity", "bold") + text(about + batch)
        table = grid("left", "left")
        verdict = text(each.verdict, colour_of(each.verdict))
        table.add_row(text(each.label, "bold"), Text.assemble(verdict, text(f": {each.answer}")))
        for line in each.details:
            table.add_row("", text(line))
        if each.marks:
            table.add_row("", text("; ".join(each.marks), "yellow"))
        yield table
    yield from more(len(every) - MOST_LINES)


def _key(entry: Served) -> tuple[object, ...]:
    return tuple(getattr(entry, name) for name in Capacity.identity)
