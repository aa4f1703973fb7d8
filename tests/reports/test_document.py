"""Every renderer draws every block, and so every section."""

import pytest
from markdown_it import MarkdownIt
from support.stored import STORED

from recqual.core.results.record import Record
from recqual.reports import document as d
from recqual.reports import sections
from recqual.reports.renderers import html, markdown, terminal

RENDERERS = {
    "html": html.render,
    "markdown": markdown.render,
    "terminal": lambda content: terminal.render(content, 200, colour=False),
}
each_renderer = pytest.mark.parametrize("render", RENDERERS.values(), ids=list(RENDERERS))


def every_block(words):
    """It holds the words 14 times."""
    rows = [d.Row([d.across(words)], "group"), [words, d.code(words)], *d.remarks(d.note(words))]
    return [
        d.Heading(words),
        d.Box(d.Fold(d.Code(words, "command"), summary=words)),
        d.Items([d.strong(words)]),
        d.Facts([(words, d.badge("passed", words))]),
        d.Table(rows, headers=[words, *d.numbers(words)], title=words),
        d.Text(d.file_link("a b.log", words)),
    ]


@each_renderer
def test_no_block_loses_its_words(render):
    assert render(every_block("spam")).count("spam") == 14


def test_users_text_is_markup_in_no_format():
    blocks = every_block("<img src=x> | [red]\x1b[2J\n# ![a](b)")
    from_markdown = MarkdownIt().enable("table").render(markdown.render(blocks))
    for page in html.render(blocks), from_markdown:
        assert (page.count("&lt;img src=x&gt;"), page.count("<img")) == (14, 0)
    text = RENDERERS["terminal"](blocks)
    assert (text.count("[red]"), text.count("\x1b")) == (14, 0)


def test_a_block_may_be_for_one_view():
    blocks = [d.on_page(d.Text("long")), d.in_brief(d.Text("short")), None, False, []]
    assert [render(blocks).strip() for render in RENDERERS.values()] == [
        "<p>long</p>",
        "long",
        "short",
    ]
    assert markdown.render(blocks, "brief") == "short"


def test_the_brief_leaves_out_a_tables_details():
    rows = [["a", "1", "2"], ["b", d.across("why")], d.Row(["c", "3", "4"], "detail")]
    table = d.Table(rows, headers=["name", d.Cell("more", "detail"), "value"])
    assert " ".join(RENDERERS["terminal"](table).replace("─", "").split()) == "name value a 2 b why"
    assert "| a | 2 |\n| b | why |" in markdown.render(table, "brief")
    assert "| c | 3 | 4 |" in markdown.render(table)


def test_markdown_keeps_remarks_beside_their_figures():
    rows = [["a", "1", "2"], *d.remarks(d.note("x"), d.note("y")), ["b", d.across("why")]]
    lines = markdown.render(d.Table(rows, "figures", ["", "p", "q"])).splitlines()
    assert lines[2:] == ["| a | 1 | 2 | x · y |", "| b |  |  | why |"]


@each_renderer
def test_a_bare_number_is_refused(render):
    with pytest.raises(AssertionError, match="neither text nor a block"):
        render(d.Text(["p99 ", 1.5]))


@pytest.mark.parametrize("run", sorted(STORED.glob("*-run")), ids=lambda path: path.name)
@each_renderer
def test_each_section_of_a_run_can_be_drawn_in_each_format(run, render):
    record = Record.read(run)
    page = render(list(sections.of_page(record).values()))
    assert all(words in page for words in (record.started.run_id, "All checks", "Signature"))
    brief = render(sections.of_brief(record))
    assert "Notes, and what was not checked" in brief
