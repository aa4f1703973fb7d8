"""report.html: pytest-html's self-contained report, with our page as its summary."""

from html import escape
from pathlib import Path
from typing import Any

import pytest
import pytest_html
from pytest_html import hooks, plugin
from pytest_html.report_data import ReportData
from pytest_html.selfcontained_report import SelfContainedReport
from pytest_html.util import _process_css, _read_template

from recqual.core.results.outcomes import Outcome, outcomes
from recqual.core.results.record import Record
from recqual.core.results.verdict import Verdict
from recqual.reports import page, units, wording
from recqual.reports.replay import explain, private_config, replay

_RESOURCES = Path(pytest_html.__file__).with_name("resources")


def html_report(record: Record, verdict: Verdict) -> str:
    config = private_config(record.folder)
    config.pluginmanager.add_hookspecs(hooks)
    config.pluginmanager.register(plugin)  # for the defaults of its settings
    config.pluginmanager.register(_Content(record, verdict))
    css = _process_css(_RESOURCES / "style.css", []) + page.style()
    data = ReportData(config)
    data.set_data("renderCollapsed", ["all"])  # the page above shows what went wrong
    # The path is only a name: _Writer keeps the text.
    writer = _Writer("/report.html", config, data, _RunTemplate(record), css)
    config.pluginmanager.register(writer)
    replay(config, outcomes(record))
    return writer.text


class _Writer(SelfContainedReport):  # type: ignore[misc]
    text: str

    def _generate_environment(self) -> dict[str, str]:
        """Empty, since it would describe the process that draws and not the run."""
        return {}

    def _write_report(self, rendered_report: str) -> None:
        self.text = rendered_report


class _RunTemplate:
    """pytest-html's template, with the run's times in place of the replay's."""

    def __init__(self, record: Record) -> None:
        date, _, time = units.moment((record.ended or record.started).time).partition(" ")
        took = f"The run took {wording.took(record)}." if record.ended else ""
        self._times = {"date": date, "time": time, "run_count": took}

    def render(self, **values: Any) -> str:
        return str(_read_template([_RESOURCES]).render(values | self._times))


class _Content:
    """pytest-html's hooks. It takes what they give as markup, so users' text is escaped here."""

    def __init__(self, record: Record, verdict: Verdict) -> None:
        self._record = record
        self._verdict = verdict

    def pytest_html_report_title(self, report: Any) -> None:
        report.title = f"{self._verdict.name.capitalize()} · recqual {self._record.started.run_id}"

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        prefix.append(page.render(self._record, self._verdict))

    def pytest_html_results_table_header(self, cells: list[str]) -> None:
        cells.pop()  # the links, which no check has
        cells.insert(1, '<th class="sortable" data-column-type="verdict">Verdict</th>')

    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        check: Outcome = report.check
        cells.pop()
        cells[1:2] = [
            f'<td class="col-verdict">{check.verdict}</td>',
            # On one line, or pytest-html does not find the cell's text.
            f'<td class="col-testId">{escape(" ".join(check.name.splitlines()))}</td>',
        ]

    def pytest_html_results_table_html(self, report: pytest.TestReport, data: list[str]) -> None:
        check: Outcome = report.check
        reason = explain(check) if check.reason else ""
        parts = [part for part in (check.claim, reason, check.log) if part]
        data[:] = [escape("\n\n".join(parts) or "No log.")]
