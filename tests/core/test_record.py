import pytest

from recqual.core.errors import InputError
from recqual.core.results.entries import Check, Note, Planned, RunEnded, RunStarted
from recqual.core.results.record import RECORD_FILE, Record, append
from recqual.core.results.verdict import verdict_of

STARTED = RunStarted(
    run_id="1", time="", recqual_version="1", command="pytest", workspace="/w", settings={}
)


def check(number, verdict):
    subject = dict.fromkeys(["model", "case", "mode", "marker"])
    texts = dict.fromkeys(["claim", "reason", "reproduce"], "")
    return Check(id=str(number), host="h", verdict=verdict, duration_s=0, **subject, **texts)


@pytest.mark.parametrize(
    ("verdicts", "planned", "ending", "expected"),
    [
        (["passed", "skipped"], 2, None, ("qualified", 0)),
        (["passed", "failed", "inconclusive"], 3, None, ("failed", 1)),
        (["passed", "error"], 2, None, ("failed", 1)),
        (["failed"], 5, None, ("failed", 1)),
        (["passed", "inconclusive"], 2, None, ("inconclusive", 10)),
        (["passed"], 2, None, ("incomplete", 2)),
        (["passed"], 1, "Stopped by SIGINT", ("incomplete", 2)),
        (["passed"], 1, "killed", ("incomplete", 2)),
        (["skipped"], 1, None, ("incomplete", 4)),
        ([], 0, None, ("incomplete", 4)),
    ],
)
def test_the_verdict_and_exit_code(tmp_path, verdicts, planned, ending, expected):
    entries = [STARTED, Planned(host="h", checks=list(map(str, range(planned))))]
    entries += [check(*each) for each in enumerate(verdicts)]
    if ending != "killed":
        entries.append(RunEnded(time="", duration_s=1, interruption=ending))
    append(tmp_path, entries)
    verdict = verdict_of(Record.read(tmp_path))
    assert (verdict.name, verdict.exit_code) == expected


def test_a_line_cut_off_by_a_kill_is_ignored_and_a_damaged_one_is_named(tmp_path):
    append(tmp_path, [STARTED, Note(host="h", text="line\u2028break \udcff")])
    with (tmp_path / RECORD_FILE).open("a") as file:
        file.write('{"kind": "ch')
    assert [note.text for note in Record.read(tmp_path).all(Note)] == ["line\u2028break ?"]
    append(tmp_path, [check(0, "passed")])
    with pytest.raises(InputError, match=r"record\.jsonl:3: this line is damaged"):
        Record.read(tmp_path)


def test_a_later_format_is_refused(tmp_path):
    append(tmp_path, [STARTED.model_copy(update={"format": 99})])
    with pytest.raises(InputError, match="reads format 2, not 99"):
        Record.read(tmp_path)
