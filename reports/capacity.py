"""A capacity search's answer in words, for the page and the terminal."""

from recqual.core.results.entries import Capacity
from recqual.core.results.points import Search
from recqual.reports import units


def answer(found: Capacity | None) -> str:
    """Only a confirmed load is given as a capacity."""
    if found is None or found.qps is None:
        return "no capacity was found"
    if found.verdict != "passed":
        return f"{units.load(found.qps)} QPS was not confirmed"
    cpu = "" if found.cpu_pct is None else f" at {found.cpu_pct:.1f}% CPU"
    return f"{units.load(found.qps)} QPS{cpu}, p99 {units.ms(found.p99_us)} ms"


def goal(found: Capacity) -> str:
    goals = goals_of(found)
    binds = f", of which {goals[found.limit]} binds" if found.limit and len(goals) > 1 else ""
    return " and ".join(goals.values()) + binds


def marks(search: Search) -> list[str]:
    return search.marks if search.verdict == "passed" else []


def details(found: Capacity | None) -> list[str]:
    """What was looked for, and how sure the answer is."""
    if found is None:
        return []
    lines = [f"Target {goal(found)}: {found.search} in {units.counted(found.probes, 'probe')}"]
    if found.verdict == "passed":
        few = ", too few for an upper limit" if found.p99_interval_us.high is None else ""
        lines += [
            f"QPS: {found.certainty}",
            f"p99: 95%: {units.span(found.p99_interval_us)} ms, "
            f"from {units.counted(found.requests or 0, 'request')}{few}",
        ]
    return lines


def goals_of(found: Capacity) -> dict[str, str]:
    cpu, p99_ms = found.cpu_target_pct, found.slo_p99_ms
    goals = {"cpu": cpu and f"{cpu:g}% CPU", "latency": p99_ms and f"p99 ≤ {p99_ms:g} ms"}
    return {limit: words for limit, words in goals.items() if words}
