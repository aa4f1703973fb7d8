"""The three answers that a signer needs, at the top of the page and again at its end."""

from recqual.core.results import outcomes
from recqual.core.results.record import Record
from recqual.core.results.verdict import verdict_of
from recqual.reports import units, wording
from recqual.reports.answer import answer
from recqual.reports.document import (
    Blocks,
    Box,
    Content,
    Facts,
    Heading,
    Section,
    Span,
    Text,
    badge,
    code,
    strong,
    tone,
)
from recqual.reports.sections.caveats import counted
from recqual.reports.targets import targets
from recqual.reports.validity import NOTHING_MEASURED, validity

_MOST_PROBLEMS = 3


def header(record: Record) -> Box:
    run, took = record.started, wording.took(record) or "no end recorded"
    about = Text(["Run ", code(run.run_id), f" · {units.moment(run.time)} · {took}"])
    return Box([Text([strong("recqual"), " qualification report"]), about], tag="header")


def section(record: Record) -> Section:
    verdict, problems = verdict_of(record), outcomes.problems(outcomes.outcomes(record))
    lines = [Text(answer(record), "answer"), Text(verdict.reason, "reason")]
    for check in problems[:_MOST_PROBLEMS]:
        name = Span(check.short_name, link=f"#problem-{check.number}")
        if check.verdict == "inconclusive":  # its reason says what would settle it
            lines.append(Text([name, " ", check.reason], "problem whole"))
        else:
            lines.append(Text([name, " ", check.headline], "problem"))
    if rest := problems[_MOST_PROBLEMS:]:
        lines.append(Text(Span(f"and {len(rest)} more", link="#problems"), "problem"))
    last = Text([strong(badge(verdict.name, verdict.name.upper())), "  ", verdict.reason])
    brief = [Text(strong(answer(record))), last]
    content = [Heading(verdict.name.capitalize(), level=1), Box(lines)]
    return Section("verdict", "", content, brief, style=tone(verdict.name))


def assurance(record: Record) -> Section:
    checks, measured = outcomes.outcomes(record), validity(record)
    found = {("validity", "Measurement"): measured, ("targets", "Targets"): targets(record)}

    def box(anchor: str, title: str, verdict: str, state: Content, details: list[str]) -> Box:
        content = [Heading(title, level=2), Text(state, "state"), map(Text, details)]
        return Box(content, tone(verdict), anchor)

    boxes = [box(*key, f.state, f.state.capitalize(), f.details) for key, f in found.items()]
    if caveats := counted(record, checks):
        link = Span("Read the notes", link="#caveats")
        boxes.append(box("coverage", "Before you sign", "mark", link, [f"{', '.join(caveats)}."]))
    else:
        words = "Nothing was skipped or retried." if checks else "Nothing was checked."
        boxes.append(box("coverage", "Before you sign", "valid", "No notes", [words]))
    said = wording.observations(record)  # it stands under the brief's figures already
    brief = Facts(
        (strong(title), [badge(f.state), ".", [f" {each}" for each in f.details if each != said]])
        for (_, title), f in found.items()
    )
    return Section("assurance", "", boxes, measured.state != NOTHING_MEASURED and brief)


def sign_off(record: Record) -> Section:
    lines = Box([Span(each) for each in ("Name", "Date", "Signature")])
    answers = Text(["Run ", code(record.started.run_id), ": ", three_answers(record)])
    return Section("signoff", "Sign-off", [answers, lines], link="Sign-off")


def three_answers(record: Record) -> Blocks:
    verdict = verdict_of(record)
    yield strong(verdict.name), f". {verdict.reason} Measurement: ", strong(validity(record).state)
    yield ". Targets: ", strong(targets(record).state), "."
