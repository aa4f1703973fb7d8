"""Draws a run's reports from its record."""

from pathlib import Path

from recqual.core.files import write_text
from recqual.core.results.record import Record
from recqual.core.results.verdict import Verdict, verdict_of
from recqual.reports import sections
from recqual.reports.document import Box, Heading, Span, Text, joined, note
from recqual.reports.json_report import json_report
from recqual.reports.junit import junit
from recqual.reports.pytest_html_adapter import with_logs
from recqual.reports.renderers import html, terminal
from recqual.reports.sections.verdict import header
from recqual.reports.summary import summary_md
from recqual.reports.user_files import user_files

HTML_FILE = "report.html"


def draw(folder: Path) -> Verdict:
    """Write the reports and each model's result files into a run's folder, ended or not."""
    record = Record.read(folder)
    verdict = verdict_of(record)
    write_text(folder / "report.json", json_report(record, verdict))
    write_text(folder / "junit.xml", junit(record, verdict))
    write_text(folder / "summary.md", summary_md(record))
    title = f"{verdict.name.capitalize()} · recqual {record.started.run_id}"
    write_text(folder / HTML_FILE, with_logs(record, title, _page(record), html.style()))
    for path, text in user_files(record):
        write_text(folder / path, text)
    return verdict


def summary(record: Record, width: int, colour: bool) -> str:
    """What the terminal shows at the end. Its last line is the report's path, with no newline."""
    text = terminal.render(joined(Text(""), sections.of_brief(record)), width, colour)
    # Not through the renderer, which would break a long path across lines.
    return f"{text}\nReport: {(record.folder / HTML_FILE).absolute()}"


def _page(record: Record) -> str:
    found = sections.of_page(record)
    report, checks = (Span(name, link=name) for name in ("report.json", "junit.xml"))
    links = [Span(each.link, link=f"#{each.anchor}") for each in found if each.link]
    boxes = list(found.values())
    below = [each.anchor for each in found].index("assurance") + 1
    boxes.insert(below, Box([links, Span([report, checks], "files")], tag="nav"))
    no_script = note("This table needs JavaScript. The logs are also in ", checks, ".")
    # pytest-html's own table follows.
    logs = [Heading("Logs by check", level=2), Box(no_script, tag="noscript")]
    return html.render(
        Box([header(record), boxes, Box(logs, "", "logs", "section")], "rq", tag="main")
    )
