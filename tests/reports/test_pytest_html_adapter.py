"""The private names of pytest-html that report.html rests on. An upgrade may move them."""

import inspect
import re
from pathlib import Path

import pytest
from pytest_html import util
from pytest_html.report_data import ReportData
from pytest_html.selfcontained_report import SelfContainedReport

from recqual import reports


@pytest.mark.parametrize(
    ("owner", "name", "parameters"),
    [
        (util, "_process_css", "default_css extra_css"),
        (util, "_read_template", "search_paths template_name"),
        (ReportData, "set_data", "self key value"),
        (SelfContainedReport, "__init__", "self report_path config report_data template css"),
        # An override of a method that has moved would fail in silence.
        (SelfContainedReport, "_generate_environment", "self"),
        (SelfContainedReport, "_write_report", "self rendered_report"),
    ],
)
def test_a_private_name_is_where_the_adapter_expects_it(owner, name, parameters):
    assert list(inspect.signature(getattr(owner, name)).parameters) == parameters.split()


def test_only_the_adapter_imports_pytest():
    imports = re.compile(r"^\s*(from|import) _?pytest", re.MULTILINE)
    folder = Path(reports.__file__).parent
    sources = [path for path in folder.rglob("*.py") if folder / "runs" not in path.parents]
    found = [path.name for path in sources if imports.search(path.read_text())]
    assert found == ["pytest_html_adapter.py"]
