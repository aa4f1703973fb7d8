"""The three answers that a signer needs, at the top of the page and again at its end."""

from recqual.core.results import outcomes
from recqual.core.results.record import Record
from recqual.core.results.verdict import unproven_changes, verdict_of
from recqual.reports import document as doc
from recqual.reports import units, wording
from recqual.reports.answer import answer
from recqual.reports.findings import NOTHING_MEASURED, targets, validity
from recqual.reports.sections.caveats import counted
from recqual.reports.sections.checks import briefly, more_like

_MOST_PROBLEMS = 3


def header(record: Record) -> doc.Box:
    run, took = record.started, wording.took(record) or "no end recorded"
    about = doc.Text(["Run ", doc.code(run.run_id), f" · {units.moment(run.time)} · {took}"])
    return doc.Box(
        [doc.Text([doc.strong("recqual"), " qualification report"]), about], tag="header"
    )


def section(record: Record) -> doc.Blocks:
    verdict, problems = verdict_of(record), outcomes.problems_by_cause(outcomes.outcomes(record))
    lines = [doc.Text(answer(record), "answer"), doc.Text(verdict.reason, "reason")]
    for check, *others in problems[:_MOST_PROBLEMS]:
        name = doc.Span(
            check.short_name + more_like(check, others), link=f"#problem-{check.number}"
        )
        lines.append(doc.Text([name, " ", briefly(check)], "problem"))
    if rest := problems[_MOST_PROBLEMS:]:
        lines.append(doc.Text(doc.Span(f"and {len(rest)} more", link="#problems"), "problem"))
    heading = doc.Heading(verdict.name.capitalize(), level=1)
    # Green would read as approval.
    tone = "warning" if verdict.name == "qualified" and unproven_changes(record) else verdict.name
    yield doc.on_page(doc.Box([heading, doc.Box(lines)], doc.tone(tone)))
    last = doc.strong(doc.badge(tone, verdict.name.upper())), "  ", verdict.reason
    yield doc.in_brief(doc.Text(doc.strong(answer(record))), doc.Text(last))


def assurance(record: Record) -> doc.Blocks:
    def box(anchor: str, title: str, tone: str, state: doc.Content, said: list[str]) -> doc.Only:
        content = [doc.Heading(title, level=2), doc.Text(state, "state"), map(doc.Text, said)]
        return doc.on_page(doc.Box(content, doc.tone(tone), anchor))

    checks, measured, lines = outcomes.outcomes(record), validity(record), []
    findings = {("validity", "Measurement"): measured, ("targets", "Targets"): targets(record)}
    observations = wording.observations(record)  # it stands under the brief's figures already
    for (anchor, title), found in findings.items():
        yield box(anchor, title, found.state, found.state.capitalize(), found.details)
        details = [f" {each}" for each in found.details if each != observations]
        lines.append((doc.strong(title), [doc.badge(found.state), ".", details]))
    yield measured.state != NOTHING_MEASURED and doc.in_brief(doc.Facts(lines))
    if caveats := counted(record, checks):
        link = doc.Span("Read the notes", link="#caveats")
        yield box("coverage", "Before you sign", "mark", link, [f"{', '.join(caveats)}."])
    else:
        words = "Nothing was skipped or retried." if checks else "Nothing was checked."
        yield box("coverage", "Before you sign", "valid", "No notes", [words])


def sign_off(record: Record) -> doc.Blocks:
    yield doc.Text(["Run ", doc.code(record.started.run_id), ": ", three_answers(record)])
    yield doc.Box([doc.Span(each) for each in ("Name", "Date", "Signature")])


def three_answers(record: Record) -> doc.Blocks:
    verdict = verdict_of(record)
    yield (
        doc.strong(verdict.name),
        f". {verdict.reason} Measurement: ",
        doc.strong(validity(record).state),
    )
    yield ". Targets: ", doc.strong(targets(record).state), "."
