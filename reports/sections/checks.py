"""The checks: those that went wrong, all of them, and those that a resumed run made again."""

from recqual.core.results import attempts, outcomes
from recqual.core.results.entries import Measurement
from recqual.core.results.outcomes import Outcome
from recqual.core.results.record import Record
from recqual.reports import units, wording
from recqual.reports.document import (
    BREAK,
    MOST_LINES,
    Blocks,
    Box,
    Cell,
    Code,
    Content,
    Facts,
    Fold,
    Heading,
    Section,
    Span,
    Table,
    Text,
    badge,
    code,
    file_link,
    joined,
    note,
    numbers,
    panel,
    quiet,
    strong,
    tone,
    with_code,
)
from recqual.reports.points import grouped
from recqual.reports.sections.results import failed, tally
from recqual.reports.units import MISSING

_LONGEST_REASON = 158


def problems(record: Record) -> Section | None:
    found = outcomes.problems(outcomes.outcomes(record))
    page = [Box(_problem(c), tone(c.verdict), f"problem-{c.number}", "article") for c in found]
    lines = [(badge(c.verdict), [strong(c.short_name), ": ", _briefly(c)]) for c in found]
    brief = [Heading("Problems", level=2), Facts(lines, most=MOST_LINES)]
    return Section("problems", "Problems", page, brief, link="Problems") if found else None


def _problem(check: Outcome) -> Blocks:
    claim = check.claim and [quiet("Must hold:"), " ", with_code(check.claim)]
    yield Heading([badge(check.verdict), " ", claim or check.short_name])
    yield note(code(check.name)), Code(check.reason, "why")
    yield check.reproduce and [Text("Reproduce", "label"), Code(check.reproduce, "command")]
    yield check.log and Fold(Code(check.log, "output"), summary="Log")


def _briefly(check: Outcome) -> Content:
    if check.verdict == "inconclusive":  # in full, since it says what would settle it
        return joined(BREAK, map(str.strip, check.reason.splitlines()))
    line = check.headline
    return f"{line[: _LONGEST_REASON - 1]}…" if line[_LONGEST_REASON:] else line


def section(record: Record) -> Section | None:
    models = grouped(outcomes.outcomes(record), lambda check: check.model or "Other checks")
    headers = ["Verdict", "Claim", "Check", *numbers("Took")]
    panels = []
    for model, checks in models.items():
        table = Table([list(_check(each)) for each in checks], headers=headers)
        panels.append(panel(model, tally(outcomes.tally(checks)), table, len(models) <= 3))
    return Section("checks", "All checks", panels, link="Checks") if panels else None


def _check(check: Outcome) -> Blocks:
    yield badge(check.verdict)
    yield with_code(check.claim) or MISSING, check.reason and [BREAK, quiet(check.headline)]
    yield Cell(Span(check.short_name, "code", hint=check.name), "quiet")
    yield MISSING if check.verdict == outcomes.NEVER_RAN else units.duration(check.duration_s)


def earlier_attempts(record: Record) -> Section | None:
    on = wording.on_host(record)
    content: list[Content] = []
    for old, standing in attempts.earlier_checks(record):
        now = [quiet(" now "), badge(standing.verdict if standing else outcomes.NEVER_RAN)]
        name = Text([badge(old.verdict), " ", code(old.id), on(old.host), now])
        log = old.log and Fold(Code(old.log, "output"), summary="Log")
        why = old.reason and Code(old.reason, "why")
        content.append(Box([name, why, log], tone(old.verdict), tag="article"))
    if rows := [list(_window(each, on(each.host))) for each in attempts.windows(record)[1]]:
        headers = ["Window", *numbers("Target QPS", "Requests", "Failed"), "Remarks"]
        content.append(Table(rows, headers=headers))
    if not content:
        return None
    aside = note("These were set aside when the run was resumed. No figure above rests on them.")
    return Section("attempts", "Earlier attempts", [aside, content], link="Attempts")


def _window(each: Measurement, where: str) -> Blocks:
    name = f"{each.model}, {each.case}, {each.label}{where}: "
    name += f"{'repeat' if each.purpose == 'serving' else each.purpose} {each.repeat} "
    yield name, each.requests_file and file_link(each.requests_file, "requests")
    yield from (units.load(each.target_qps), units.whole(each.total), failed(each.failure))
    yield each.wrong_outputs or each.void or units.pairs(each.causes)
