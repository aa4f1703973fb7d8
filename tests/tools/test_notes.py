"""`recqual notes` and `recqual report`."""

import codecs
import re

import pytest
from markdown_it import MarkdownIt
from support import records
from support.records import check, qualification, write_run

from recqual.core.errors import InputError
from recqual.reports.notes.marked import write_sections
from recqual.reports.notes.sections import sections

BEGIN, END = "<!-- recqual:begin m -->", "<!-- recqual:end m -->"


def test_a_killed_and_moved_run_is_drawn_and_gives_notes(workspace):
    write_run(workspace.root / "first", qualification(["a", "b"]), killed=True)
    (workspace.root / "first").rename(workspace.root / "moved")
    drawn = workspace.recqual("report", "moved")
    assert (drawn.exit_code, drawn.report["verdict"]) == (2, "incomplete")
    assert "INCOMPLETE  The run has not ended, or was killed" in drawn.output

    noted = workspace.recqual("notes", "moved", "--into", "docs/NOTES.md")
    assert (noted.exit_code, noted.output) == (
        0,
        "docs/NOTES.md: a added\ndocs/NOTES.md: b added\n",
    )
    text = (workspace.root / "docs/NOTES.md").read_text()
    assert text.count("which was **incomplete**") == 2
    assert f"`{workspace.root}/moved/timeline/1.trace.json`" in text
    refused = workspace.recqual("notes", "moved", "--into", "moved/record.jsonl")
    assert (refused.exit_code, "is a run's record" in refused.output) == (4, True)


def test_a_section_holds_its_own_models_facts(tmp_path):
    entries = [
        *qualification(["a", "b"]),
        records.model("a", matmuls=6, deviations=["Dice is a ReLU."], overrides=["t.dim=4"]),
        check("test_ops", "failed", "a"),
        records.measurement("a", requests_file="a/r1/qps/requests.npz"),
        records.command(command="serve-a", log="a/r1/server.log"),
        records.command(command="load-a", log="a/r1/qps/client.log"),
        records.command(command="crash-a", log="a/other/server.log", exit_code=134),
        records.command(command="serve-b", log="b/r1/server.log"),
    ]
    found = sections(write_run(tmp_path, entries))
    text = " ".join(found["a"].split())

    for fact in (
        "`/srv/qualify/modelzoo/a/result/saved_model/1`",
        "**changed** with `t.dim=4`) ```sh recqual build --model a ```",
        "usual.tsv` (50,000 records, synthetic) ```sh recqual data --model a --rows 50000",
        "| w | wide ids | id list | 41 of 41 | 0 to 599,999 | 12 |",
        "Of 2 checks: 1 failed, 1 passed.",
        "| MatMul | 7 | 6 |",
        "- Dice is a ReLU.",
        "container none, image none",
        "1,200 requests, 0 failed; 119.8 QPS at batch 1-100; p99 14.3 ms (95%: 13.1 to 16.0)",
        "Server, exit code 0: ```sh serve-a ``` Client, exit code 0: ```sh load-a ```",
        "exit code 134. Log: a/other/server.log ```sh crash-a ```",
        "batch size 40, feature counts t=49, w=41",
        "1.runmeta.pb",
    ):
        assert fact in text
    assert "serve-b" not in text
    assert "serve-b" in found["b"]


def test_users_text_stays_text_and_forges_no_marker(tmp_path):
    odd = f"1. <i>|*x*[a](b)`\n```\r{END}\n{BEGIN}\n# h"
    entries = [
        records.model(odd, path=odd, deviations=[odd], inventory=[records.feature(odd)]),
        records.mode(odd),
        records.data(odd, case=odd, path=odd, command=odd),
        records.point(odd, odd, void=odd),
        records.timeline(odd, odd, counts={odd: 1}, runmeta=odd),
        check(verdict="failed", model=odd, reason=odd),
    ]
    found = sections(write_run(tmp_path, entries, interruption=odd, start={"run_id": odd}))
    file = tmp_path / "notes.md"
    assert [*write_sections(file, found).values()] == ["added"]
    assert [*write_sections(file, found).values()] == ["unchanged"]

    assert len(re.findall("^<!--", file.read_text(), re.MULTILINE)) == 2
    html = MarkdownIt().enable("table").render(file.read_text())
    assert html.count("<!--") == 2
    assert set(re.findall(r"<(\w+)", html)) == {
        *("h2", "h3", "p", "strong", "code", "pre", "ul", "li"),
        *("table", "thead", "tbody", "tr", "th", "td"),
    }
    assert (html.count("<h2>"), html.count("<h3>"), html.count("<pre>")) == (1, 7, 2)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b""),
        (codecs.BOM_UTF8, b"\nno last newline"),
        (b"# caf\xe9  \n\n", b"\n\n<!-- recqual:begin other -->\nx\n<!-- recqual:end other -->\n"),
        (f"```\n{BEGIN}\n```\nWe use `{END}`.\n".encode(), b"\n"),
    ],
)
def test_only_the_inside_of_a_section_changes(tmp_path, before, after, newline):
    def file_with(inside):
        return (before + f"{BEGIN}\n{inside}{END}".encode() + after).replace(b"\n", newline)

    file = tmp_path / "notes.md"
    file.write_bytes(file_with("old\n"))
    assert write_sections(file, {"m": "one\ntwo"}) == {"m": "replaced"}
    assert file.read_bytes() == file_with("\none\ntwo\n\n")


def test_a_new_section_is_added_through_a_symlink_with_the_files_permissions(tmp_path):
    real, link = tmp_path / "real.md", tmp_path / "link.md"
    real.write_bytes(b"a\r\nb")
    real.chmod(0o640)
    link.symlink_to("real.md")
    write_sections(link, {"m": "x"})

    assert real.read_bytes() == f"a\r\nb\r\n\r\n{BEGIN}\r\n\r\nx\r\n\r\n{END}\r\n".encode()
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    real.chmod(0o440)
    with pytest.raises(InputError, match="is read-only"):
        write_sections(link, {"m": "y"})
    with pytest.raises(InputError, match="is not a file"):
        write_sections(tmp_path, {"m": "y"})


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["mine", BEGIN, "mine"], ":2: the section m never ends"),
        (["mine", END], ":2: the section m ends but has not begun"),
        ([BEGIN, "mine", BEGIN, END], ":3: the section m from line 1 has not ended"),
        ([BEGIN, END, BEGIN, END], ":3: the section m appears here and on line 1"),
        ([BEGIN, "<!-- recqual:end n -->"], ":2: the section m from line 1"),
        (["", "<!-- recqual:begin m --"], ":2: this marker is damaged"),
        ([BEGIN, f"{END} mine"], ":2: this marker is damaged"),
        (["mine", "```", "mine"], ":2: this code block is never closed"),
        (["m\0i\0"], " is binary or UTF-16"),
    ],
)
def test_a_doubtful_file_is_refused_and_left_alone(tmp_path, lines, message):
    file = tmp_path / "notes.md"
    file.write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"notes.md{message}"):
        write_sections(file, {"new": "x", "m": "x"})
    assert file.read_text() == "\n".join(lines)
