import re
import runpy
import tomllib
from functools import reduce

import pytest
from pydantic import TypeAdapter
from support.workspace import REPOSITORY

from recqual.core.config.declaration import (
    Compression,
    Contract,
    FeatureDeclaration,
    Stability,
    Training,
)
from recqual.core.config.modes import Evidence, ModeDeclaration
from recqual.core.config.settings import OPTIONS, Settings
from recqual.core.config.tables import BinariesBuild, ContainerDeclaration
from recqual.core.config.tolerances import Parity
from recqual.fixtures.options import MARKERS

DOCS = REPOSITORY / "docs"


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    headings = re.findall(r"(?m)^#+ (.+)", prose)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_the_options_table_is_current():
    script = runpy.run_path(REPOSITORY / "scripts/update_options_table.py")
    page = script["PAGE"].read_text()
    assert "`--timeout-ms MS`" in page
    assert script["updated"](page) == page, "run scripts/update_options_table.py"


def test_every_option_has_a_default_or_an_example_that_is_accepted(tmp_path, monkeypatch):
    examples = runpy.run_path(REPOSITORY / "scripts/update_options_table.py")["EXAMPLES"]
    assert {name for name, field in OPTIONS.items() if field.default in (None, [])} <= {*examples}
    monkeypatch.chdir(tmp_path)
    for name, value in examples.items():
        if OPTIONS[name].title in ("FILE", "DIR", "GRAPH"):
            (tmp_path / value).mkdir(parents=True, exist_ok=True)
    assert Settings.model_validate(examples).model_fields_set == set(examples)


def test_the_settings_page_lists_every_marker_and_table():
    page = (DOCS / "settings.md").read_text()
    assert re.findall(r"(?m)^\| \[`(\w+)`\]", page) == list(MARKERS)
    assert set(re.findall(r"(?m)^\| \[`\[(\w+)", page)) == set(Settings.model_fields) - set(OPTIONS)


def example(page, start):
    text = (DOCS / f"{page}.md").read_text()
    return tomllib.loads(re.search(rf"(?s)```toml\n({re.escape(start)}.*?)```", text)[1])


@pytest.mark.parametrize(
    ("page", "start", "place", "table"),
    [
        ("modes", "[modes.mine]", "modes.mine", ModeDeclaration),
        ("modes", "[modes.mine.evidence]", "modes.mine.evidence", Evidence),
        ("machines", "[containers.", "containers.infer", ContainerDeclaration),
        ("servers", "[binaries]", "binaries", BinariesBuild),
        ("families", "format", "features.item", FeatureDeclaration),
        ("families", "format", "training", Training),
        ("families", "format", "contract", Contract),
        ("families", "format", "parity", Parity),
        ("families", "format", "compression", Compression),
        ("families", "format", "stability", Stability),
    ],
)
def test_each_key_of_a_table_has_an_example_of_its_type(page, start, place, table):
    values = reduce(dict.get, place.split("."), example(page, start))
    assert set(values) == set(table.model_fields)
    for key, value in values.items():  # one by one, since some keys exclude each other
        TypeAdapter(table.model_fields[key].rebuild_annotation()).validate_python(value)


def test_every_link_leads_somewhere_and_every_page_is_linked():
    pages = list(DOCS.glob("*.md"))
    linked = set()
    for page in [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *pages]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"
            if target != page:
                linked.add(target)
    assert set(pages) <= linked


def test_the_manual_stays_short():
    pages = [REPOSITORY / "README.md", *DOCS.glob("*.md")]
    assert len(pages) < 30
    assert sum(len(page.read_text().split()) for page in pages) <= 21_000
