"""What shows that a mode was active, and how it adds to the evidence of the mode's base."""

import pytest

from recqual.core.config.configuration import configure
from recqual.core.config.selection import at_each_threads
from recqual.core.errors import InputError
from recqual.serving.activity import judge_activity


@pytest.fixture
def judge(tmp_path):
    def judged(table, traces=(["MatMul"],), logs=("",)):
        (tmp_path / "recqual.toml").write_text(f"[modes.m]\n{table}")
        (mode,) = at_each_threads(configure(tmp_path, {}), "m")
        return judge_activity(mode, traces, logs)

    return judged


@pytest.mark.parametrize(
    ("clause", "traces", "logs", "missing"),
    [
        ('ops = ["_Mkl*"]', [["MatMul"]], [""], "no op in its timeline matches _Mkl*"),
        ('no_ops = ["Mat*"]', [["MatMul"]], [""], "MatMul ran, and must not"),
        ('counts."F*" = 2', [["Fa", "Fb", "Fb"]], [""], "F* ran 3 times a request, not 2"),
        ("counts.F = 2", [["F", "F"], ["F"]], [""], "F ran 1 or 2 times a request, not 2"),
        ("counts.F = 0", [["F"]], [""], "F ran 1 time a request, not 0"),
        ('log = ["on$", "b"]', [], ["kdnn on\n"], "nothing in the server's log matches `b`"),
        ('log = "on"', [], ["on", "off"], "nothing in the server's log matches `on`"),
        ('no_log = "fail.*"', [], ["", "it failed"], "the server logged `failed`, and must not"),
    ],
)
def test_each_clause_can_fail(judge, clause, traces, logs, missing):
    assert judge(f"evidence.{clause}", traces, logs) == (False, missing)


def test_what_holds_is_said_and_no_clause_proves_nothing(judge):
    table = 'evidence = { counts = { "F*" = 2 }, log = ["a", "b"], no_log = ["c"] }'
    assert judge(table, [["Fa", "Fb", "G"]], ["a b"]) == (
        True,
        "F* ran 2 times a request; the server logged `a`; the server logged `b`; "
        "the server never logged `c`",
    )
    assert judge("")[0] is None


def test_a_library_that_was_not_preloaded_is_not_active(judge):
    log = "ERROR: ld.so: object 'x.so' from LD_PRELOAD cannot be preloaded: ignored."
    assert judge('env.LD_PRELOAD = "x.so"', logs=[log])[0] is False


def test_evidence_adds_to_that_of_the_base(judge):
    table = 'base = "dnn"\nevidence.counts.F = 1'
    assert judge(table, [["F", "_MklAdd"]])[0] is True
    assert judge(table, [["F"]]) == (False, "no op in its timeline matches _Mkl*")


@pytest.mark.parametrize(
    "evidence", ["{ no_ops = [] }", "{}", '{ ops = ["_MklAdd"] }', '{ counts = { "_Mkl*" = 1 } }']
)
def test_a_mode_can_lift_a_clause_of_its_base(judge, evidence):
    table = f'base = "baseline"\ndescription = "oneDNN"\nevidence = {evidence}'
    assert judge(table, [["_MklAdd"]])[0] is not False


def test_the_opposite_of_one_pattern_leaves_the_others(judge):
    table = 'base = "baseline"\nevidence.counts."_Mkl*" = 1'
    assert judge(table, [["_MklAdd", "_XlaRun"]]) == (False, "_XlaRun ran, and must not")


@pytest.mark.parametrize("more", ["", 'description = "mine"'])
def test_its_own_evidence_does_not_excuse_a_mode_from_that_of_its_base(judge, more):
    table = f'base = "dnn"\nevidence.log = "on"\n{more}'
    assert judge(table, [["MatMul"]], ["on"])[0] is False
    assert judge(table, [["_MklAdd"]], ["off"])[0] is False
    assert judge(table, [["_MklAdd"]], ["on"])[0] is True


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('evidence.no_log = ["a", "("]', "evidence.no_log: is not a regular expression"),
        ("evidence.log = [1]", "evidence.log: must be a regular expression or a list"),
        ("evidence.counts.F = -1", "evidence.counts.F: must be greater than or equal to 0"),
        ("vary.A = 1", "vary: `A` must list the values to try"),
        ("vary.A = []", "vary: `A` must list the values to try"),
        ("vary.threads = [1, 2]", "vary: `threads` must be intra x inter"),
        ('vary.thread = ["1x1"]', "vary: `thread` would be a variable. Did you mean `threads`"),
        ('vary.cpus = ["0", "1"]', "vary: `cpus` cannot vary"),
    ],
)
def test_a_wrong_table_is_refused_with_its_place(judge, table, message):
    with pytest.raises(InputError, match=f"modes.m.{message}"):
        judge(table)
