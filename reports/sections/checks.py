"""The checks: those that went wrong, all of them, and those that a resumed run made again."""

from recqual.core.results import attempts, outcomes
from recqual.core.results.entries import Measurement
from recqual.core.results.outcomes import Outcome
from recqual.core.results.points import grouped
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units
from recqual.reports.sections import cells
from recqual.reports.units import MISSING


def problems(record: Record) -> doc.Blocks:
    lines = []
    for first, *others in outcomes.problems_by_cause(outcomes.outcomes(record)):
        anchor = f"problem-{first.number}"
        yield doc.on_page(
            doc.Box(_problem(first, others), doc.tone(first.verdict), anchor, "article")
        )
        name = doc.strong(first.short_name), more_like(first, others)
        lines.append((doc.badge(first.verdict), [name, ": ", briefly(first)]))
    yield lines and doc.in_brief(doc.Facts(lines, most=doc.MOST_LINES))


def more_like(first: Outcome, others: list[Outcome]) -> str:
    models = dict.fromkeys(each.model for each in others if each.model not in (first.model, None))
    also = f", also of {', '.join(map(str, models))}" if models else ""
    return f" and {units.counted(len(others), 'more check')}{also}" if others else ""


def briefly(check: Outcome) -> doc.Content:
    if check.verdict == "inconclusive":  # in full, since it says what would settle it
        return doc.joined(doc.BREAK, map(str.strip, check.reason.splitlines()))
    return check.summary


def _problem(check: Outcome, others: list[Outcome]) -> doc.Blocks:
    claim = check.claim and [doc.quiet("Must hold:"), " ", doc.with_code(check.claim)]
    yield doc.Heading([doc.badge(check.verdict), " ", claim or check.short_name])
    yield doc.note(doc.code(check.name)), doc.Code(check.reason, "why")
    yield check.reproduce and [doc.Text("Reproduce", "label"), doc.Code(check.reproduce, "command")]
    yield check.log and doc.Fold(doc.Code(check.log, "output"), summary="Log")
    same = f"{units.counted(len(others), 'more check')} with the same cause"
    yield others and doc.Fold(doc.Items([doc.code(each.name) for each in others]), summary=same)


def section(record: Record) -> doc.Blocks:
    models = grouped(outcomes.outcomes(record), lambda check: check.model or "Other checks")
    headers = ["Verdict", "Claim", "Check", *doc.numbers("Took")]
    for model, checks in models.items():
        table = doc.Table([list(_check(each)) for each in checks], headers=headers)
        yield doc.panel(model, cells.tally(checks), table, len(models) <= 3)


def _check(check: Outcome) -> doc.Blocks:
    yield doc.badge(check.verdict)
    why = check.reason and [doc.BREAK, doc.quiet(check.summary)]
    yield doc.with_code(check.claim) or MISSING, why
    yield doc.Cell(doc.Span(check.short_name, "code", hint=check.name), "quiet")
    yield MISSING if check.verdict == outcomes.NEVER_RAN else units.duration(check.duration_s)


def earlier_attempts(record: Record) -> doc.Blocks:
    on, checks = naming.on_host(record), attempts.earlier_checks(record)
    rows = [list(_window(record, each)) for each in record.all(Measurement) if each.was_begun_anew]
    aside = "These were replaced when the run was resumed. No figure above uses them."
    yield (checks or rows) and doc.note(aside)
    for old, standing in checks:
        now = [doc.quiet(" now "), doc.badge(standing.verdict if standing else outcomes.NEVER_RAN)]
        name = doc.Text([doc.badge(old.verdict), " ", doc.code(old.id), on(old.host), now])
        log = old.log and doc.Fold(doc.Code(old.log, "output"), summary="Log")
        why = old.reason and doc.Code(old.reason, "why")
        yield doc.Box([name, why, log], doc.tone(old.verdict), tag="article")
    headers = ["Window", *doc.numbers("Target QPS", "Requests", "Failed"), "Remarks"]
    yield rows and doc.Table(rows, headers=headers)


def _window(record: Record, each: Measurement) -> doc.Blocks:
    purpose = "repeat" if each.purpose == "serving" else each.purpose
    name = f"{naming.mode(record, each)}: {purpose} {each.repeat} "
    yield name, each.requests_file and doc.file_link(each.requests_file, "requests")
    yield from (units.load(each.target_qps), units.whole(each.total), cells.failed(each.failure))
    yield each.wrong_outputs or each.void or units.pairs(each.causes)
