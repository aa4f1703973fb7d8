"""Draws a run's reports from its record."""

from pathlib import Path

from recqual.core.files import write_text
from recqual.core.results.record import Record
from recqual.core.results.verdict import Verdict, judge
from recqual.reports.html_report import html_report
from recqual.reports.json_report import json_report
from recqual.reports.junit import junit
from recqual.reports.user_files import user_files

HTML_FILE = "report.html"


def draw(folder: Path) -> Verdict:
    """Write the reports and each model's result files into a run's folder, ended or not."""
    record = Record.read(folder)
    verdict = judge(record)
    write_text(folder / "report.json", json_report(record, verdict))
    write_text(folder / "junit.xml", junit(record, verdict))
    write_text(folder / HTML_FILE, html_report(record, verdict))
    for path, text in user_files(record):
        write_text(folder / path, text)
    return verdict
