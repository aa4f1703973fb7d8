import re
import runpy

from support.workspace import REPOSITORY


def test_the_options_table_is_current():
    script = runpy.run_path(REPOSITORY / "scripts/update_options_table.py")
    page = script["PAGE"].read_text()
    assert "`--timeout-ms MS`" in page
    assert script["updated"](page) == page, "run scripts/update_options_table.py"


def test_every_link_leads_somewhere_and_every_page_is_linked():
    pages = list((REPOSITORY / "docs").glob("*.md"))
    linked = set()
    for page in [REPOSITORY / "README.md", *pages]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
            linked.add((page.parent / target).resolve())
    assert set(pages) <= linked
