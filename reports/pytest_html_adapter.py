"""Sets our page into pytest-html's self-contained report, by replaying the stored checks.

pytest-html has no public way to do that, so every private name that the reports use is here.
"""

from html import escape
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
import pytest_html
from pytest_html import hooks, plugin
from pytest_html.report_data import ReportData
from pytest_html.selfcontained_report import SelfContainedReport
from pytest_html.util import _process_css, _read_template

from recqual.core.results.outcomes import Outcome, outcomes
from recqual.core.results.record import Record
from recqual.reports import units, wording
from recqual.reports.junit import printable
from recqual.reports.wording import explain

_RESOURCES = Path(pytest_html.__file__).with_name("resources")


def with_logs(record: Record, title: str, page: str, style: str) -> str:
    # The config is never parsed, so it reads no file and no variable.
    invocation = pytest.Config.InvocationParams(args=(), plugins=None, dir=record.folder)
    config = pytest.Config(pytest.PytestPluginManager(), invocation_params=invocation)
    config.pluginmanager.add_hookspecs(hooks)
    config.pluginmanager.register(plugin)  # for the defaults of its settings
    config.pluginmanager.register(_Content(title, page))
    css = _process_css(_RESOURCES / "style.css", []) + style
    data = ReportData(config)
    data.set_data("renderCollapsed", ["all"])  # the page above shows what went wrong
    # The path is only a name: _Writer keeps the text.
    writer = _Writer("/report.html", config, data, _RunTemplate(record), css)
    config.pluginmanager.register(writer)
    session = SimpleNamespace(config=config)  # all that it asks of a session
    config.hook.pytest_sessionstart(session=session)
    for check in outcomes(record):
        outcome = {"passed": "passed", "failed": "failed", "error": "failed"}.get(check.verdict)
        # pytest tells an error from a failure by the phase in which it came.
        when = "setup" if check.verdict == "error" else "call"
        config.hook.pytest_runtest_logreport(report=_report(check, when, outcome or "skipped"))
        config.hook.pytest_runtest_logreport(report=_report(check, "teardown", "passed"))
    config.hook.pytest_sessionfinish(session=session, exitstatus=0)
    return writer.text


def _report(check: Outcome, when: Any, outcome: Any) -> pytest.TestReport:
    name, seconds = printable(check.name), 0 if when == "teardown" else check.duration_s
    place = (name, None, name)
    return pytest.TestReport(name, place, {}, outcome, None, when, duration=seconds, check=check)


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

    def __init__(self, title: str, page: str) -> None:
        self._title, self._page = title, page

    def pytest_html_report_title(self, report: Any) -> None:
        report.title = self._title

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        prefix.append(self._page)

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
