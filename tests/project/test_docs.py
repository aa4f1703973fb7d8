import re
import runpy

from support.workspace import REPOSITORY

from recqual.core.config.modes import ModeDeclaration
from recqual.core.config.settings import OPTIONS, Settings
from recqual.core.config.tables import BinariesBuild, ContainerDeclaration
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


def test_the_settings_page_lists_every_marker_and_table():
    page = (DOCS / "settings.md").read_text()
    assert re.findall(r"(?m)^\| \[`(\w+)`\]", page) == list(MARKERS)
    rows = dict(re.findall(r"(?m)^\| \[`\[(\w+).*\| (.+) \|$", page))
    assert set(rows) == set(Settings.model_fields) - set(OPTIONS)
    tables = {
        "modes": ModeDeclaration,
        "containers": ContainerDeclaration,
        "binaries": BinariesBuild,
    }
    for name, table in tables.items():
        assert re.findall(r"`(\w+)`", rows[name]) == list(table.model_fields)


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
    assert sum(len(page.read_text().split()) for page in pages) < 26_000
