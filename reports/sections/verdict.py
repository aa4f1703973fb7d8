"""The three answers that a signer needs, at the top of the page and again at its end."""

from recqual.core.results import outcomes
from recqual.core.results.record import Record
from recqual.core.results.verdict import verdict_of
from recqual.reports import document as doc
from recqual.reports import units, wording
from recqual.reports.answer import answer
from recqual.reports.findings import NOTHING_MEASURED, targets, validity
from recqual.reports.sections.caveats import counted

_MOST_PROBLEMS = 3


def header(record: Record) -> doc.Box:
    run, took = record.started, wording.took(record) or "no end recorded"
    about = doc.Text(["Run ", doc.code(run.run_id), f" · {units.moment(run.time)} · {took}"])
    return doc.Box(
        [doc.Text([doc.strong("recqual"), " qualification report"]), about], tag="header"
    )


def section(record: Record) -> doc.Section:
    verdict, problems = verdict_of(record), outcomes.problems(outcomes.outcomes(record))
    lines = [doc.Text(answer(record), "answer"), doc.Text(verdict.reason, "reason")]
    for check in problems[:_MOST_PROBLEMS]:
        name = doc.Span(check.short_name, link=f"#problem-{check.number}")
        if check.verdict == "inconclusive":  # its reason says what would settle it
            lines.append(doc.Text([name, " ", check.reason], "problem whole"))
        else:
            lines.append(doc.Text([name, " ", check.headline], "problem"))
    if rest := problems[_MOST_PROBLEMS:]:
        lines.append(doc.Text(doc.Span(f"and {len(rest)} more", link="#problems"), "problem"))
    last = doc.Text(
        [doc.strong(doc.badge(verdict.name, verdict.name.upper())), "  ", verdict.reason]
    )
    brief = [doc.Text(doc.strong(answer(record))), last]
    content = [doc.Heading(verdict.name.capitalize(), level=1), doc.Box(lines)]
    return doc.Section("verdict", "", content, brief, style=doc.tone(verdict.name))


def assurance(record: Record) -> doc.Section:
    checks, measured = outcomes.outcomes(record), validity(record)
    found = {("validity", "Measurement"): measured, ("targets", "Targets"): targets(record)}

    def box(
        anchor: str, title: str, verdict: str, state: doc.Content, details: list[str]
    ) -> doc.Box:
        content = [doc.Heading(title, level=2), doc.Text(state, "state"), map(doc.Text, details)]
        return doc.Box(content, doc.tone(verdict), anchor)

    boxes = [box(*key, f.state, f.state.capitalize(), f.details) for key, f in found.items()]
    if caveats := counted(record, checks):
        link = doc.Span("Read the notes", link="#caveats")
        boxes.append(box("coverage", "Before you sign", "mark", link, [f"{', '.join(caveats)}."]))
    else:
        words = "Nothing was skipped or retried." if checks else "Nothing was checked."
        boxes.append(box("coverage", "Before you sign", "valid", "No notes", [words]))
    said = wording.observations(record)  # it stands under the brief's figures already
    brief = doc.Facts(
        (
            doc.strong(title),
            [doc.badge(f.state), ".", [f" {each}" for each in f.details if each != said]],
        )
        for (_, title), f in found.items()
    )
    return doc.Section("assurance", "", boxes, measured.state != NOTHING_MEASURED and brief)


def sign_off(record: Record) -> doc.Section:
    lines = doc.Box([doc.Span(each) for each in ("Name", "Date", "Signature")])
    answers = doc.Text(["Run ", doc.code(record.started.run_id), ": ", three_answers(record)])
    return doc.Section("signoff", "Sign-off", [answers, lines], link="Sign-off")


def three_answers(record: Record) -> doc.Blocks:
    verdict = verdict_of(record)
    yield (
        doc.strong(verdict.name),
        f". {verdict.reason} Measurement: ",
        doc.strong(validity(record).state),
    )
    yield ". Targets: ", doc.strong(targets(record).state), "."
