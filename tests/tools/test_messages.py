"""Messages name the real cause."""

import pytest
from support import records

from recqual.analysis.graph import files
from recqual.core.config.toml_files import read_toml
from recqual.core.errors import InputError
from recqual.core.results.outcomes import outcomes
from recqual.core.results.record import Record


def test_a_problem_reaches_its_cause_and_keeps_its_letters(tmp_path):
    reason = "m: it was not measured:\n\n  it did not load its model:\n  NOT_FOUND\n  log: a.log"
    check = records.check(verdict="failed", mode="\\u4f18\\u5316\\\\u4f18", reason=reason)
    (found,) = outcomes(Record(tmp_path, [records.started(), check]))
    assert found.summary == "m: it was not measured: it did not load its model: NOT_FOUND"
    assert found.short_name == "test_op_count[wd_dcn-优化\\u4f18]"


@pytest.mark.parametrize(("value", "remedy"), [('"1"', "without quotes"), ("2", "Upgrade")])
def test_only_a_later_format_is_told_to_upgrade(tmp_path, value, remedy):
    (tmp_path / "a.toml").write_text(f"format = {value}")
    with pytest.raises(InputError, match=remedy):
        read_toml(tmp_path / "a.toml", 1)


@pytest.mark.parametrize("start", [b"node {", b"# no field yet", b""])
def test_a_text_graph_over_the_limit_is_called_so(tmp_path, monkeypatch, start):
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 100)
    (tmp_path / "graph.pbtxt").write_bytes(start.ljust(200, b"\0"))
    with pytest.raises(InputError, match="MB of text: export it as binary"):
        files.read_meta_graphs(tmp_path / "graph.pbtxt")


def test_an_option_that_is_given_twice_is_remarked_on(workspace):
    run = workspace.pytest("--plan", "--qps", "5", "--qps=7", "--set=steps=1", "--set=steps=2")
    assert run.output.count("WARNING") == 1
    assert "--qps was given more than once. 7 is used, not 5." in run.output
    run = workspace.recqual("data", "--model=dssm", "--model=wd_dcn", "--rows=1", "--out=a.tsv")
    assert "wd_dcn is used, not dssm" in run.output


def test_a_folder_that_cannot_be_written_is_not_called_full(workspace):
    workspace.write("reports", "a file")
    run = workspace.pytest("-m", "contract", "-k", "test_every_family_can_be_read or signature")
    assert "Make it writable" in run.output
    assert "free disk space" not in run.output
